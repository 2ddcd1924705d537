/* The protocol's state for one peer, and the one back-pressure queue above all transports.
 *
 * A channel is made when either side first sends. Whatever its link has no room for waits in the
 * channel, and progress tries again. */
#ifndef KITH_CHANNEL_H
#define KITH_CHANNEL_H

#include "p2p/packet.h"
#include "p2p/route.h"
#include "p2p/transfer.h"
#include "runtime/settings.h"
#include "transport/shm.h"

/* Oldest first, through the transfers' `next` and `previous`. */
struct transfer_queue {
    struct transfer *first, *last;
};

struct carrier;

struct traffic {
    uint64_t messages, bytes;
};

/* Whether this rank may read and write the peer's memory. Any other value is the errno of a
 * refusal. The peer sees it too, as the ring's note. */
enum { CMA_UNTRIED = 0, CMA_PROVED = -1, CMA_NOT_ALLOWED = -2 };

struct channel {
    struct shm_link *shm; /* `link`, if that is through shared memory */
    int64_t credit;       /* that this rank may still spend on eager messages; offers overdraw it */
    int64_t owed, repay_at; /* credit to give back, once it has reached `repay_at` */
    struct traffic sent;
    uint32_t eager_sent, eager_heard;      /* the latest ordinals, by which a message is recalled */
    struct envelope last_sent, last_heard; /* of those two */
    uint32_t answered;                     /* `eager_sent` at the latest receive: see short_cut.c */
    uint8_t answers;                       /* that have come in a row */
    bool owes_answer;
    bool busy; /* something below waits for room */

    struct control *first_control, *last_control;
    struct transfer_queue starting;  /* sends whose envelope or eager data has not all left */
    struct transfer_queue streaming; /* granted sends */
    struct channel *next_busy;

    /* At most one of these takes the MORE packets of an eager message. */
    struct transfer *filling;
    struct arrival *buffering;
    int polls_waited; /* for a receive: see incoming_is_early */

    int64_t window; /* the credit when nothing is under way */
    struct link *link;
    struct peer *peer;
    enum route route;              /* ROUTE_SHM stands for ROUTE_CMA too */
    const struct carrier *carrier; /* NULL for a neighbour */
    char *given_up;                /* the carriers that were tried in vain, and why; or NULL */
    struct parley *parley;         /* if the pair may have a fabric in common; else NULL */
    int cma;
    bool parted;                /* the peer said goodbye */
    bool ended;                 /* and its link is gone */
    bool asked, farewell_heard; /* about the whole process: see farewell.h */
    struct question *asked_about, *to_answer;
    struct channel *next;
};

/* Every channel, newest first. */
extern struct channel *channels;

/* It has no link yet. */
struct channel *channel_new(struct peer *peer);
void channel_take_link(struct channel *channel, const struct carrier *carrier, struct link *link);

/* For this rank's card. */
uint32_t channel_window_to_give(void);

/* Sets the credit in both directions from the two cards, so both ends agree whatever their
 * settings. Runs again once a foreign peer's whole card is known. */
void channel_set_windows(struct channel *channel);

static inline struct channel *channel_of(struct peer *peer)
{
    return likely(peer->channel) ? peer->channel : route_connect(peer);
}

/* Has progress come back to the channel until its queues are empty. */
void channel_set_busy(struct channel *channel);

/* Sends a packet that belongs to no queue, now or as soon as there is room. Its payload is `ticket`
 * unless that is 0. */
void channel_send_control(struct channel *channel, struct packet_head head, uint64_t ticket);

/* Forgets those that still wait for room. */
void channel_drop_controls(struct channel *channel);

/* Polls every link and retries every busy channel. Returns whether anything moved. A patient
 * caller will soon call again, so packets may be left for then. */
bool channels_progress(bool patient);

/* Idle: no channel is busy. Drained: no rendezvous is open either. */
bool channels_idle(void);
bool channels_drained(void);

enum channel_choice { WITH_CARRIERS, ALL_CHANNELS };

static inline bool channel_is_among(const struct channel *channel, enum channel_choice choice)
{
    return choice == ALL_CHANNELS || channel->carrier;
}

/* Frees them with their early messages. A transfer that is still open on one never ends. */
void channels_free(enum channel_choice choice);

/* The offer through which the peer's memory may be read and written, or NULL. */
const struct cma_offer *channel_cma(struct peer *peer);

/* Records that the kernel has begun to refuse CMA with this peer. */
void channel_cma_refused(struct channel *channel, int error);

/* Wakes a neighbour that may be asleep, waiting for a store to shared memory just made. */
void channel_wake(struct peer *peer);

/* What this rank has sent over a route. */
struct traffic route_traffic(enum route route);

static inline void queue_append(struct transfer_queue *queue, struct transfer *transfer)
{
    transfer->next = NULL;
    transfer->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = transfer;
    queue->last = transfer;
}

static inline void queue_remove(struct transfer_queue *queue, struct transfer *transfer)
{
    *(transfer->previous ? &transfer->previous->next : &queue->first) = transfer->next;
    *(transfer->next ? &transfer->next->previous : &queue->last) = transfer->previous;
}

#endif
