/* Advancing every operation, and waiting for one.
 *
 *     struct waiter waiter = {0};
 *     while (!condition)
 *         progress_wait(&waiter);
 *
 * Both calls leave the engine for a while, and may run tasks. */
#ifndef KITH_PROGRESS_H
#define KITH_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct waiter {
    uint32_t idle_turns;
    uint32_t naps;
    uint32_t armed;    /* the doorbell's state to sleep on, or 0 */
    uint32_t slept_on; /* that of the latest nap */
    bool done_spinning;
    int64_t idle_since, now;
};

/* Work that must not run in the middle of the protocol, such as a collective's next step. */
struct task {
    struct task *next;
    void (*run)(struct task *task);
};

/* Has `task` run once, by the next progress. It must not be scheduled again before then. */
void progress_schedule(struct task *task);

/* Whether a call may take a short cut that advances nothing else. Says no when other work is due,
 * and every so often. */
bool progress_may_skip(void);

/* One pass, and nothing else. Returns whether anything moved. */
bool progress_pass(void);

/* One pass that never blocks, for tests and probes that found nothing. A caller that polls in vain
 * for long gives way to other ranks. Returns false if nothing can have changed. */
bool progress_test(void);

/* One pass; if nothing moved, it spins, yields or sleeps, by how long `waiter` has been idle. */
void progress_wait(struct waiter *waiter);

/* Whether anything moved in the latest progress_wait. */
static inline bool waiter_has_moved(const struct waiter *waiter)
{
    return waiter->idle_turns == 0;
}

#endif
