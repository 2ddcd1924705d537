/* A carrier is a route to processes that are not neighbours: a transport, and what ties it to cards
 * and settings. A pair takes the first carrier of the table that has no objection.
 *
 * `open`, `start` and `arm` may be NULL. */
#ifndef KITH_CARRIER_H
#define KITH_CARRIER_H

#include "p2p/channel.h"

struct fabric;
struct region;
struct remote_keys;

struct carrier {
    enum route route;
    const char *name;
    const struct fabric *fabric; /* if its links are agreed on in a parley (parley.h); else NULL */

    /* Before the exchange, if KITH_ROUTES allows the route: says on the card how to reach this
     * rank. A carrier that cannot work leaves its part of the card zero. */
    void (*open)(uint64_t kernel, struct card *card);
    /* After the exchange, on every rank, so it may exchange more. */
    int (*start)(void);
    /* Whether it can serve a peer, as far as is known without trying; the peer must answer alike.
     * Both ranks' KITH_ROUTES allow it. `why` is left empty where the hardware is simply absent. */
    bool (*serves)(const struct peer *peer, struct reason *why);
    /* Gets ready to call such a peer, and to be called by it. */
    bool (*prepare)(const struct peer *peer, struct reason *why);
    /* The link need have no room yet. NULL if there is no memory. */
    struct link *(*connect)(struct peer *peer);
    /* For the report: what proved the route, and which device it uses. */
    void (*describe)(const struct peer *peer, struct reason *proof);
    /* NULL unless its links reach memory: opens a region to every peer, as for a window. */
    bool (*expose)(struct region *region, struct remote_keys *keys);

    /* Only after carrier_activate. */
    bool (*poll)(bool patient);
    void (*arm)(void);

    /* Before the goodbyes; may be NULL. Has links to other jobs keep a backlog from now on, until
     * the peer has all that was sent. */
    void (*leave)(void);

    /* Undoes whichever of the above have run. */
    void (*stop)(void);
};

extern const struct carrier ivshmem_carrier, verbs_carrier, ofi_carrier, tcp_carrier;

/* Fastest first, and ended by NULL. */
extern const struct carrier *const carriers[];

/* The carrier of a peer's channel, or else the one that it would get; NULL if there is none. */
const struct carrier *carrier_of(const struct peer *peer);

/* `serves`, and KITH_ROUTES. */
bool carrier_serves(const struct carrier *carrier, const struct peer *peer, struct reason *why);

/* Has the carrier polled and armed from now on. */
void carrier_activate(const struct carrier *carrier);

/* For link_events.called. A channel that still waits for another carrier's link moves to this one,
 * since the peer has given that one up. */
void carrier_called(const struct carrier *carrier, struct process_id id, struct link *link);

/* Records, for the report, why the channel's present carrier is about to be left. */
void carrier_note_failure(struct channel *channel, const char *why);

/* For link_events.lost and link_events.starved. */
void carrier_lost(void *channel, const char *why);
_Noreturn void carrier_starved(const char *why);

/* After TCP has stopped: lets it start again, on a listener that it then owns. */
void tcp_carrier_resume(int spare);

/* Has TCP answered, for a rank that listens and needs it only for parleys. */
bool tcp_carrier_answer(struct reason *why);

#endif
