#include "ivshmem/patience.h"

#include <stdlib.h>

#include "ivshmem/seats.h"

enum {
    MOST_TICKS = 60 * TICKS_PER_SECOND,  /* a member with a longer timeout is not waited for */
    ENDING_TICKS = 5 * TICKS_PER_SECOND, /* for a job's ranks to follow one that is dead */
};

static bool is_dead(uint64_t state)
{
    return seat_phase(state) >= SEAT_REVOKED || state & SEAT_DIED;
}

static bool job_has(const struct vm_region *region, const struct vigil *vigils, uint64_t job,
                    bool (*test)(uint64_t state))
{
    for (uint32_t seat = 0; job && seat < region->seat_count; seat++)
        if (vigils[seat].job == job && test(vigils[seat].state))
            return true;
    return false;
}

/* Silence alone proves nothing to another job: all of this one may be stopped or paused. */
static bool may_be_judged(const struct region_member *member, const struct patience *patience,
                          uint32_t seat)
{
    const struct vm_region *region = member->region;
    const struct vigil *vigil = &patience->vigils[seat];
    return seat_is_running(vigil->state) && vigil->job && vigil->silent_ticks == patience->ticks &&
           vigil->timeout_ticks && vigil->timeout_ticks <= MOST_TICKS &&
           (job_has(region, patience->vigils, vigil->job, is_dead) ||
            machine_is_outlived(region, &region->seats[seat].machine, &member->terms.machine,
                                member->terms.job));
}

static bool is_ending(const struct vm_region *region, const struct patience *patience,
                      uint32_t seat)
{
    const struct vigil *vigil = &patience->vigils[seat];
    return is_dead(vigil->state) && vigil->silent_ticks < ENDING_TICKS &&
           job_has(region, patience->vigils, vigil->job, seat_is_running);
}

bool patience_wait(const struct region_member *member, struct patience *patience)
{
    const struct vm_region *region = member->region;
    if (patience->exhausted || patience->ticks > MOST_TICKS + ENDING_TICKS)
        return false;
    if (patience->vigils)
        seats_sleep_a_tick();
    else if (!(patience->vigils = calloc(region->seat_count, sizeof(struct vigil))))
        return false;
    seats_watch(region, patience->vigils);
    bool doubt = false;
    for (uint32_t seat = 0; seat < region->seat_count; seat++) {
        if (patience->vigils[seat].job == member->terms.job)
            continue;
        bool suspect = may_be_judged(member, patience, seat);
        if (suspect)
            seat_judge(region, seat, &patience->vigils[seat]);
        doubt = doubt || suspect || is_ending(region, patience, seat);
    }
    seats_sweep(region, &member->terms.machine, member->terms.job);
    patience->ticks++;
    patience->exhausted = !doubt;
    return true;
}

void patience_end(struct patience *patience)
{
    free(patience->vigils);
}
