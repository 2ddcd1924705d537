/* Messages that came before their receives, and their memory. Private to the protocol. */
#ifndef KITH_ARRIVAL_H
#define KITH_ARRIVAL_H

#include "p2p/channel.h"

struct arrival {
    struct match_message match;
    struct channel *channel;
    struct offer offer; /* `ticket` is 0 for an eager message */
    size_t received;
    uint32_t ordinal; /* of an eager message */
    bool claimed;     /* by a matching probe, so it is no longer filed with the matcher */
    bool pooled;
    char data[];
};

/* The part of KITH_BUFFER_LIMIT that is set aside for memory that arrivals reuse. */
size_t arrivals_pool_limit(void);

/* Has room for all of an eager message, and is filed with the matcher. */
struct arrival *arrival_new(struct channel *channel, struct envelope envelope, struct offer offer);

/* The arrival, claimed or not, that its sender names by an offer's ticket, or, if that is 0, by an
 * eager message's ordinal. NULL if a receive has taken it. */
struct arrival *arrival_named(struct channel *channel, uint64_t ticket, uint32_t ordinal);

/* For one that is no longer filed. */
void arrival_free(struct arrival *arrival);

/* Frees those of some channels, and all spare memory. */
void arrivals_discard(enum channel_choice choice);

#endif
