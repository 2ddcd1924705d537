#include "locality/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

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
