/* What a rank's keeper, on the host, and the agent, in the rank's container, say to each other.
 *
 * Docker passes no descriptor into a container, so the keeper sends them over a socket in a mounted
 * folder. Each packet is an order and its payload. The agent is mounted from the keeper's own
 * prefix, so the two are always of one version. */
#ifndef KITH_AGENT_PROTOCOL_H
#define KITH_AGENT_PROTOCOL_H

#include "pmi/channel.h"

/* In the container. */
#define AGENT_PROGRAM "/.kith-agent"
#define AGENT_FOLDER "/.kith-job"
#define AGENT_SOCKET_NAME "keeper"

enum { AGENT_PAYLOAD_MOST = 128 << 10 }; /* the kernel's limit on one variable */

enum order_type {
    ORDER_STREAM,   /* its descriptor becomes number `value` */
    ORDER_DOOR,     /* its descriptor is the door to mpiexec */
    ORDER_VARIABLE, /* NAME=VALUE */
    ORDER_SEARCH,   /* the folders of -path */
    ORDER_CPUS,     /* an affinity mask */
    ORDER_ABI,      /* put Kith under the program: the name of --abi, or an empty one */
    ORDER_START,
    ORDER_SIGNAL,     /* `value`, for the program */
    ORDER_SIGNAL_ALL, /* for its process group */

    /* From the agent. */
    ORDER_UNRUNNABLE, /* with execve's error */
    ORDER_REFUSED,    /* with an exit status, and the reason as text */
    ORDER_EXITED,     /* with the wait status */
};

struct order {
    enum order_type type;
    int value;
};

static inline bool order_send(int socket, struct order order, const void *payload, size_t bytes,
                              int descriptor)
{
    struct iovec parts[] = {{&order, sizeof order}, {(void *)payload, bytes}};
    return channel_send(socket, parts, 2, descriptor) >= 0;
}

#endif
