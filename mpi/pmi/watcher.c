#include "pmi/watcher.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "locality/thread.h"
#include "pmi/channel.h"

enum { OTHER_READERS_TURN_MS = 100 };
enum { ENDED = POLLRDHUP | POLLHUP | POLLERR };

typedef bool leaving(struct reason *why);

static struct {
    pthread_t thread;
    int channel;
    int call; /* an eventfd, written once one of the next two is set */
    leaving *_Atomic leave;
    atomic_bool stopping;
    const struct pmi_backend *backend;
    atomic_int status;
} watcher = {.channel = -1, .call = -1, .status = EXIT_FAILURE};

void watcher_exit(void)
{
    _exit(watcher.status);
}

/* A launcher that closes the channel gives the reason itself. */
static void leave_or_exit(leaving *leave)
{
    struct reason why;
    if (leave(&why))
        return;
    struct pollfd channel = {watcher.channel, POLLRDHUP, 0};
    if (poll(&channel, 1, 0) <= 0)
        fprintf(stderr, "kith: MPI_Finalize: %s\n", why.text);
    watcher_exit();
}

/* Returns whether the thread is to go on. */
static bool take_call(void)
{
    eventfd_read(watcher.call, &(eventfd_t){0});
    leaving *leave = atomic_exchange(&watcher.leave, NULL);
    if (leave)
        leave_or_exit(leave);
    return !watcher.stopping;
}

static void *watch(void *unused)
{
    const struct pmi_backend *backend = watcher.backend;
    struct pollfd events[] = {{watcher.channel, 0, 0}, {watcher.call, POLLIN, 0}};
    while (!(events[0].revents & ENDED)) {
        bool is_others = backend->take_question && events[0].revents && !backend->take_question();
        if (events[1].revents && !take_call())
            return unused;
        events[0].events = backend->take_question && !is_others ? POLLRDHUP | POLLIN : POLLRDHUP;
        events[0].revents = events[1].revents = 0;
        if (is_others)
            poll(events, 2, OTHER_READERS_TURN_MS);
        else
            channel_await(events, 2);
    }
    if (backend->explain_end)
        backend->explain_end();
    watcher_exit();
}

bool watcher_start(int channel, const struct pmi_backend *backend, struct reason *why)
{
    watcher.backend = backend;
    watcher.channel = channel;
    watcher.call = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watcher.call < 0)
        return refuse(why, "cannot watch the launcher: %m");
    if (thread_start(watch, NULL, &watcher.thread, why))
        return true;
    close(watcher.call);
    watcher.call = -1;
    return false;
}

void watcher_leave(leaving *leave)
{
    if (watcher.call < 0) {
        leave_or_exit(leave);
        return;
    }
    watcher.leave = leave;
    eventfd_write(watcher.call, 1);
}

void watcher_stop(void)
{
    if (watcher.call < 0)
        return;
    watcher.stopping = true;
    eventfd_write(watcher.call, 1);
    pthread_join(watcher.thread, NULL);
    close(watcher.call);
    watcher.call = -1;
}

void watcher_set_status(int status)
{
    watcher.status = status;
}
