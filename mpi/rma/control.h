/* The part of each rank's window that its neighbours map: the lock behind MPI_Win_lock, and the
 * guard that makes accumulates atomic. All zero is its first state. */
#ifndef KITH_CONTROL_H
#define KITH_CONTROL_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/hints.h"

enum { CONTROL_ALIGNMENT = 128, PUBLISHED_REGIONS = 32, GUARD_SPINS = 256 };

struct published_region {
    uint64_t start, bytes; /* 0 bytes: the slot is free */
};

struct control_block {
    /* A ticket lock, served in order of arrival. Both words count exclusive lockers in the low
     * half and shared ones in the high half. */
    _Alignas(CONTROL_ALIGNMENT) _Atomic uint64_t tickets_taken;
    _Atomic uint64_t tickets_returned;
    _Atomic uint64_t remote_holders;     /* counted likewise, by adapters: see exposure_lock.c */
    _Atomic uint64_t waiting_neighbours; /* a bit for each rank, modulo 64 */
    _Atomic uint32_t owner_waits;        /* on behalf of origins that send packets */
    bool on_gpu; /* only the owner can order accesses after its GPU's work, so CMA is ruled out */

    /* Held for a bounded time, and never across a wait. It covers `regions` too. */
    _Alignas(CONTROL_ALIGNMENT) _Atomic uint32_t guard;
    struct published_region regions[PUBLISHED_REGIONS]; /* some of a dynamic window's */
};

static inline void guard_take(struct control_block *control)
{
    while (unlikely(atomic_exchange_explicit(&control->guard, 1, memory_order_acquire))) {
        for (unsigned spins = 1; atomic_load_explicit(&control->guard, memory_order_relaxed);
             spins++) {
            if (spins % GUARD_SPINS)
                cpu_relax();
            else
                sched_yield();
        }
    }
}

static inline void guard_give(struct control_block *control)
{
    atomic_store_explicit(&control->guard, 0, memory_order_release);
}

static inline uint64_t ticket_step(bool exclusive)
{
    return exclusive ? 1 : UINT64_C(1) << 32;
}

static inline uint64_t ticket_take(struct control_block *control, bool exclusive)
{
    return atomic_fetch_add(&control->tickets_taken, ticket_step(exclusive));
}

static inline bool holders_conflict(uint64_t holders, bool exclusive)
{
    return exclusive ? holders != 0 : (uint32_t)holders != 0;
}

/* An exclusive locker waits for everyone before it, and a shared one for the exclusive ones. */
static inline bool ticket_is_due(struct control_block *control, uint64_t ticket, bool exclusive)
{
    uint64_t returned = atomic_load(&control->tickets_returned);
    return !holders_conflict(ticket - returned, exclusive) &&
           !holders_conflict(atomic_load(&control->remote_holders), exclusive);
}

#endif
