/* Lets a process stop and continue itself. */
#ifndef KITH_TESTS_TIMER_H
#define KITH_TESTS_TIMER_H

#include <signal.h>
#include <stdlib.h>
#include <time.h>

static inline void signal_after(int number, long ms)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec once = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &once, NULL))
        abort();
}

#endif
