/* The library's one lock, and whether MPI is running.
 *
 * Every entry point runs between engine_enter and engine_leave, except those of threadsafe.h. The
 * lock is taken only where threads may overlap: at MPI_THREAD_MULTIPLE, and while MPI is not
 * running. Code that calls back into the user's program leaves first and enters again afterwards;
 * so does every wait. Anything may have changed by then. */
#ifndef KITH_ENGINE_H
#define KITH_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/hints.h"

/* What calls have to do besides their work. One word, so that a call without any tests it once. */
enum {
    DUTY_LOCK = 1,
    DUTY_TIME_CALLS = 2,  /* see stuck/summary.h */
    DUTY_NOTE_CALLS = 4,  /* see stuck/census.h */
    DUTY_STATE_WAITS = 8, /* likewise */
};

struct engine {
    _Atomic unsigned duties;
    atomic_bool running; /* any thread may ask */
    bool sleepers;       /* a thread may be asleep, waiting for something that another one does */
    bool timed; /* DUTY_TIME_CALLS again, so that the end of a call tests it with `sleepers` */
    _Atomic pthread_t holder; /* of the lock, or 0 */
};

extern struct engine engine;

void engine_lock_contended(void);
void engine_wake_sleepers(void);
void engine_note_begin(const char *call);
void engine_note_end(void);
void engine_time_calls(void);

static inline unsigned engine_duties(void)
{
    return atomic_load_explicit(&engine.duties, memory_order_relaxed);
}

static inline void engine_add_duties(unsigned duties)
{
    atomic_fetch_or(&engine.duties, duties);
}

static inline void engine_drop_duties(unsigned duties)
{
    atomic_fetch_and(&engine.duties, ~duties);
}

static inline bool engine_is_threaded(void)
{
    return engine_duties() & DUTY_LOCK;
}

static inline bool engine_try_lock(void)
{
    pthread_t nobody = 0;
    return atomic_compare_exchange_strong_explicit(&engine.holder, &nobody, pthread_self(),
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void engine_lock(void)
{
    if (unlikely(!engine_try_lock()))
        engine_lock_contended();
}

static inline void engine_enter(void)
{
    if (engine_is_threaded())
        engine_lock();
}

/* For a thread that has done nothing that another could be waiting for. */
static inline void engine_leave_idle(void)
{
    atomic_store_explicit(&engine.holder, 0, memory_order_release);
}

static inline void engine_leave(void)
{
    if (unlikely(engine.sleepers))
        engine_wake_sleepers();
    engine_leave_idle();
}

/* The entering and leaving of a call of the program's. */
static inline void engine_begin_call(const char *name)
{
    unsigned duties = engine_duties();
    if (likely(!duties))
        return;
    if (duties & DUTY_LOCK)
        engine_lock();
    if (unlikely(duties != DUTY_LOCK))
        engine_note_begin(name);
}

static inline void engine_end_call(void)
{
    if (unlikely(engine.sleepers | engine.timed))
        engine_note_end();
    engine_leave_idle();
}

#endif
