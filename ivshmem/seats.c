#include "ivshmem/seats.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    /* A member does not fence between announcing a span and looking at its state. No store stays
     * in a processor's buffer for this long. */
    FENCE_TIME = TICK_NANOSECONDS / 4,
};

static void sleep_for(long nanoseconds)
{
    struct timespec left = {0, nanoseconds};
    while (nanosleep(&left, &left) < 0)
        ;
}

void seats_sleep_a_tick(void)
{
    sleep_for(TICK_NANOSECONDS);
}

static uint64_t job_of(const struct seat *seat, uint64_t state)
{
    bool described =
        seat_phase(state) != SEAT_VACANT && seat->described == seat_generation(state) + 1;
    return described ? seat->job : 0;
}

static bool is_gone(uint64_t state)
{
    return seat_phase(state) == SEAT_LEFT || state & SEAT_DIED;
}

static bool may_resume(uint64_t state)
{
    return seat_phase(state) == SEAT_FENCED && !is_gone(state);
}

static bool has_ended(uint64_t state)
{
    return is_gone(state) || may_resume(state);
}

static void change(struct seat *seat, uint64_t from, uint64_t to)
{
    atomic_compare_exchange_strong(&seat->state, &from, to);
}

static void change_phase(struct seat *seat, uint64_t state, enum seat_phase phase)
{
    change(seat, state, seat_state(seat_generation(state), phase, (uint32_t)state));
}

void seats_watch(const struct vm_region *region, struct vigil *vigils)
{
    for (uint32_t number = 0; number < region->seat_count; number++) {
        const struct seat *seat = &region->seats[number];
        struct vigil now = {.state = seat->state, .heartbeat = seat->heartbeat};
        now.job = job_of(seat, now.state);
        now.timeout_ticks = (now.job ? seat->timeout : 0) * TICKS_PER_SECOND;
        if (now.state == vigils[number].state && now.heartbeat == vigils[number].heartbeat)
            now.silent_ticks = vigils[number].silent_ticks + 1;
        vigils[number] = now;
    }
}

void seat_judge(const struct vm_region *region, uint32_t seat, const struct vigil *vigil)
{
    if (seat_is_running(vigil->state) && vigil->timeout_ticks &&
        vigil->silent_ticks >= vigil->timeout_ticks)
        change_phase(&region->seats[seat], vigil->state, SEAT_REVOKED);
}

bool unit_is_free(const struct vm_region *region, uint64_t owner)
{
    uint32_t seat = owner_seat(owner);
    return seat >= region->seat_count ||
           seat_generation(region->seats[seat].state) != owner_generation(owner);
}

/* A seat as it was found, in private memory. */
struct entry {
    uint64_t state, job, writing;
    bool first_of_job, job_is_over;
    uint32_t next_of_job; /* they form a cycle */
};

static bool job_has_ended(const struct vm_region *region, uint64_t job, const struct entry *entries)
{
    for (uint32_t number = 0; job && number < region->seat_count; number++) {
        uint64_t state = region->seats[number].state;
        if (job_of(&region->seats[number], state) == job &&
            (entries[number].job != job || !has_ended(entries[number].state)))
            return false;
    }
    return true;
}

/* A rank may have sat down in a seat just after that was read, so a job that seems over is looked
 * for once more. */
static void gather_job(const struct vm_region *region, struct entry *entries, uint32_t first)
{
    uint64_t job = entries[first].job;
    bool over = has_ended(entries[first].state) && job_has_ended(region, job, entries);
    entries[first].first_of_job = true;
    entries[first].job_is_over = over;
    entries[first].next_of_job = first;
    for (uint32_t number = first + 1; job && number < region->seat_count; number++) {
        if (entries[number].job != job)
            continue;
        entries[number].job_is_over = over;
        entries[number].next_of_job = entries[first].next_of_job;
        entries[first].next_of_job = number;
    }
}

/* Returns an entry for each seat, or NULL for lack of memory. */
static struct entry *take_census(const struct vm_region *region)
{
    struct entry *entries = calloc(region->seat_count, sizeof *entries);
    if (!entries)
        return NULL;
    for (uint32_t number = 0; number < region->seat_count; number++) {
        const struct seat *seat = &region->seats[number];
        uint64_t state = seat->state;
        entries[number] = (struct entry){.state = state,
                                         .job = job_of(seat, state),
                                         .writing = seat->writing,
                                         .next_of_job = UINT32_MAX};
    }
    for (uint32_t number = 0; number < region->seat_count; number++)
        if (seat_phase(entries[number].state) != SEAT_VACANT &&
            entries[number].next_of_job == UINT32_MAX)
            gather_job(region, entries, number);
    return entries;
}

/* The seat of a unit's owner if that is in a job that is over, and else UINT32_MAX. */
static uint32_t late_owner(const struct vm_region *region, const struct entry *entries,
                           uint64_t owner)
{
    uint32_t seat = owner_seat(owner);
    bool late = seat < region->seat_count && entries[seat].job_is_over &&
                seat_generation(entries[seat].state) == owner_generation(owner);
    return late ? seat : UINT32_MAX;
}

/* Who gets a unit of a job that is over: a member that might still store to it, or nobody. */
static uint64_t heir_of(const struct entry *entries, uint32_t unit, uint64_t owner)
{
    uint32_t seat = owner_seat(owner);
    do {
        const struct entry *entry = &entries[seat];
        bool announced = unit >= span_first(entry->writing) && unit < span_end(entry->writing);
        if (may_resume(entry->state) && (announced || owner & OWNER_EXPOSED))
            return owner_of(seat, entry->state) | (owner & OWNER_EXPOSED);
        seat = entry->next_of_job;
    } while (seat != owner_seat(owner));
    return 0;
}

static void pass_on_units(const struct vm_region *region, const struct entry *entries)
{
    for (uint32_t unit = region->first_unit; unit < region->unit_count; unit++) {
        uint64_t owner = region->owners[unit];
        while (late_owner(region, entries, owner) != UINT32_MAX &&
               !atomic_compare_exchange_strong(&region->owners[unit], &owner,
                                               heir_of(entries, unit, owner)))
            ;
    }
}

static bool is_earlier_boot(const struct machine *then, const struct machine *now)
{
    static const struct machine unknown;
    return memcmp(now->uuid, unknown.uuid, sizeof now->uuid) != 0 &&
           memcmp(then->uuid, now->uuid, sizeof now->uuid) == 0 &&
           memcmp(then->boot, now->boot, sizeof now->boot) != 0;
}

bool machine_is_outlived(const struct vm_region *region, const struct machine *machine,
                         const struct machine *here, uint64_t job)
{
    for (uint32_t number = 0; job && number < region->seat_count; number++) {
        const struct seat *seat = &region->seats[number];
        uint64_t state = seat->state;
        if (seat_is_running(state) && job_of(seat, state) == job &&
            is_earlier_boot(machine, &seat->machine))
            return true;
    }
    return is_earlier_boot(machine, here);
}

/* A boot counts as proof only against a silent member, since two guests can be given one UUID.
 * Returns whether any that is left has yet to be fenced. */
static bool bury_the_outlived(const struct vm_region *region, const struct machine *here,
                              uint64_t job)
{
    bool any_revoked = false;
    for (uint32_t number = 0; number < region->seat_count; number++) {
        struct seat *seat = &region->seats[number];
        uint64_t state = seat->state;
        if (seat_phase(state) < SEAT_REVOKED || is_gone(state))
            continue;
        if (job_of(seat, state) && machine_is_outlived(region, &seat->machine, here, job))
            change(seat, state, state | SEAT_DIED);
        else
            any_revoked |= seat_phase(state) == SEAT_REVOKED;
    }
    return any_revoked;
}

/* One wait serves all that were revoked before it. */
static void fence_the_revoked(const struct vm_region *region)
{
    struct entry *entries = take_census(region);
    sleep_for(FENCE_TIME);
    for (uint32_t number = 0; entries && number < region->seat_count; number++)
        if (seat_phase(entries[number].state) == SEAT_REVOKED && !is_gone(entries[number].state))
            change_phase(&region->seats[number], entries[number].state, SEAT_FENCED);
    free(entries);
}

void seats_sweep(const struct vm_region *region, const struct machine *here, uint64_t job)
{
    if (bury_the_outlived(region, here, job))
        fence_the_revoked(region);
    struct entry *entries = take_census(region);
    if (!entries)
        return;
    pass_on_units(region, entries);
    for (uint32_t number = 0; number < region->seat_count; number++) {
        uint64_t state = entries[number].state;
        if (entries[number].job_is_over && is_gone(state))
            change(&region->seats[number], state,
                   seat_state(seat_generation(state) + 1, SEAT_VACANT, 0));
    }
    free(entries);
}

bool seats_count(const struct vm_region *region, struct region_state *state, struct reason *why)
{
    struct entry *entries = take_census(region);
    if (!entries)
        return refuse(why, "out of memory");
    *state = (struct region_state){
        .version = region->version,
        .for_dax = region->mapping.kind == MAPPING_DAX || region->base != region->mapping.base,
        .bytes = (uint64_t)(region->unit_count - region->first_unit) * REGION_UNIT};
    for (uint32_t number = 0; number < region->seat_count; number++) {
        state->jobs += entries[number].first_of_job && !entries[number].job_is_over;
        state->ranks += seat_is_running(entries[number].state);
    }
    for (uint32_t unit = region->first_unit; unit < region->unit_count; unit++) {
        uint64_t owner = region->owners[unit];
        bool late = late_owner(region, entries, owner) != UINT32_MAX;
        if (late && heir_of(entries, unit, owner))
            state->held_bytes += REGION_UNIT;
        else if (late || unit_is_free(region, owner))
            state->free_bytes += REGION_UNIT;
    }
    free(entries);
    return true;
}

uint32_t seats_count_present(const struct vm_region *region, const uint8_t uuid[16])
{
    static const struct machine unknown;
    uint32_t count = 0;
    for (uint32_t number = 0; number < region->seat_count; number++) {
        const struct seat *seat = &region->seats[number];
        uint64_t state = seat->state;
        count +=
            seat_phase(state) != SEAT_VACANT && !is_gone(state) &&
            (!job_of(seat, state) || memcmp(seat->machine.uuid, uuid, sizeof unknown.uuid) == 0 ||
             memcmp(seat->machine.uuid, unknown.uuid, sizeof unknown.uuid) == 0);
    }
    return count;
}

static bool is_to_be_buried(const struct seat *seat, const struct vigil *vigil, const uint8_t *uuid)
{
    if (seat_phase(vigil->state) == SEAT_VACANT || is_gone(vigil->state))
        return false;
    return !uuid ||
           (vigil->job && memcmp(seat->machine.uuid, uuid, sizeof seat->machine.uuid) == 0);
}

/* The domain may be running again, with new ranks. */
bool seats_bury(const struct vm_region *region, const uint8_t uuid[16], struct reason *why)
{
    struct vigil *vigils = calloc(region->seat_count, sizeof *vigils);
    if (!vigils)
        return refuse(why, "out of memory");
    bool any = true;
    for (int tick = 0; any && tick <= TICKS_PER_SECOND; tick++) {
        if (tick)
            seats_sleep_a_tick();
        seats_watch(region, vigils);
        any = false;
        for (uint32_t number = 0; number < region->seat_count; number++) {
            const struct vigil *vigil = &vigils[number];
            if (!is_to_be_buried(&region->seats[number], vigil, uuid))
                continue;
            any = true;
            if (vigil->silent_ticks >= TICKS_PER_SECOND)
                change(&region->seats[number], vigil->state, vigil->state | SEAT_DIED);
        }
    }
    free(vigils);
    seats_sweep(region, &(struct machine){0}, 0);
    return true;
}
