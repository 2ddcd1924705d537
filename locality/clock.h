/* Two clocks, in nanoseconds: one for measuring, and one for deadlines. */
#ifndef KITH_CLOCK_H
#define KITH_CLOCK_H

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

/* The monotonic clock. It runs on while the process is stopped, so no deadline may use it. */
static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)SECOND + now.tv_nsec;
}

enum { CLOCK_LONGEST_STEP = 250 * MILLISECOND };

/* The clock for deadlines, which stands still while the process is stopped, frozen or paused.
 * Nothing tells a process that it was, so this clock advances by at most CLOCK_LONGEST_STEP from
 * one reading to the next, in any thread. Whoever waits for a deadline must read it more often than
 * that, as clock_poll does. It is never 0. */
int64_t clock_running(void);

#define CLOCK_NEVER INT64_MAX

/* poll, until clock_running reaches `deadline`. Signals do not end it, and it gives 0 only after a
 * look at the descriptors that began when the deadline had passed. */
int clock_poll(struct pollfd *events, nfds_t count, int64_t deadline);

/* A thread that reads clock_running while its owner is in calls that block, such as getaddrinfo.
 * If it cannot be started, their time counts for less than it should. Zeroed at first. */
struct clock_ticker {
    bool runs;
    int stop;
    pthread_t thread;
};

/* Does nothing if it runs already. For use during MPI_Init. */
void clock_ticker_start(struct clock_ticker *ticker);
void clock_ticker_stop(struct clock_ticker *ticker);

#endif
