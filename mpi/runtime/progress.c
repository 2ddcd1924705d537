#include "runtime/progress.h"

#include "locality/clock.h"
#include "p2p/channel.h"
#include "p2p/route.h"
#include "runtime/engine.h"
#include "runtime/job.h"
#include "runtime/yield.h"

enum {
    TURNS_PER_CLOCK_READ = 32,
    SPIN_TIME = 30 * MICROSECOND, /* then yield, in case something unknown needs the CPU */
    CROWDED_TIRING = 10, /* since a rank that stays awake takes turns from those with work */
    FIRST_NAP = MILLISECOND,
    NAP_DOUBLINGS = 7,
    IDLE_TESTS_PER_YIELD = 256,
    CROWDED_IDLE_TESTS_PER_YIELD = 2,
    SKIPS_PER_PASS = 256,
};

static struct task *first_task, **last_task = &first_task;
static unsigned skips;

void progress_schedule(struct task *task)
{
    task->next = NULL;
    *last_task = task;
    last_task = &task->next;
}

/* A task may leave the engine, so the queue is whole before each one runs. */
static void run_tasks(void)
{
    for (struct task *task; (task = first_task);) {
        first_task = task->next;
        if (!first_task)
            last_task = &first_task;
        task->run(task);
    }
}

static ALWAYS_INLINE bool pass(bool patient)
{
    skips = 0;
    bool moved = channels_progress(patient);
    if (likely(!first_task))
        return moved;
    run_tasks();
    return true;
}

bool progress_may_skip(void)
{
    return !first_task && channels_idle() && ++skips < SKIPS_PER_PASS;
}

bool progress_pass(void)
{
    return pass(false);
}

bool progress_test(void)
{
    static unsigned idle_tests;
    if (pass(false)) {
        idle_tests = 0;
        return true;
    }
    if (++idle_tests < (job.crowded ? CROWDED_IDLE_TESTS_PER_YIELD : IDLE_TESTS_PER_YIELD))
        return false;
    idle_tests = 0;
    engine_leave();
    int64_t now = clock_now();
    if (job.crowded || yield_pays(now))
        yield_cpu(now);
    engine_enter();
    return true;
}

enum rest { SPIN, YIELD, SLEEP };

static enum rest choose_rest(struct waiter *waiter)
{
    uint32_t turn = waiter->idle_turns++;
    bool spinning = !job.crowded && !waiter->done_spinning;
    if (spinning && (turn + 1) % TURNS_PER_CLOCK_READ)
        return SPIN;
    waiter->now = clock_now();
    if (!waiter->idle_since)
        waiter->idle_since = waiter->now;
    int64_t idle = waiter->now - waiter->idle_since;
    bool tired = idle * (job.crowded ? CROWDED_TIRING : 1) >= settings.awake_time * MICROSECOND;
    if (spinning && idle < SPIN_TIME && !tired)
        return SPIN;
    waiter->done_spinning = true;
    return tired || waiter->naps || waiter->armed || !yield_pays(waiter->now) ? SLEEP : YIELD;
}

/* The caller looks at its condition, and a pass is made, between this and the sleep. */
static void arm(struct waiter *waiter)
{
    waiter->armed = doorbell_arm(own_doorbell);
    engine.sleepers = engine_is_threaded();
    routes_arm();
}

/* A ring can be missed only just after the bell was armed anew, so that nap is a short one. */
static void nap(struct waiter *waiter)
{
    uint32_t doublings = waiter->armed == waiter->slept_on ? waiter->naps : 0;
    doorbell_sleep(own_doorbell, waiter->armed, (int64_t)FIRST_NAP << doublings);
    waiter->slept_on = waiter->armed;
    waiter->naps += waiter->naps < NAP_DOUBLINGS;
    waiter->armed = 0;
}

void progress_wait(struct waiter *waiter)
{
    if (pass(!waiter->armed)) {
        *waiter = (struct waiter){0};
        engine_leave();
        engine_enter();
        return;
    }
    bool just_began = waiter->idle_turns == 0;
    enum rest rest = choose_rest(waiter);
    if (rest == SLEEP && !waiter->armed) {
        arm(waiter);
        return;
    }
    /* Waiters that woke each other on every turn would never sleep. */
    if (just_began)
        engine_leave();
    else
        engine_leave_idle();
    if (rest == SPIN)
        cpu_relax();
    else if (rest == YIELD)
        yield_cpu(waiter->now);
    else
        nap(waiter);
    engine_enter();
}
