/* Where a rank listens, and in what order to try another rank's addresses. */
#ifndef KITH_TCP_ADDRESS_H
#define KITH_TCP_ADDRESS_H

#include <netinet/in.h>

#include "locality/reason.h"

enum {
    TCP_MOST_IPV4 = 10,
    TCP_MOST_IPV6 = 2,
    TCP_MOST_ADDRESSES = TCP_MOST_IPV4 + TCP_MOST_IPV6 + 1
};

/* Fixed-width, because ranks exchange it. */
struct tcp_endpoint {
    uint64_t network; /* a hint: equal where one loopback serves both ranks; 0 if unknown */
    uint16_t port;    /* in network order; 0 if the rank does not listen */
    uint8_t ipv4_count, ipv6_count;
    struct in_addr ipv4[TCP_MOST_IPV4];
    struct in6_addr ipv6[TCP_MOST_IPV6];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* A nonblocking listener on every interface, or -1. `port` is in network order. */
int tcp_listen(uint16_t *port);

/* Opens such a listener, and describes it. `kernel` tells this machine from others. */
bool tcp_endpoint_open(uint64_t kernel, struct tcp_endpoint *endpoint, int *listener,
                       struct reason *why);

/* Fills `addresses` with the ways from `mine` to `theirs`, likeliest first. Returns how many. */
int tcp_endpoint_addresses(const struct tcp_endpoint *mine, const struct tcp_endpoint *theirs,
                           union socket_address addresses[TCP_MOST_ADDRESSES]);

void socket_address_text(const union socket_address *address, char text[INET6_ADDRSTRLEN]);

#endif
