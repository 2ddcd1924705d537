#include "locality/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "locality/thread.h"

enum { LONGEST_SLEEP = CLOCK_LONGEST_STEP / 2 };

/* It takes no lock, so that it works in the child of a fork. */
int64_t clock_running(void)
{
    static _Atomic int64_t left_out, latest;
    for (;;) {
        int64_t offset = left_out;
        int64_t now = clock_now() - offset;
        /* Read last, so that a delay of this thread alone does not look like a stop. */
        int64_t before = latest;
        int64_t excess = now - before - CLOCK_LONGEST_STEP;
        if (now <= before)
            return before;
        if (excess > 0 && !atomic_compare_exchange_strong(&left_out, &offset, offset + excess))
            continue;
        now -= MAX(excess, 0);
        if (atomic_compare_exchange_strong(&latest, &before, now))
            return now;
    }
}

int clock_poll(struct pollfd *events, nfds_t count, int64_t deadline)
{
    for (;;) {
        int64_t left = deadline - clock_running();
        int sleep_ms = (int)howmany(MIN(MAX(left, 0), LONGEST_SLEEP), MILLISECOND);
        int ready = poll(events, count, deadline == CLOCK_NEVER ? -1 : sleep_ms);
        if (ready > 0 || (ready < 0 ? errno != EINTR : left <= 0))
            return ready;
    }
}

static void *tick(void *raw)
{
    const struct clock_ticker *ticker = raw;
    while (poll(&(struct pollfd){ticker->stop, POLLIN, 0}, 1, LONGEST_SLEEP / MILLISECOND) <= 0)
        clock_running();
    return NULL;
}

void clock_ticker_start(struct clock_ticker *ticker)
{
    struct reason ignored;
    if (ticker->runs || (ticker->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return;
    ticker->runs = thread_start(tick, ticker, &ticker->thread, &ignored);
    if (!ticker->runs)
        close(ticker->stop);
}

void clock_ticker_stop(struct clock_ticker *ticker)
{
    if (!ticker->runs)
        return;
    eventfd_write(ticker->stop, 1);
    pthread_join(ticker->thread, NULL);
    close(ticker->stop);
    ticker->runs = false;
}
