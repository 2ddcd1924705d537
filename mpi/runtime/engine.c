#include "runtime/engine.h"

#include <sched.h>

#include "runtime/error.h"
#include "stuck/census.h"
#include "stuck/summary.h"
#include "transport/doorbell.h"

enum { SPINS_BEFORE_YIELD = 64 };

struct engine engine = {.duties = DUTY_LOCK};

/* The lock is never held across a wait, so its holder is either about to leave or preempted. */
void engine_lock_contended(void)
{
    /* PETSc's handler of SIGSEGV, for one, asks for its rank. */
    if (atomic_load_explicit(&engine.holder, memory_order_relaxed) == pthread_self())
        error_fatal("a signal handler called MPI in the middle of another MPI call; if that call "
                    "faulted, check its buffers and counts");
    for (int spins = 0;; spins++) {
        if (!atomic_load_explicit(&engine.holder, memory_order_relaxed) && engine_try_lock())
            return;
        if (spins < SPINS_BEFORE_YIELD)
            cpu_relax();
        else
            sched_yield();
    }
}

void engine_wake_sleepers(void)
{
    engine.sleepers = false;
    doorbell_ring(own_doorbell);
}

__attribute__((noinline)) void engine_note_begin(const char *call)
{
    if (engine.timed)
        summary_call_begins();
    if (engine_duties() & DUTY_NOTE_CALLS)
        census_note_call(call);
}

__attribute__((noinline)) void engine_note_end(void)
{
    if (engine.timed)
        summary_call_ends();
    if (engine.sleepers)
        engine_wake_sleepers();
}

void engine_time_calls(void)
{
    engine.timed = true;
    engine_add_duties(DUTY_TIME_CALLS);
}
