/* Links over TCP: one connection for each pair of ranks, made on first use by either. */
#ifndef KITH_TCP_H
#define KITH_TCP_H

#include "locality/proof.h"
#include "transport/tcp_address.h"
#include "transport/transport.h"

struct tcp_setup {
    struct process_id me;
    struct secret key; /* what a caller has to prove that it holds */
    struct tcp_endpoint endpoint;
    int listener;
    int64_t timeout; /* for reaching a peer, in nanoseconds */
    int patience;    /* with a silent connection (locality/silence.h), in seconds */
    bool lingers;    /* no barrier follows, so links within the job linger too */
    const struct link_events *events;
};

/* Takes ownership of the listener. May come again after tcp_stop. */
bool tcp_start(const struct tcp_setup *setup, struct reason *why);
void tcp_stop(void);

/* The link has no room until the connection is made. NULL if there is no memory. */
struct link *tcp_connect(struct process_id peer, const struct tcp_endpoint *endpoint,
                         const struct secret *key);

/* Shortens the patience with one connected link to `seconds`. */
void tcp_watch_peer(struct link *link, int seconds);

/* Returns whether anything moved. A patient caller will soon call again. */
bool tcp_poll(bool patient);

/* Before sleeping: has the doorbell rung when there is something to poll. */
void tcp_arm(void);

#endif
