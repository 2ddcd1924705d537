/* An open endpoint, its buffers, and the links that use it. Private to the ofi transport. */
#ifndef KITH_OFI_ENDPOINT_H
#define KITH_OFI_ENDPOINT_H

#include <rdma/fi_endpoint.h>

#include "transport/direct.h"
#include "transport/ofi_library.h"

enum {
    OFI_FRAME_BYTES =
        16 << 10, /* most providers send this much without a rendezvous of their own */
    OFI_ADDRESS_BYTES = 512,
    OFI_SLAB_SLOTS = 16,
};

/* What comes before each packet's payload. */
struct ofi_frame {
    uint64_t token;    /* the receiver's name for the link */
    uint32_t sequence; /* messages are matched in order, but need not complete in order */
    uint32_t bytes;
    char head[PACKET_HEAD_BYTES];
};

/* Anything that is posted. It stays in place until its completion has been read. */
struct ofi_operation {
    struct fi_context2 context; /* first: the provider's, and the way back from a completion */
    /* Gives what libfabric does. -FI_EAGAIN has it tried again after the next poll. */
    ssize_t (*post)(struct ofi_operation *operation);
    /* `error` is 0 or positive. */
    void (*complete)(struct ofi_operation *operation, size_t bytes, int error);
    struct ofi_endpoint *endpoint;
    struct ofi_link *link; /* NULL for a receive of any packet */
    struct ofi_operation *next;
};

struct ofi_slot {
    struct ofi_operation operation;
    void *descriptor;
    bool holds_back; /* it counts towards its link's backlog */
    _Alignas(PACKET_GRAIN) char padding[PACKET_GRAIN - sizeof(struct ofi_frame)];
    struct ofi_frame frame;
    char payload[OFI_FRAME_BYTES - sizeof(struct ofi_frame)];
};

struct ofi_endpoint {
    const struct ofi_choice *choice;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_ep *handle;
    int wait_fd;        /* -1 if it has none */
    bool registers;     /* every buffer must be registered */
    bool monitored;     /* by ofi_monitor.h */
    bool may_go_direct; /* the program's own buffers may be posted */

    struct ofi_slab *slabs;
    struct ofi_operation *free_slots;
    struct ofi_operation *delayed, **last_delayed;
    size_t sending;         /* operations whose completions have not come */
    size_t direct_receives; /* that are under way */
    struct ofi_move *moves;

    uint32_t address_bytes;
    char address[OFI_ADDRESS_BYTES];
};

struct ofi_link {
    struct link link;              /* first */
    struct ofi_endpoint *endpoint; /* NULL if it would not open */
    const struct ofi_choice *choice;
    const struct link_events *events;
    bool joined, dead;
    bool foreign; /* to another job */
    bool drains;  /* see ofi_leave */
    fi_addr_t address;
    uint64_t token, their_token;
    size_t most_payload, most_piece; /* that both sides can take */

    uint32_t next_out, next_in;
    unsigned slots, holding_back;      /* of its packets that have not completed */
    struct ofi_held *held, *last_held; /* packets that completed before an earlier one */
};

/* ofi_endpoint.c */

struct ofi_endpoint *ofi_endpoint_open(const struct ofi_choice *choice, struct reason *why);
void ofi_endpoint_close(struct ofi_endpoint *endpoint);

/* Adds to the free slots. */
bool ofi_endpoint_grow(struct ofi_endpoint *endpoint, struct reason *why);

bool ofi_slabs_hold(const struct ofi_endpoint *endpoint, const void *base, size_t bytes);

/* Gives what the operation's `post` does. */
ssize_t ofi_try_posting(struct ofi_operation *operation);

/* Posts now, or after a later poll. A failure is reported from a poll too. */
void ofi_post(struct ofi_operation *operation);

bool ofi_endpoint_poll(struct ofi_endpoint *endpoint);

/* ofi_packets.c */

extern const struct link_ops ofi_packet_ops;

bool ofi_start_receiving(struct ofi_endpoint *endpoint, struct reason *why);
void ofi_update_backlog(struct ofi_link *link);
void ofi_discard_held(struct ofi_link *link);

/* ofi_direct.c */

extern const struct direct_ops ofi_direct_ops;

/* Whether the bytes lie in the region of a move that is under way. */
bool ofi_moves_hold(const struct ofi_endpoint *endpoint, const void *base, size_t bytes);

void ofi_discard_moves(struct ofi_endpoint *endpoint);

/* ofi.c */

/* NULL unless the token is that of a live link. */
struct ofi_link *ofi_link_find(uint64_t token);

void ofi_link_lose(struct ofi_link *link, const char *why);

#endif
