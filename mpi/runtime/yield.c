#include "runtime/yield.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "locality/clock.h"

enum {
    SLOW_YIELD = MILLISECOND,
    SUSPICION_TIME = 20 * MILLISECOND,
    FIRST_BAN = MILLISECOND,
    LONGEST_BAN = 256 * MILLISECOND,
    BAN_GROWTH = 4,
    RELAPSE_TIME = 4 * MILLISECOND, /* after a ban, in which a slow yield has the same cause */
};

static _Atomic int64_t ban, ban_end, suspicion_end;

bool yield_pays(int64_t now)
{
    return now >= ban_end;
}

static long preemptions(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* A yield is also slow when a hypervisor takes the CPU, and then a sleeper would be woken later
 * still. Telling the two apart costs a system call, so it waits for a first slow yield. */
void yield_cpu(int64_t now)
{
    bool suspicious = now < suspicion_end;
    long before = suspicious ? preemptions() : 0;
    sched_yield();
    int64_t end = clock_now();
    if (end - now < SLOW_YIELD)
        return;
    suspicion_end = end + SUSPICION_TIME;
    if (!suspicious || preemptions() == before)
        return;
    int64_t longer = now - ban_end < RELAPSE_TIME ? ban * BAN_GROWTH : FIRST_BAN;
    ban = longer < LONGEST_BAN ? longer : LONGEST_BAN;
    ban_end = end + ban;
    suspicion_end = ban_end + SUSPICION_TIME;
}
