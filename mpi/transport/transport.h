/* What every transport offers: a link to one peer that carries packets, in order and reliably.
 *
 * A packet is a head of fixed size, which means nothing to the transport, and a payload. Transports
 * know no tags, communicators or datatypes, and queue nothing that they have no room for. Each has
 * its own calls to start, connect, poll, arm and stop. */
#ifndef KITH_TRANSPORT_H
#define KITH_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "transport/copy.h"

/* Names a process everywhere. */
struct process_id {
    uint64_t job;
    int64_t rank;
};

enum {
    PACKET_HEAD_BYTES = 24,
    PACKET_GRAIN = 64, /* a payload is cut only at multiples of this */
};

struct room {
    void *payload;
    size_t bytes;
};

/* A payload up to this long is never given room for just a part. */
enum { LINK_WHOLE_BYTES = 192 };

struct link;
struct remote_ops;
struct direct_ops;

struct link_ops {
    /* Finds room for `wanted` bytes or a first part of them; false if there is none for now. */
    bool (*reserve)(struct link *link, size_t wanted, struct room *room);
    /* Sends the packet just reserved. Its payload is taken from `source`, or, if that is NULL, has
     * been written into the room. */
    void (*commit)(struct link *link, const void *head, const struct room *room,
                   const void *source);
    /* May be NULL. Copies the payload of the packet that is being delivered, in the way that suits
     * where it lies, and may spoil it. */
    void (*take)(struct link *link, enum copy_method method, void *to, const void *payload,
                 size_t bytes);
    /* A room may be stretched to this for a `source` that stays until the link has no backlog. */
    size_t longest_loan;
};

struct link {
    const struct link_ops *ops;
    void *owner;
    bool backlog;                    /* a committed packet still needs polls in order to leave */
    const struct remote_ops *memory; /* NULL unless it can reach the peer's memory: remote.h */
    const struct direct_ops *direct; /* NULL unless it can move data with no copy: direct.h */
};

/* How a transport calls the layer above, from inside a poll. */
struct link_events {
    /* A peer is about to be heard from. A link that it opened has no owner until this gives one. */
    void (*called)(struct process_id peer, struct link *link);
    /* Whether a bulk packet had better stay in the link until the next poll. A patient poll may
     * ask. */
    bool (*early)(void *owner, const void *head);
    /* The packet is gone when this returns. It may send, but not poll. */
    void (*packet)(void *owner, const void *head, const void *payload, size_t bytes);
    /* The link could not be made, or has ended. */
    void (*lost)(void *owner, const char *why);
    /* The kernel refused the memory for a link. This one also comes from inside `reserve`. */
    void (*starved)(const char *why);
    /* From a transport that has delivered just a first part of a long packet. Makes `head` that of
     * a packet with the other `bytes`, and returns where those belong, or NULL. */
    char *(*rest)(void *owner, void *head, size_t bytes);
};

static inline bool process_id_equal(struct process_id a, struct process_id b)
{
    return a.job == b.job && a.rank == b.rank;
}

static inline int process_id_compare(struct process_id a, struct process_id b)
{
    if (a.job != b.job)
        return a.job < b.job ? -1 : 1;
    return (a.rank > b.rank) - (a.rank < b.rank);
}

/* For trees of structs that start with their id. */
static inline int process_id_order(const void *a, const void *b)
{
    return process_id_compare(*(const struct process_id *)a, *(const struct process_id *)b);
}

#endif
