/* Judging the members of a region, and taking back the memory of jobs that are over.
 *
 * A member is *gone* if it left, or if its death is proved: by its own kernel, by a later boot of
 * its machine, or by the host. One that has only fallen silent may be stopped or paused. It is
 * *fenced* only by its own job, or once that job cannot go on anyway. A job is over when all its
 * members are gone or fenced. Its memory is then free, but for what a fenced member would store to
 * on resuming, before it learns of the fence: the span that it had announced, and exposed units.
 * Those are held until it is gone. */
#ifndef KITH_IVSHMEM_SEATS_H
#define KITH_IVSHMEM_SEATS_H

#include "ivshmem/region.h"

/* A member's heart beats once in each tick. */
enum { TICKS_PER_SECOND = 10, TICK_NANOSECONDS = 1000000000 / TICKS_PER_SECOND };

/* What a watcher remembers of one seat. All zero to begin with. */
struct vigil {
    uint64_t state, heartbeat;
    uint64_t job;           /* 0 if the seat is vacant, or not described yet */
    uint32_t timeout_ticks; /* 0 for none */
    uint32_t silent_ticks;  /* the watcher's own, so that its being paused accuses nobody */
};

/* To be called once in each tick, with a vigil for each seat. */
void seats_watch(const struct vm_region *region, struct vigil *vigils);
void seats_sleep_a_tick(void);

static inline bool seat_is_running(uint64_t state)
{
    return seat_phase(state) == SEAT_ACTIVE && !(state & SEAT_DIED);
}

/* Revokes the seat if it has been silent for its timeout. */
void seat_judge(const struct vm_region *region, uint32_t seat, const struct vigil *vigil);

/* Whether the caller's machine, or that of another member of its job, is a later boot of this one.
 */
bool machine_is_outlived(const struct vm_region *region, const struct machine *machine,
                         const struct machine *here, uint64_t job);

bool unit_is_free(const struct vm_region *region, uint64_t owner);

/* Frees what can be freed without waiting for anybody. The caller's machine, and those of
 * its job's other ranks, are known to be running. */
void seats_sweep(const struct vm_region *region, const struct machine *here, uint64_t job);

/* For region_inspect, region_count_ranks and region_bury. */
uint32_t seats_count_present(const struct vm_region *region, const uint8_t uuid[16]);
bool seats_count(const struct vm_region *region, struct region_state *state, struct reason *why);
bool seats_bury(const struct vm_region *region, const uint8_t uuid[16], struct reason *why);

#endif
