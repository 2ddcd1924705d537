#include "transport/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "locality/silence.h"
#include "locality/stdio_guard.h"
#include "transport/tcp_dialer.h"
#include "transport/tcp_stream.h"

#define SILENT "its host has stopped answering: a link is cut, or the host is down"

enum { READS_FOR_FAVOUR = 16, POLLS_PER_EPOLL = 4 };

struct tcp_link {
    struct process_id peer; /* first, as the tree's key */
    struct link link;
    int fd; /* -1 before the connection and after it */
    int patience;
    struct silence silence;
    struct tcp_stream stream;
};

static struct {
    const struct link_events *events;
    uint64_t job;
    int sockets;
    int ticks; /* a timer, which is among the sockets with NULL for its link */
    int patience;
    bool lingers;
    void *links; /* a tsearch tree */

    /* A socket that alone has been busy is read directly, and is not among the others. That saves
     * its reader a system call for each packet, and its writer the waking of epoll. */
    struct tcp_link *favourite, *last_read;
    unsigned reads, polls;
} tcp;

static struct tcp_link *link_of(struct link *link)
{
    return (struct tcp_link *)((char *)link - offsetof(struct tcp_link, link));
}

static void watch(struct tcp_link *link, int operation)
{
    struct epoll_event event = {link->link.backlog ? EPOLLIN | EPOLLOUT : EPOLLIN, {.ptr = link}};
    if (epoll_ctl(tcp.sockets, operation, link->fd, &event))
        tcp.events->starved(strerror(errno));
}

static void note_backlog(struct tcp_link *link)
{
    if (link->link.backlog == stream_has_backlog(&link->stream))
        return;
    link->link.backlog = !link->link.backlog;
    if (link != tcp.favourite)
        watch(link, EPOLL_CTL_MOD);
}

static bool reserve(struct link *base, size_t wanted, struct room *room)
{
    struct tcp_link *link = link_of(base);
    if (link->fd < 0 || base->backlog)
        return false;
    *room = stream_reserve(&link->stream, wanted);
    return true;
}

static void commit(struct link *base, const void *head, const struct room *room, const void *source)
{
    struct tcp_link *link = link_of(base);
    stream_commit(&link->stream, link->fd, head, room, source);
    note_backlog(link);
}

static const struct link_ops tcp_link_ops = {
    .reserve = reserve, .commit = commit, .longest_loan = STREAM_LONGEST_LOAN};

static void lose(struct tcp_link *link, const char *why)
{
    if (link == tcp.favourite)
        tcp.favourite = NULL;
    else
        epoll_ctl(tcp.sockets, EPOLL_CTL_DEL, link->fd, NULL);
    close(link->fd);
    link->fd = -1;
    tcp.events->lost(link->link.owner, why);
}

/* The reading side finds out why a connection failed, after what had arrived on it. */
static bool flush(struct tcp_link *link)
{
    bool moved = stream_flush(&link->stream, link->fd);
    note_backlog(link);
    return moved;
}

static const char *explain(int error)
{
    return error == ETIMEDOUT ? SILENT
           : error == EBADMSG ? "it sent a malformed packet"
                              : strerror(error);
}

/* Returns whether anything came, the link's end included. */
static bool receive(struct tcp_link *link)
{
    ssize_t got = stream_receive(&link->stream, link->fd, tcp.events, link->link.owner);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got < 0 && errno == ENOMEM)
        tcp.events->starved(strerror(errno));
    else if (got <= 0)
        lose(link, got ? explain(errno) : "it closed the connection");
    return true;
}

static void end_favour(void)
{
    if (tcp.favourite)
        watch(tcp.favourite, EPOLL_CTL_ADD);
    tcp.favourite = NULL;
    tcp.reads = 0;
}

static void note_read(struct tcp_link *link)
{
    if (link != tcp.last_read)
        end_favour();
    tcp.last_read = link;
    if (++tcp.reads == READS_FOR_FAVOUR && link->fd >= 0 &&
        epoll_ctl(tcp.sockets, EPOLL_CTL_DEL, link->fd, NULL) == 0)
        tcp.favourite = link;
}

static void check_silence(const void *node, VISIT visit, int depth)
{
    (void)depth;
    struct tcp_link *link = *(struct tcp_link *const *)node;
    if ((visit == leaf || visit == postorder) && link->fd >= 0 &&
        silence_has_lasted(link->fd, link->patience, &link->silence))
        lose(link, SILENT);
}

static void tick(void)
{
    uint64_t count;
    if (read(tcp.ticks, &count, sizeof count) > 0)
        twalk(tcp.links, check_silence);
}

static struct tcp_link *link_to(struct process_id peer)
{
    struct tcp_link **known = tfind(&peer, &tcp.links, process_id_order);
    if (known)
        return *known;
    struct tcp_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    link->peer = peer;
    link->link = (struct link){.ops = &tcp_link_ops};
    link->fd = -1;
    link->patience = tcp.patience;
    link->silence = (struct silence){0};
    stream_start(&link->stream);
    if (tsearch(link, &tcp.links, process_id_order))
        return link;
    free(link);
    return NULL;
}

static void adopt(const struct dial_result *result)
{
    struct tcp_link *link = link_to(result->peer);
    if (!link) {
        tcp.events->starved("out of memory");
        return;
    }
    if (result->fd < 0) {
        if (link->fd < 0)
            tcp.events->lost(link->link.owner, result->why.text);
        return;
    }
    int on = 1;
    link->fd = result->fd;
    setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    silence_limit_idle(link->fd, tcp.patience);
    watch(link, EPOLL_CTL_ADD);
    tcp.events->called(link->peer, &link->link);
}

static bool poll_all_but_favourite(void)
{
    struct dial_result *results = dialer_take_results();
    bool connected = results != NULL;
    for (struct dial_result *next; results; results = next) {
        next = results->next;
        adopt(results);
        free(results);
    }

    struct epoll_event ready[32];
    int count = epoll_wait(tcp.sockets, ready, sizeof ready / sizeof *ready, 0);
    for (int i = 0; i < count; i++) {
        if (!ready[i].data.ptr) {
            /* It may close links, so the other events are left for the next poll. */
            tick();
            return connected || count > 1;
        }
        if (ready[i].events & EPOLLOUT)
            flush(ready[i].data.ptr);
        if (ready[i].events & ~(uint32_t)EPOLLOUT && receive(ready[i].data.ptr))
            note_read(ready[i].data.ptr);
    }
    return connected || count > 0;
}

bool tcp_poll(bool patient)
{
    struct tcp_link *favourite = tcp.favourite;
    if (!favourite)
        return poll_all_but_favourite();
    bool moved = favourite->link.backlog && flush(favourite);
    moved |= receive(favourite);
    if (!patient || ++tcp.polls % POLLS_PER_EPOLL == 0)
        moved |= poll_all_but_favourite();
    return moved;
}

void tcp_arm(void)
{
    end_favour();
    dialer_arm();
}

/* Closing drops what the kernel has yet to send if anything more arrives, and a peer from another
 * job may not have read it. */
static void linger(struct tcp_link *link)
{
    struct pollfd readable = {link->fd, POLLIN, 0};
    int unsent = 0;
    while (!ioctl(link->fd, SIOCOUTQNSD, &unsent) && unsent > 0 &&
           !silence_has_lasted(link->fd, link->patience, &link->silence))
        if (poll(&readable, 1, 1) > 0 &&
            recv(link->fd, link->stream.in, sizeof link->stream.in, 0) <= 0)
            return;
}

static void free_link(void *pointer)
{
    struct tcp_link *link = pointer;
    if (link->fd >= 0) {
        if (tcp.lingers || link->peer.job != tcp.job)
            linger(link);
        close(link->fd);
    }
    free(link);
}

struct link *tcp_connect(struct process_id peer, const struct tcp_endpoint *endpoint,
                         const struct secret *key)
{
    struct tcp_link *link = link_to(peer);
    return link && dialer_call(peer, endpoint, key) ? &link->link : NULL;
}

void tcp_watch_peer(struct link *base, int seconds)
{
    struct tcp_link *link = link_of(base);
    if (link->patience && link->patience <= seconds)
        return;
    link->patience = seconds;
    silence_limit_idle(link->fd, seconds);
}

static bool start_ticking(void)
{
    const struct itimerspec each_second = {{.tv_sec = 1}, {.tv_sec = 1}};
    tcp.ticks = ABOVE_STDIO(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    return tcp.ticks >= 0 && !timerfd_settime(tcp.ticks, 0, &each_second, NULL) &&
           !epoll_ctl(tcp.sockets, EPOLL_CTL_ADD, tcp.ticks,
                      &(struct epoll_event){.events = EPOLLIN});
}

bool tcp_start(const struct tcp_setup *setup, struct reason *why)
{
    tcp.events = setup->events;
    tcp.job = setup->me.job;
    tcp.patience = setup->patience;
    tcp.lingers = setup->lingers;
    tcp.sockets = ABOVE_STDIO(epoll_create1(EPOLL_CLOEXEC));
    if (tcp.sockets < 0 || !start_ticking())
        return refuse(why, "cannot make a descriptor: %m");
    return dialer_start(setup, tcp.sockets, why);
}

void tcp_stop(void)
{
    dialer_stop();
    for (struct dial_result *result = dialer_take_results(), *next; result; result = next) {
        next = result->next;
        if (result->fd >= 0)
            close(result->fd);
        free(result);
    }
    tdestroy(tcp.links, free_link);
    close(tcp.ticks);
    close(tcp.sockets);
    memset(&tcp, 0, sizeof tcp);
}
