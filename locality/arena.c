#include "locality/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include "locality/proof.h"

#define ARENA_MAGIC UINT32_C(0x6874694b) /* "Kith" */
#define ARENA_VERSION UINT32_C(2)
#define GROWTH (UINT64_C(1) << 28)
#define LARGEST_RANGE (UINT64_C(1) << 46)
/* A signal makes fallocate undo its work, so under a profiler's timer a long one would never end.
 */
#define COMMIT_STEP ((size_t)1 << 20)

#define MOST_RANKS ((off_t)1 << 31)

enum { HEADER_BYTES = 4096, SWEEP_TRIES = 100 };

/* One job's claim on a range. A job may have several on the same. */
struct hold {
    uint64_t offset, bytes;
    uint64_t maker, holder;
    _Atomic uint32_t next; /* 0 ends a list */
};

/* A list in order of offset, whose gaps are the free space. It starts at hold 0, the header's.
 *
 * A lock on the file's first byte guards it. Its owner may be killed at any point, as after a spawn
 * that failed, so each change takes effect through one store. */
struct holds {
    uint32_t capacity, used, first_free;
    struct hold all[];
};

struct arena_header {
    uint32_t magic, version;
    uint64_t id;
    /* The holds follow the header while this is 0. Later it is the offset of their range, plus the
     * logarithm of its size. */
    _Atomic uint64_t holds_place;
};

static uint64_t whole_pages(uint64_t bytes)
{
    uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

static uint64_t size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* The kernel answers a file that outgrows the limit with SIGXFSZ, so ask first. */
static bool check_size(uint64_t end, uint64_t limit, struct reason *why)
{
    return end <= limit || refuse(why,
                                  "shared memory must span %" PRIu64
                                  " bytes, but the limit on file size is %" PRIu64
                                  " bytes; raise it with 'ulimit -f'",
                                  end, limit);
}

static bool grow(int fd, uint64_t end, struct reason *why)
{
    /* EPERM comes from the seal: another member has already made the file longer. */
    if (ftruncate(fd, (off_t)end) != 0 && errno != EPERM)
        return refuse(why, "cannot extend shared memory to %" PRIu64 " bytes: %m", end);
    return true;
}

/* The file is sparse, so growing far ahead is free, and saves most calls of ftruncate. */
static bool reach(struct arena *arena, uint64_t end, uint64_t limit, struct reason *why)
{
    if (!check_size(end, limit, why))
        return false;
    if (end <= arena->span)
        return true;
    uint64_t span = end + GROWTH <= limit ? end + GROWTH : end;
    if (!grow(arena->fd, span, why))
        return false;
    arena->span = span;
    return true;
}

static uint32_t capacity_of(size_t bytes)
{
    return (uint32_t)((bytes - sizeof(struct holds)) / sizeof(struct hold));
}

static bool format(int fd, struct reason *why)
{
    struct arena_header header = {.magic = ARENA_MAGIC, .version = ARENA_VERSION};
    struct holds holds = {.capacity = capacity_of(HEADER_BYTES - sizeof header), .used = 1};
    struct hold first = {.bytes = whole_pages(HEADER_BYTES)};
    proof_random(&header.id, sizeof header.id);
    header.id |= 1;
    if (!check_size(first.bytes, size_limit(), why) || !grow(fd, first.bytes, why))
        return false;
    struct iovec parts[] = {
        {&header, sizeof header}, {&holds, sizeof holds}, {&first, sizeof first}};
    if (pwritev(fd, parts, 3, 0) != sizeof header + sizeof holds + sizeof first)
        return refuse(why, "the kernel refused %d bytes of shared memory: %m", getpagesize());
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0)
        return refuse(why, "cannot seal shared memory: %m");
    return true;
}

bool arena_create(int *fd, struct reason *why)
{
    int made = memfd_create("kith-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (made < 0)
        return refuse(why, "cannot create shared memory (memfd_create): %m");
    bool done = format(made, why) && board_bundle(made, fd, why);
    close(made);
    return done;
}

static bool check_format(int fd, struct reason *why)
{
    struct arena_header header;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) ||
        pread(fd, &header, sizeof header, 0) != sizeof header || header.magic != ARENA_MAGIC)
        return refuse(why, "descriptor %d is not Kith's shared memory", fd);
    if (header.version != ARENA_VERSION)
        return refuse(why,
                      "shared memory has format %" PRIu32 " but this library reads format %" PRIu32
                      "; use one version of Kith for the whole job",
                      header.version, ARENA_VERSION);
    return true;
}

bool arena_join(int fd, struct arena *arena, struct reason *why)
{
    struct arena joined = {0};
    void *base = NULL;
    if ((joined.fd = board_unbundle(fd, &joined.board)) < 0)
        return refuse(why, "cannot unwrap Kith's shared memory: %m");
    if (!check_format(joined.fd, why) || !arena_map(&joined, 0, HEADER_BYTES, &base, why)) {
        board_close(&joined.board);
        close(joined.fd);
        return false;
    }
    joined.header = base;
    joined.id = joined.header->id;
    joined.holds = (struct holds *)(joined.header + 1);
    *arena = joined;
    return true;
}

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

void arena_leave(struct arena *arena)
{
    use_holds(arena, NULL, 0);
    munmap(arena->header, HEADER_BYTES);
    board_close(&arena->board);
    if (arena->lasting_mappings)
        arena_note_finalized(arena);
    else
        close(arena->fd);
    *arena = (struct arena){.fd = arena->lasting_mappings ? arena->fd : -1,
                            .board = arena->board,
                            .lasting_mappings = arena->lasting_mappings};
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
    if (!reach(arena, offset + bytes, size_limit(), why) ||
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
    if (!reach(arena, end_of(before) + bytes, limit, why))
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
    return carve(arena, bytes, size_limit(), offset, why);
}

bool arena_carve_spare(struct arena *arena, size_t bytes, uint64_t *offset, struct reason *why)
{
    return carve(arena, bytes, size_limit() / 2, offset, why);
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

bool arena_map(struct arena *arena, uint64_t offset, size_t bytes, void **base, struct reason *why)
{
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, arena->fd, (off_t)offset);
    if (mapped == MAP_FAILED)
        return refuse(why, "cannot map %zu bytes of shared memory: %m", bytes);
    *base = mapped;
    return true;
}

/* The kernel would meet such a request by killing processes, not by refusing. */
static bool check_machine_size(size_t bytes, struct reason *why)
{
    struct sysinfo machine;
    if (bytes <= COMMIT_STEP || sysinfo(&machine) != 0)
        return true;
    uint64_t total = ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit;
    return bytes <= total ||
           refuse(why, "%zu bytes of shared memory are more than this machine's %" PRIu64, bytes,
                  total);
}

static bool refuse_commit(const struct arena *arena, size_t bytes, struct reason *why)
{
    int error = errno;
    struct stat status = {0};
    fstat(arena->fd, &status);
    errno = error;
    return refuse(why, "the kernel refused %zu bytes of shared memory, with %lld in use: %m", bytes,
                  (long long)status.st_blocks * S_BLKSIZE);
}

bool arena_commit(struct arena *arena, uint64_t offset, size_t bytes, struct reason *why)
{
    if (!check_machine_size(bytes, why))
        return false;
    for (size_t done = 0; done < bytes;) {
        size_t step = bytes - done < COMMIT_STEP ? bytes - done : COMMIT_STEP;
        if (fallocate(arena->fd, 0, (off_t)(offset + done), (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return refuse_commit(arena, bytes, why);
    }
    return true;
}

bool arena_discard(struct arena *arena, uint64_t offset, size_t bytes)
{
    return fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)whole_pages(bytes)) == 0;
}
