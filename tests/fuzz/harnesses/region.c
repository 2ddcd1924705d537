/* Whatever a region's header and tables hold, before a rank joins or after, it stays inside the
 * region, and waits for a bounded time.
 *
 * sources: ivshmem/region.c ivshmem/seats.c ivshmem/units.c ivshmem/member.c ivshmem/patience.c
 * ivshmem/dax.c
 */
#include <poll.h>
#include <time.h>

#include "fuzz.h"
#include "ivshmem/dax.h"
#include "ivshmem/member.h"
#include "ivshmem/seats.h"

enum {
    BYTES = REGION_LEAST_BYTES + 2 * REGION_UNIT,
    SEATS = BYTES / REGION_BYTES_PER_SEAT,
    OWNERS = REGION_PAGE + SEATS * sizeof(struct seat),
    OWN_JOB = 1,
    KEEPERS_TICKS = 2,
};

/* Sets a word of the header, the tables or the DAX block. */
struct step {
    uint32_t offset, after_joining;
    uint64_t value;
};

static char *memory;
static int64_t slept;
static int ticks;
static bool joined, lost;
static sem_t keeper_rests;

bool __wrap_mapping_open(const char *path, struct mapping *mapping, struct reason *why)
{
    (void)path, (void)why;
    *mapping = (struct mapping){.base = memory, .bytes = BYTES, .fd = -1};
    return true;
}

void __wrap_mapping_close(struct mapping *mapping)
{
    (void)mapping;
}

uint32_t __wrap_mapping_speed(const void *page)
{
    (void)page;
    return 100;
}

int __wrap_nanosleep(const struct timespec *time, struct timespec *left)
{
    (void)left;
    slept += time->tv_nsec;
    return 0;
}

/* The member's thread has its ticks at once, while the main one waits, and then none. */
int __wrap_clock_poll(struct pollfd *events, nfds_t count, int64_t deadline)
{
    (void)deadline;
    if (ticks++ < KEEPERS_TICKS)
        return 0;
    sem_post(&keeper_rests);
    return poll(events, count, -1);
}

void __wrap_removal_cut_off(const struct mapping *mapping)
{
    (void)mapping;
}

static bool never_answers(int32_t rank)
{
    (void)rank;
    return false;
}

static struct region_member member;

static void on_lost(const char *why)
{
    (void)why;
    lost = true;
    if (!joined)
        return;
    if (pthread_equal(pthread_self(), member.keeper))
        pthread_exit(NULL);
    member_leave(&member);
    fuzz_refuse();
}

static void spoil(struct input input, bool after_joining)
{
    for (struct step step; input_take(&input, &step, sizeof step);)
        if (step.after_joining % 2 == after_joining)
            ((uint64_t *)memory)[step.offset % DAX_HEAD_BYTES / sizeof(uint64_t)] = step.value;
}

static bool claim(const struct vm_region *region, uint64_t bytes, unsigned flags)
{
    uint64_t offset;
    struct reason why;
    if (!member_claim(&member, bytes, flags, &offset, &why))
        return false;
    CHECK(offset >= region->first_unit * REGION_UNIT && offset + bytes <= region->bytes);
    member_release(&member, offset, bytes);
    return true;
}

static bool take_part(const struct vm_region *region, struct input input)
{
    const int64_t longest_patience = 66 * TICKS_PER_SECOND * (TICK_NANOSECONDS * 5L / 4);
    struct member_terms terms = {OWN_JOB, 0, 1, {{1}, {1}}, on_lost, never_answers};
    struct reason why;
    seats_sweep(region, &terms.machine, OWN_JOB);
    CHECK(slept < TICK_NANOSECONDS);
    sem_init(&keeper_rests, 0, 0);
    if (!member_join(region, &terms, &member, &why))
        return false;
    sem_wait(&keeper_rests);
    joined = true;
    spoil(input, true);
    slept = 0;
    bool claimed = claim(region, 1, 0) && claim(region, BYTES / 2, CLAIM_EXPOSED | CLAIM_PATIENT);
    CHECK(slept <= longest_patience);
    member_leave(&member);
    return claimed && !lost;
}

bool fuzz_one(struct input input)
{
    struct vm_region region;
    struct region_state state;
    struct reason why;
    memory = island_of(BYTES);
    spoil(input, false);
    if (region_open("", (struct region_terms){.blank_will_do = true}, &region, &why) ||
        region_adopt(&region, "", &why))
        return false;
    bool took_part = take_part(&region, input);
    if (region_inspect("", &state, &why))
        CHECK(state.free_bytes + state.held_bytes <= state.bytes && state.bytes < BYTES);
    region_bury("", NULL, &why);
    return took_part;
}

static void set(size_t offset, bool after_joining, uint64_t value)
{
    seed_add(&(struct step){(uint32_t)offset, after_joining, value}, sizeof(struct step));
}

/* A header whose writer has got no further. */
static void mark(void)
{
    set(0, false, REGION_MAGIC | (uint64_t)REGION_VERSION << REGION_VERSION_SHIFT);
    set(offsetof(struct region_header, bytes), false, BYTES);
}

static void occupy(uint32_t number, enum seat_phase phase, uint64_t job, uint32_t unit)
{
    size_t seat = REGION_PAGE + number * sizeof(struct seat);
    uint64_t state = seat_state(0, phase, 0);
    set(seat, false, state);
    set(seat + offsetof(struct seat, writing), false, span_of(unit * REGION_UNIT, 1));
    set(seat + offsetof(struct seat, described), false, UINT64_C(1) << 32 | 1);
    set(seat + offsetof(struct seat, job), false, job);
    set(OWNERS + unit * sizeof(uint64_t), false, owner_of(number, state));
}

void fuzz_seeds(void)
{
    seed_end("a blank region", ACCEPTED);

    mark();
    occupy(0, SEAT_LEFT, 5, 3);
    occupy(1, SEAT_FENCED, 5, 4);
    occupy(2, SEAT_ACTIVE, 7, BYTES / REGION_UNIT / 2);
    set(OWNERS + 9 * sizeof(uint64_t), true, UINT64_MAX);
    seed_end("jobs that are over, paused and silent", REFUSED);

    mark();
    occupy(1, SEAT_ACTIVE, OWN_JOB, 2);
    occupy(2, SEAT_LEFT, 5, BYTES / REGION_UNIT / 2);
    seed_end("another rank of the job, and memory to take back", ACCEPTED);

    mark();
    set(REGION_PAGE, true, seat_state(0, SEAT_REVOKED, 0));
    seed_end("the rank's own seat is revoked", REFUSED);

    mark();
    set(REGION_PAGE + offsetof(struct seat, job), true, 0);
    seed_end("the device is unplugged", REFUSED);

    mark();
    for (uint32_t seat = 1; seat < SEATS; seat++)
        occupy(seat, SEAT_REVOKED, 5, seat);
    seed_end("many seats are revoked at once", ACCEPTED);
}
