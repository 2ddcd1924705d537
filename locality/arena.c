#include "locality/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include "locality/arena_file.h"
#include "locality/proof.h"

#define ARENA_MAGIC UINT32_C(0x6874694b) /* "Kith" */
#define ARENA_VERSION UINT32_C(2)
#define GROWTH (UINT64_C(1) << 28)
/* A signal makes fallocate undo its work, so under a profiler's timer a long one would never end.
 */
#define COMMIT_STEP ((size_t)1 << 20)

uint64_t arena_size_limit(void)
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
bool arena_reach(struct arena *arena, uint64_t end, uint64_t limit, struct reason *why)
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

static bool format(int fd, struct reason *why)
{
    struct arena_header header = {.magic = ARENA_MAGIC, .version = ARENA_VERSION};
    struct holds holds = {.capacity = capacity_of(HEADER_BYTES - sizeof header), .used = 1};
    struct hold first = {.bytes = whole_pages(HEADER_BYTES)};
    proof_random(&header.id, sizeof header.id);
    header.id |= 1;
    if (!check_size(first.bytes, arena_size_limit(), why) || !grow(fd, first.bytes, why))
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

void arena_leave(struct arena *arena)
{
    arena_unmap_holds(arena);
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
