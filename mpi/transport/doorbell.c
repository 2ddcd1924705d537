#include "transport/doorbell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "locality/clock.h"

enum { SHORTENING_SHIFT = 5 };

struct doorbell private_doorbell;
struct doorbell *own_doorbell = &private_doorbell;
static unsigned limit_shift;

void doorbell_shorten_sleeps(void)
{
    limit_shift = SHORTENING_SHIFT;
}

uint32_t doorbell_arm(struct doorbell *bell)
{
    uint32_t armed = atomic_fetch_or_explicit(&bell->state, 1, memory_order_relaxed) | 1;
    /* The arming comes before the sleeper's last look for work, whose loads may be relaxed. */
    atomic_thread_fence(memory_order_seq_cst);
    return armed;
}

void doorbell_sleep(struct doorbell *bell, uint32_t armed, int64_t limit_ns)
{
    limit_ns >>= limit_shift;
    struct timespec limit = {limit_ns / SECOND, limit_ns % SECOND};
    syscall(SYS_futex, &bell->state, FUTEX_WAIT, armed, &limit, NULL, 0);
}

void doorbell_wake(struct doorbell *bell, uint32_t armed)
{
    if (atomic_compare_exchange_strong(&bell->state, &armed, armed + 1))
        syscall(SYS_futex, &bell->state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
