#include "transport/tcp_silence.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "locality/clock.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

enum {
    INTERVALS = 6,       /* into which the limit is split */
    LEAST_UNANSWERED = 3 /* the latest may be on its way, and one may be dropped by chance */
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

bool silence_has_lasted(int socket, int seconds, struct silence *silence)
{
    struct tcp_info info = {0};
    if (!seconds || getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        return false;
    int64_t now = clock_now();
    if (info.tcpi_segs_in != silence->segments || !silence->since)
        *silence = (struct silence){info.tcpi_segs_in, now};
    return MAX(info.tcpi_retransmits, info.tcpi_probes) >= LEAST_UNANSWERED &&
           now - silence->since >= seconds * (int64_t)SECOND;
}
