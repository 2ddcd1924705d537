#include "locality/silence.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/stdio_guard.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

enum {
    INTERVALS = 6,        /* into which the limit is split */
    LEAST_UNANSWERED = 3, /* the latest may be on its way, and one may be dropped by chance */
    PROBE_TTL = 16,       /* other packets start with 64, and cross far fewer than 48 routers */
};

static void set_number(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

void silence_limit_idle(int socket, int seconds)
{
    if (!seconds)
        return;
    int interval = MAX(seconds / INTERVALS, 1);
    set_number(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    set_number(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_number(socket, IPPROTO_TCP, TCP_KEEPCNT, MAX(howmany(seconds, interval) - 1, 1));
    set_number(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    /* Otherwise the probes of a peer whose buffers are full come up to two minutes apart. */
    set_number(socket, IPPROTO_TCP, TCP_RTO_MAX_MS, MAX(seconds / 2, 1) * (SECOND / MILLISECOND));
}

/* All zero for a socket that is not TCP's. */
static struct tcp_info info_of(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

bool silence_has_lasted(int socket, int seconds, struct silence *silence)
{
    if (!seconds)
        return false;
    struct tcp_info info = info_of(socket);
    int64_t now = clock_running();
    if (info.tcpi_segs_in != silence->segments || !silence->since)
        *silence = (struct silence){info.tcpi_segs_in, now};
    return MAX(info.tcpi_retransmits, info.tcpi_probes) >= LEAST_UNANSWERED &&
           now - silence->since >= seconds * (int64_t)SECOND;
}

void silence_mark_listener(int listener)
{
    set_number(listener, IPPROTO_IP, IP_MINTTL, PROBE_TTL + 1);
    set_number(listener, IPPROTO_IPV6, IPV6_MINHOPCOUNT, PROBE_TTL + 1);
}

int silence_start_probe(int connected)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    if (getpeername(connected, (struct sockaddr *)&address, &length) != 0)
        return -1;
    int probe =
        ABOVE_STDIO(socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (probe < 0)
        return -1;
    set_number(probe, IPPROTO_IP, IP_TTL, PROBE_TTL);
    set_number(probe, IPPROTO_IPV6, IPV6_UNICAST_HOPS, PROBE_TTL);
    if (connect(probe, (struct sockaddr *)&address, length) == 0 || errno == EINPROGRESS)
        return probe;
    close(probe);
    return -1;
}

bool silence_probe_answered(int probe)
{
    return info_of(probe).tcpi_segs_in > 0;
}
