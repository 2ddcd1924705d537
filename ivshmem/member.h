/* One process's membership of a region, and the memory that it claims there.
 *
 * Claimed memory belongs to the member's whole job, and is free once that is over: see seats.h.
 * Since a member may be fenced while it is paused, every store to memory that is not exposed comes
 * between member_announce and member_withdraw. Both first make sure that the memory is still this
 * region's, which it is not after the device has been unplugged. One thread at a time calls these
 * functions. */
#ifndef KITH_IVSHMEM_MEMBER_H
#define KITH_IVSHMEM_MEMBER_H

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>

#include "ivshmem/region.h"

struct member_terms {
    uint64_t job; /* not 0 */
    int32_t rank;
    uint32_t timeout; /* the seconds of silence after which it may be taken for dead; 0 for never */
    struct machine machine;
    /* This member, or another of its job, has been taken for dead. Called from any thread, and has
     * to end the process. */
    void (*lost)(const char *why);
    /* Whether the kernel of a silent member of the job is known to run. Called from the keeper in
     * each tick of the silence, and must not wait. */
    bool (*kernel_answers)(int32_t rank);
};

struct region_member {
    struct seat *seat;
    uint64_t state; /* the seat's, for as long as this member has it */
    const struct vm_region *region;
    struct member_terms terms;

    /* The thread that beats the heart, watches the job, and whose end the kernel reports. */
    pthread_t keeper;
    sem_t seated;
    int dismissal, removals; /* an eventfd, and removal_listen's */
    struct vigil *vigils;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

/* `member` stays where it is until member_leave. A refusal does not name the region. */
bool member_join(const struct vm_region *region, const struct member_terms *terms,
                 struct region_member *member, struct reason *why);
void member_leave(struct region_member *member);

enum claim_flags {
    CLAIM_EXPOSED = 1, /* for stores that cannot be announced */
    CLAIM_PATIENT = 2, /* if there is no room, waits to see whether silent members are dead */
};

/* The offset of so many zeroed bytes, at the start of a unit. A refusal does not name the region.
 */
bool member_claim(struct region_member *member, uint64_t bytes, unsigned flags, uint64_t *offset,
                  struct reason *why);

/* Nobody may touch the bytes any more. */
void member_release(struct region_member *member, uint64_t offset, uint64_t bytes);

__attribute__((cold)) _Noreturn void member_lose(const struct region_member *member);

/* Returns only if what was loaded from the region so far did come from it. */
static inline void member_check(const struct region_member *member)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(
            atomic_load_explicit(&member->seat->job, memory_order_relaxed) != member->terms.job, 0))
        member_lose(member);
}

/* Returns only if stores to `span` can harm nobody, however long the process is paused from here
 * on. It replaces the span that was announced before. */
static inline void member_announce(const struct region_member *member, uint64_t span)
{
    member_check(member);
    /* Release: after the stores to the former span. Whoever revokes a seat waits out the missing
     * fence between this store and the load. */
    atomic_store_explicit(&member->seat->writing, span, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(
            atomic_load_explicit(&member->seat->state, memory_order_acquire) != member->state, 0))
        member_lose(member);
}

static inline void member_withdraw(const struct region_member *member)
{
    member_check(member);
    atomic_store_explicit(&member->seat->writing, 0, memory_order_release);
}

#endif
