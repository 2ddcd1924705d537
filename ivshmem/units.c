/* The allocator: a run of units is claimed by swapping each one's owner. A member that dies halfway
 * leaves units that are owned, and so are freed with its job. */
#include <inttypes.h>
#include <string.h>

#include "ivshmem/patience.h"
#include "ivshmem/seats.h"

enum { MOST_COLLISIONS = 10000 };

static uint64_t own_name(const struct region_member *member)
{
    return owner_of((uint32_t)(member->seat - member->region->seats), member->state);
}

static void give_back(const struct region_member *member, uint32_t first, uint32_t end)
{
    member_check(member);
    for (uint32_t unit = first; unit < end; unit++) {
        uint64_t owner = member->region->owners[unit];
        if ((owner & ~OWNER_EXPOSED) == own_name(member))
            atomic_compare_exchange_strong(&member->region->owners[unit], &owner, 0);
    }
}

/* The first of `count` free units in a row, or 0: the lowest such run, or the highest. */
static uint32_t find_run(const struct vm_region *region, uint32_t count, bool lowest)
{
    for (uint32_t i = 0, length = 0; i < region->unit_count - region->first_unit; i++) {
        uint32_t unit = lowest ? region->first_unit + i : region->unit_count - 1 - i;
        length = unit_is_free(region, region->owners[unit]) ? length + 1 : 0;
        if (length == count)
            return lowest ? unit + 1 - count : unit;
    }
    return 0;
}

/* Starts where the search stopped, so that a rival who wants as much looks on from there. */
static bool take_run(const struct region_member *member, uint32_t first, uint32_t count,
                     bool exposed)
{
    member_check(member);
    uint64_t name = own_name(member) | (exposed ? OWNER_EXPOSED : 0);
    for (uint32_t i = 0; i < count; i++) {
        _Atomic uint64_t *word =
            &member->region->owners[exposed ? first + count - 1 - i : first + i];
        uint64_t owner = *word;
        if (unit_is_free(member->region, owner) &&
            atomic_compare_exchange_strong(word, &owner, name))
            continue;
        uint32_t taken = exposed ? first + count - i : first;
        give_back(member, taken, taken + i);
        return false;
    }
    return true;
}

/* Windows come from the bottom and rings from the top, which keeps the free units together. */
static uint32_t take_any_run(const struct region_member *member, uint32_t count, unsigned flags)
{
    bool exposed = flags & CLAIM_EXPOSED;
    for (int collisions = 0; collisions < MOST_COLLISIONS; collisions++) {
        uint32_t first = find_run(member->region, count, exposed);
        if (!first || take_run(member, first, count, exposed))
            return first;
    }
    return 0;
}

static void clear(const struct region_member *member, uint32_t first, uint32_t count)
{
    for (uint64_t unit = first; unit < first + count; unit++) {
        member_announce(member, span_of(unit * REGION_UNIT, REGION_UNIT));
        memset(member->region->base + unit * REGION_UNIT, 0, REGION_UNIT);
    }
    member_withdraw(member);
}

static bool refuse_for_lack_of_room(const struct vm_region *region, uint64_t bytes,
                                    struct reason *why)
{
    struct region_state state;
    if (!seats_count(region, &state, why))
        return false;
    return refuse(why,
                  "no room for %" PRIu64 " KiB; of its %" PRIu64 " KiB, %" PRIu64
                  " are free and %" PRIu64 " are held for silent guests",
                  bytes >> 10, state.bytes >> 10, state.free_bytes >> 10, state.held_bytes >> 10);
}

bool member_claim(struct region_member *member, uint64_t bytes, unsigned flags, uint64_t *offset,
                  struct reason *why)
{
    const struct vm_region *region = member->region;
    if (bytes > (uint64_t)(region->unit_count - region->first_unit) * REGION_UNIT)
        return refuse_for_lack_of_room(region, bytes, why);
    uint32_t count = bytes ? span_end(span_of(0, bytes)) : 1, first;
    struct patience patience = {0};
    while (!(first = take_any_run(member, count, flags)) && flags & CLAIM_PATIENT &&
           patience_wait(member, &patience))
        ;
    patience_end(&patience);
    if (!first)
        return refuse_for_lack_of_room(region, bytes, why);
    if (!region_back(region, (uint64_t)first * REGION_UNIT, (uint64_t)count * REGION_UNIT, why)) {
        give_back(member, first, first + count);
        return false;
    }
    clear(member, first, count);
    *offset = (uint64_t)first * REGION_UNIT;
    return true;
}

void member_release(struct region_member *member, uint64_t offset, uint64_t bytes)
{
    uint64_t span = span_of(offset, bytes ? bytes : 1);
    give_back(member, span_first(span), span_end(span));
}
