#include "transport/wakeup.h"

#include <sys/epoll.h>

static int watchers_events = -1;

void wakeup_use(int events)
{
    watchers_events = events;
}

void wakeup_arm(int fd)
{
    struct epoll_event once = {.events = EPOLLIN | EPOLLONESHOT};
    if (epoll_ctl(watchers_events, EPOLL_CTL_MOD, fd, &once) != 0)
        epoll_ctl(watchers_events, EPOLL_CTL_ADD, fd, &once);
}
