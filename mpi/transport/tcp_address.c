#include "transport/tcp_address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "locality/silence.h"
#include "locality/stdio_guard.h"

static void add_address(struct tcp_endpoint *endpoint, const union socket_address *address,
                        bool with_ipv6)
{
    if (address->any.sa_family == AF_INET && endpoint->ipv4_count < TCP_MOST_IPV4)
        endpoint->ipv4[endpoint->ipv4_count++] = address->ipv4.sin_addr;
    if (address->any.sa_family == AF_INET6 && with_ipv6 && endpoint->ipv6_count < TCP_MOST_IPV6 &&
        !IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
        endpoint->ipv6[endpoint->ipv6_count++] = address->ipv6.sin6_addr;
}

/* Interfaces that have a carrier come first, in case there are more addresses than places. */
static void list_addresses(struct tcp_endpoint *endpoint, bool with_ipv6)
{
    struct ifaddrs *all;
    if (getifaddrs(&all))
        return;
    const unsigned rounds[] = {IFF_UP | IFF_RUNNING, IFF_UP};
    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++)
        for (const struct ifaddrs *each = all; each; each = each->ifa_next)
            if (each->ifa_addr &&
                (each->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK)) == rounds[round])
                add_address(endpoint, (const union socket_address *)each->ifa_addr, with_ipv6);
    freeifaddrs(all);
}

static int listen_on(sa_family_t family, union socket_address *address)
{
    int fd = ABOVE_STDIO(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return -1;
    int off = 0;
    if (family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    silence_mark_listener(fd);
    socklen_t length = sizeof *address;
    memset(address, 0, length);
    address->any.sa_family = family;
    if (bind(fd, &address->any, length) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &address->any, &length)) {
        close(fd);
        return -1;
    }
    return fd;
}

int tcp_listen(uint16_t *port)
{
    union socket_address address;
    int fd = listen_on(AF_INET6, &address);
    if (fd < 0)
        fd = listen_on(AF_INET, &address);
    if (fd >= 0)
        *port = address.any.sa_family == AF_INET6 ? address.ipv6.sin6_port : address.ipv4.sin_port;
    return fd;
}

bool tcp_endpoint_open(uint64_t kernel, struct tcp_endpoint *endpoint, int *listener,
                       struct reason *why)
{
    memset(endpoint, 0, sizeof *endpoint);
    int fd = tcp_listen(&endpoint->port), family = AF_INET;
    if (fd < 0)
        return refuse(why, "cannot listen on a TCP port: %m");
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    struct stat namespace;
    bool known = kernel && stat("/proc/self/ns/net", &namespace) == 0;
    endpoint->network = known ? kernel ^ namespace.st_ino : 0;
    list_addresses(endpoint, family == AF_INET6);
    *listener = fd;
    return true;
}

/* The longer the prefix that an address shares with one of ours, the likelier it is on our link.
 * One that is ours too, as docker0's often is, leads back to this machine. */
static int likelihood(const struct tcp_endpoint *mine, struct in_addr theirs)
{
    int best = 0;
    for (int i = 0; i < mine->ipv4_count; i++) {
        uint32_t difference = ntohl(mine->ipv4[i].s_addr ^ theirs.s_addr);
        if (!difference)
            return -1;
        if (__builtin_clz(difference) > best)
            best = __builtin_clz(difference);
    }
    return best;
}

static union socket_address ipv4_address(struct in_addr host, uint16_t port)
{
    return (union socket_address){
        .ipv4 = {.sin_family = AF_INET, .sin_port = port, .sin_addr = host}};
}

int tcp_endpoint_addresses(const struct tcp_endpoint *mine, const struct tcp_endpoint *theirs,
                           union socket_address addresses[TCP_MOST_ADDRESSES])
{
    int count = 0;
    if (mine->network == theirs->network || !mine->network || !theirs->network)
        addresses[count++] = ipv4_address((struct in_addr){htonl(INADDR_LOOPBACK)}, theirs->port);
    for (int wanted = 31; wanted >= -1; wanted--)
        for (int i = 0; i < theirs->ipv4_count && i < TCP_MOST_IPV4; i++)
            if (likelihood(mine, theirs->ipv4[i]) == wanted)
                addresses[count++] = ipv4_address(theirs->ipv4[i], theirs->port);
    for (int i = 0; i < theirs->ipv6_count && i < TCP_MOST_IPV6; i++)
        addresses[count++].ipv6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = theirs->port, .sin6_addr = theirs->ipv6[i]};
    return count;
}

void socket_address_text(const union socket_address *address, char text[INET6_ADDRSTRLEN])
{
    if (getnameinfo(&address->any, sizeof *address, text, INET6_ADDRSTRLEN, NULL, 0,
                    NI_NUMERICHOST))
        snprintf(text, INET6_ADDRSTRLEN, "?");
}
