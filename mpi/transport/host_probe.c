#include "transport/host_probe.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "locality/silence.h"
#include "locality/stdio_guard.h"

static void hang_up(int *socket)
{
    if (*socket)
        close(*socket);
    *socket = 0;
}

/* A process that has no socket to spare cannot ask. */
static bool is_answered_at(int *kept, const union socket_address *address, int seconds)
{
    if (*kept) {
        struct pollfd state = {*kept, POLLOUT | POLLRDHUP, 0};
        poll(&state, 1, 0);
        if (state.revents & ~POLLOUT)
            hang_up(kept);
        return state.revents == POLLOUT;
    }
    int made =
        ABOVE_STDIO(socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (made < 0)
        return errno != EAFNOSUPPORT;
    *kept = made;
    silence_limit_idle(made, seconds);
    if (connect(made, &address->any, sizeof *address) < 0 && errno != EINPROGRESS)
        hang_up(kept);
    return false;
}

bool host_probe_is_answered(struct host_probe *probe, const struct tcp_endpoint *mine,
                            const struct tcp_endpoint *theirs, int seconds)
{
    if (!theirs->port)
        return true;
    union socket_address addresses[TCP_MOST_ADDRESSES];
    int count = tcp_endpoint_addresses(mine, theirs, addresses);
    for (int i = 0; i < count; i++) {
        int which = (probe->last_answered + i) % count;
        if (is_answered_at(&probe->sockets[which], &addresses[which], seconds)) {
            probe->last_answered = which;
            return true;
        }
    }
    return count == 0;
}

void host_probe_close(struct host_probe *probe)
{
    for (int i = 0; i < TCP_MOST_ADDRESSES; i++)
        hang_up(&probe->sockets[i]);
}
