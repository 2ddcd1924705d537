/* The thread that makes and answers TCP connections, so that they are made even while the program
 * computes, and a silent listener can be told from a busy peer. It also rings the doorbell for a
 * rank that sleeps on sockets, or on the descriptors of wakeup.h. Private to the tcp transport. */
#ifndef KITH_TCP_DIALER_H
#define KITH_TCP_DIALER_H

#include "transport/tcp.h"

/* The one proved connection to a peer, whoever called; or why a call failed. */
struct dial_result {
    struct dial_result *next;
    struct process_id peer;
    int fd; /* -1 for a failure */
    struct reason why;
};

/* `sockets` is the epoll descriptor that dialer_arm watches. */
bool dialer_start(const struct tcp_setup *setup, int sockets, struct reason *why);
void dialer_stop(void);

/* Returns false if there is no memory. */
bool dialer_call(struct process_id peer, const struct tcp_endpoint *endpoint,
                 const struct secret *key);

/* The results since the last time, each for the caller to free. Cheap when there are none. */
struct dial_result *dialer_take_results(void);

/* Rings the doorbell once, when a socket is ready. */
void dialer_arm(void);

#endif
