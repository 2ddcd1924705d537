/* Asking whether a silent rank's kernel still runs, as it does for a rank that is only stopped.
 *
 * The kernel completes a connection to the rank's listener by itself, and answers its keepalive
 * probes. The connection is kept, since new ones would fill the backlog of a rank that accepts
 * none.
 */
#ifndef KITH_HOST_PROBE_H
#define KITH_HOST_PROBE_H

#include "transport/tcp_address.h"

/* All zero to begin with. */
struct host_probe {
    int sockets[TCP_MOST_ADDRESSES]; /* 0 for none */
    int last_answered;
};

/* Never waits: it is false until an answer has come, and again once none has for about `seconds`.
 * True as well if there is no way to ask. */
bool host_probe_is_answered(struct host_probe *probe, const struct tcp_endpoint *mine,
                            const struct tcp_endpoint *theirs, int seconds);

void host_probe_close(struct host_probe *probe);

#endif
