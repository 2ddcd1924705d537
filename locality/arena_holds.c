/* Which jobs hold which ranges of an arena, and which of their processes still live. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "locality/arena_file.h"

#define LARGEST_RANGE (UINT64_C(1) << 46)
#define MOST_RANKS ((off_t)1 << 31)

enum { SWEEP_TRIES = 100 };

static uint64_t offset_in(uint64_t holds_place)
{
    return holds_place - holds_place % HEADER_BYTES;
}

static size_t bytes_in(uint64_t holds_place)
{
    return (size_t)1 << holds_place % HEADER_BYTES;
}

static void use_holds(struct arena *arena, struct holds *holds, uint64_t place)
{
    if (arena->holds_place)
        munmap(arena->holds, bytes_in(arena->holds_place));
    arena->holds = holds;
    arena->holds_place = place;
}

void arena_unmap_holds(struct arena *arena)
{
    use_holds(arena, NULL, 0);
}

static bool set_lock(const struct arena *arena, int command, short type, off_t byte)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(arena->fd, command, &lock)) == 0;
}

/* Ids are random, so the bytes of two jobs do not meet. */
static off_t first_sign_of(uint64_t job)
{
    return (off_t)(job >> 2) + 1;
}

bool arena_enter(struct arena *arena, uint64_t job, int64_t rank, struct reason *why)
{
    arena->job = job;
    arena->sign_of_life = first_sign_of(job) + rank;
    return set_lock(arena, F_SETLK, F_WRLCK, arena->sign_of_life) ||
           refuse(why, "cannot lock a byte of shared memory: %m");
}

void arena_note_finalized(struct arena *arena)
{
    set_lock(arena, F_SETLK, F_RDLCK, arena->sign_of_life);
}

void arena_note_active(struct arena *arena)
{
    set_lock(arena, F_SETLK, F_WRLCK, arena->sign_of_life);
}

/* Of one of these processes that has not ended, if there is any. */
static enum arena_presence presence_among(const struct arena *arena, off_t first, off_t count)
{
    struct flock sign = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
    if (fcntl(arena->fd, F_GETLK, &sign) != 0 || sign.l_type == F_WRLCK)
        return ARENA_ACTIVE;
    return sign.l_type == F_RDLCK ? ARENA_FINALIZED : ARENA_ENDED;
}

enum arena_presence arena_presence_of(const struct arena *arena, uint64_t job, int64_t rank)
{
    return presence_among(arena, first_sign_of(job) + rank, 1);
}

static void unlock_holds(const struct arena *arena)
{
    /* This needs no memory, so a failure can only pass; and every other member would wait. */
    while (!set_lock(arena, F_SETLK, F_UNLCK, 0) && errno != EBADF)
        ;
}

static bool lock_holds(struct arena *arena, int command, struct reason *why)
{
    if (!set_lock(arena, command, F_WRLCK, 0))
        return refuse(why, "cannot lock shared memory: %m");
    uint64_t place = arena->header->holds_place;
    void *holds;
    if (place == arena->holds_place)
        return true;
    if (!arena_map(arena, offset_in(place), bytes_in(place), &holds, why)) {
        unlock_holds(arena);
        return false;
    }
    use_holds(arena, holds, place);
    return true;
}

static struct hold *next_of(struct holds *holds, const struct hold *hold)
{
    uint32_t next = atomic_load_explicit(&hold->next, memory_order_relaxed);
    return next ? &holds->all[next] : NULL;
}

static void insert_after(struct holds *holds, struct hold *before, struct hold hold)
{
    uint32_t index = holds->first_free ? holds->first_free : holds->used++;
    if (index == holds->first_free)
        holds->first_free = holds->all[index].next;
    hold.next = before->next;
    holds->all[index] = hold;
    before->next = index;
}

/* A range that could not be zeroed stays. */
static bool remove_after(struct arena *arena, struct hold *before)
{
    struct holds *holds = arena->holds;
    uint32_t index = before->next;
    struct hold *hold = &holds->all[index], *after = next_of(holds, hold);
    bool is_last = before->offset != hold->offset && !(after && after->offset == hold->offset);
    if (is_last && !arena_discard(arena, hold->offset, hold->bytes))
        return false;
    before->next = hold->next;
    hold->next = holds->first_free;
    holds->first_free = index;
    return true;
}

static void remove_hold(struct arena *arena, uint64_t offset, uint64_t holder)
{
    for (struct hold *before = arena->holds->all, *hold;
         (hold = next_of(arena->holds, before)) && hold->offset <= offset; before = hold) {
        if (hold->offset == offset && hold->holder == holder) {
            remove_after(arena, before);
            return;
        }
    }
}

static void remove_lapsed_holds(struct arena *arena)
{
    uint64_t judged = 0;
    bool has_ended = false;
    for (struct hold *before = arena->holds->all, *hold; (hold = next_of(arena->holds, before));) {
        if (hold->holder != judged) {
            judged = hold->holder;
            has_ended = judged && judged != arena->job &&
                        presence_among(arena, first_sign_of(judged), MOST_RANKS) == ARENA_ENDED;
        }
        if (!has_ended || !remove_after(arena, before))
            before = hold;
    }
}

static uint64_t end_of(const struct hold *hold)
{
    return hold->offset + hold->bytes;
}

/* The hold after which the first gap of this size begins. */
static struct hold *first_fit(struct holds *holds, uint64_t bytes)
{
    struct hold *before = holds->all;
    for (struct hold *hold;
         (hold = next_of(holds, before)) && hold->offset < end_of(before) + bytes;)
        before = hold;
    return before;
}

/* Moves the holds to a range of twice the size if they have no room for another. */
static bool make_room(struct arena *arena, struct reason *why)
{
    const struct holds *full = arena->holds;
    if (full->first_free || full->used < full->capacity)
        return true;
    uint64_t old_place = arena->holds_place;
    size_t bytes = 2 * (old_place ? bytes_in(old_place) : whole_pages(HEADER_BYTES));
    const struct hold *before = first_fit(arena->holds, bytes);
    uint64_t offset = end_of(before);
    void *mapped;
    if (!arena_reach(arena, offset + bytes, arena_size_limit(), why) ||
        !arena_commit(arena, offset, bytes, why) || !arena_map(arena, offset, bytes, &mapped, why))
        return false;
    struct holds *holds = memcpy(mapped, full, sizeof *full + full->used * sizeof *full->all);
    holds->capacity = capacity_of(bytes);
    insert_after(holds, &holds->all[before - full->all],
                 (struct hold){.offset = offset, .bytes = bytes});
    arena->header->holds_place = offset + (uint64_t)__builtin_ctzll(bytes);
    use_holds(arena, holds, arena->header->holds_place);
    if (old_place)
        remove_hold(arena, offset_in(old_place), 0);
    return true;
}

static bool carve_locked(struct arena *arena, uint64_t bytes, uint64_t limit, uint64_t *offset,
                         struct reason *why)
{
    if (!make_room(arena, why))
        return false;
    struct hold *before = first_fit(arena->holds, bytes);
    if (!arena_reach(arena, end_of(before) + bytes, limit, why))
        return false;
    *offset = end_of(before);
    insert_after(arena->holds, before, (struct hold){*offset, bytes, arena->job, arena->job, 0});
    return true;
}

static bool carve(struct arena *arena, size_t bytes, uint64_t limit, uint64_t *offset,
                  struct reason *why)
{
    if (bytes > LARGEST_RANGE)
        return refuse(why, "%zu bytes of shared memory are more than the most, %" PRIu64, bytes,
                      LARGEST_RANGE);
    if (!lock_holds(arena, F_SETLKW, why))
        return false;
    bool carved = carve_locked(arena, whole_pages(bytes), limit, offset, why);
    if (!carved) {
        remove_lapsed_holds(arena);
        carved = carve_locked(arena, whole_pages(bytes), limit, offset, why);
    }
    unlock_holds(arena);
    return carved;
}

bool arena_carve(struct arena *arena, size_t bytes, uint64_t *offset, struct reason *why)
{
    return carve(arena, bytes, arena_size_limit(), offset, why);
}

bool arena_carve_spare(struct arena *arena, size_t bytes, uint64_t *offset, struct reason *why)
{
    return carve(arena, bytes, arena_size_limit() / 2, offset, why);
}

enum arena_hold arena_hold(struct arena *arena, uint64_t offset, uint64_t maker, uint64_t holder,
                           struct reason *why)
{
    if (!lock_holds(arena, F_SETLKW, why))
        return ARENA_HOLD_FAILED;
    enum arena_hold result = ARENA_HOLD_FAILED;
    if (make_room(arena, why)) {
        struct hold *hold = arena->holds->all;
        while (hold && hold->offset < offset)
            hold = next_of(arena->holds, hold);
        bool found = hold && hold->offset == offset && hold->maker == maker;
        if (found)
            insert_after(arena->holds, hold, (struct hold){offset, hold->bytes, maker, holder, 0});
        result = found ? ARENA_HELD : ARENA_RANGE_GONE;
    }
    unlock_holds(arena);
    return result;
}

void arena_release(struct arena *arena, uint64_t offset)
{
    struct reason why;
    if (!lock_holds(arena, F_SETLKW, &why))
        return;
    remove_hold(arena, offset, arena->job);
    unlock_holds(arena);
}

void arena_sweep(struct arena *arena)
{
    struct reason why;
    for (int tries = 0; tries < SWEEP_TRIES; tries++, usleep(1000)) {
        if (lock_holds(arena, F_SETLK, &why)) {
            remove_lapsed_holds(arena);
            unlock_holds(arena);
            return;
        }
    }
}
