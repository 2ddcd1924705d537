/* Sharing an arena between processes, what it costs, and each way in which memory is refused. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "child.h"
#include "emulation.h"
#include "locality/arena.h"
#include "seccomp.h"

enum { MIB = 1 << 20, MEMBERS = 8, RANGES = 200 };

static struct reason why;

static struct arena fresh_arena(void)
{
    int fd;
    struct arena arena;
    CHECK(arena_create(&fd, &why));
    CHECK(arena_join(fd, &arena, &why));
    CHECK(arena.id != 0);
    return arena;
}

static void *use(struct arena *arena, uint64_t offset, size_t bytes)
{
    void *base;
    CHECK(arena_commit(arena, offset, bytes, &why));
    CHECK(arena_map(arena, offset, bytes, &base, &why));
    return base;
}

static long bytes_in_use(const struct arena *arena)
{
    struct stat status;
    CHECK_EQ(fstat(arena->fd, &status), 0);
    return status.st_blocks * S_BLKSIZE;
}

static void test_members_race(void)
{
    struct arena first = fresh_arena();
    uint64_t total;
    CHECK(arena_carve(&first, sizeof(atomic_int), &total, &why));
    for (int member = 0; member < MEMBERS; member++) {
        if (child_start() != 0)
            continue;
        struct arena arena;
        CHECK(arena_join(dup(first.fd), &arena, &why));
        CHECK_EQ(arena.id, first.id);
        atomic_int *counter = use(&arena, total, sizeof *counter);
        for (int i = 0; i < RANGES; i++) {
            uint64_t offset;
            CHECK(arena_carve(&arena, sizeof(atomic_int), &offset, &why));
            atomic_int *owners = use(&arena, offset, sizeof *owners);
            CHECK_EQ(atomic_fetch_add(owners, 1), 0);
            atomic_fetch_add(counter, 1);
        }
        _exit(0);
    }
    children_succeed();
    CHECK_EQ(*(atomic_int *)use(&first, total, sizeof(atomic_int)), MEMBERS * RANGES);
    CHECK(fresh_arena().id != first.id);
    arena_leave(&first);
}

static void test_only_committed_pages_cost(void)
{
    struct arena arena = fresh_arena();
    long empty = bytes_in_use(&arena);
    uint64_t offset;
    CHECK(arena_carve(&arena, 1024L * MIB, &offset, &why));
    CHECK_EQ(bytes_in_use(&arena), empty);
    char *memory = use(&arena, offset, 3 * MIB);
    CHECK_EQ(bytes_in_use(&arena), empty + 3 * MIB);
    memory[MIB] = 7;
    CHECK(arena_commit(&arena, offset, 3 * MIB, &why));
    CHECK_EQ(memory[MIB], 7);
    arena_release(&arena, offset);
    CHECK_EQ(bytes_in_use(&arena), empty);
    CHECK(ftruncate(arena.fd, 0) != 0);
}

static void test_offsets_are_reused(void)
{
    enum { SLOTS = 500, TURNS = 5000, MOST_PAGES = 8 };
    struct arena arena = fresh_arena();
    static struct {
        uint64_t offset;
        size_t bytes;
    } slots[SLOTS];
    uint64_t state = 1, page = (uint64_t)getpagesize();
    for (int turn = 0; turn < TURNS; turn++) {
        int i = random_between(&state, 0, SLOTS - 1), found;
        if (slots[i].offset) {
            CHECK_EQ(pread(arena.fd, &found, sizeof found, (off_t)slots[i].offset), sizeof found);
            CHECK_EQ(found, i + 1);
            arena_release(&arena, slots[i].offset);
        }
        slots[i].bytes = page * (size_t)random_between(&state, 1, MOST_PAGES);
        CHECK(arena_carve(&arena, slots[i].bytes, &slots[i].offset, &why));
        CHECK(slots[i].offset < page * SLOTS * MOST_PAGES);
        char *memory = use(&arena, slots[i].offset, slots[i].bytes);
        for (size_t at = 0; at < slots[i].bytes; at += page) {
            CHECK_EQ(*(int *)(memory + at), 0);
            *(int *)(memory + at) = i + 1;
        }
        munmap(memory, slots[i].bytes);
    }
}

static struct arena join_as(const struct arena *arena, uint64_t job)
{
    struct arena joined;
    CHECK(arena_join(dup(arena->fd), &joined, &why) && arena_enter(&joined, job, 0, &why));
    return joined;
}

static void test_holds_lapse_with_their_job(void)
{
    const uint64_t parent = UINT64_C(1) << 60, child = UINT64_C(1) << 61;
    struct arena arena = fresh_arena();
    CHECK(arena_enter(&arena, parent, 0, &why));
    long empty = bytes_in_use(&arena);
    int pipes[2];
    uint64_t offsets[2];
    CHECK_EQ(pipe(pipes), 0);
    pid_t pid = child_start();
    if (pid == 0) {
        struct arena own = join_as(&arena, child);
        for (int i = 0; i < 2; i++) {
            CHECK(arena_carve(&own, MIB, &offsets[i], &why));
            use(&own, offsets[i], MIB);
        }
        arena_note_finalized(&own);
        CHECK_EQ(write(pipes[1], offsets, sizeof offsets), sizeof offsets);
        pause();
    }
    CHECK_EQ(read(pipes[0], offsets, sizeof offsets), sizeof offsets);
    CHECK_EQ(arena_presence_of(&arena, child, 0), ARENA_FINALIZED);
    CHECK_EQ(arena_hold(&arena, offsets[0], parent, parent, &why), ARENA_RANGE_GONE);
    CHECK_EQ(arena_hold(&arena, offsets[0], child, parent, &why), ARENA_HELD);
    arena_sweep(&arena);
    CHECK_EQ(bytes_in_use(&arena), empty + 2 * MIB);

    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    CHECK_EQ(arena_presence_of(&arena, child, 0), ARENA_ENDED);
    arena_sweep(&arena);
    CHECK_EQ(bytes_in_use(&arena), empty + MIB);
    CHECK_EQ(arena_hold(&arena, offsets[1], child, parent, &why), ARENA_RANGE_GONE);
    arena_release(&arena, offsets[0]);
    CHECK_EQ(bytes_in_use(&arena), empty);
}

/* They spend nearly all their time with the lock. */
static void test_members_are_killed_at_any_point(void)
{
    struct arena arena = fresh_arena();
    uint64_t state = 2, offset;
    for (uint64_t job = 1; job <= 30; job++) {
        pid_t pid = child_start();
        if (pid == 0) {
            struct arena own = join_as(&arena, job << 40);
            for (int i = 0; arena_carve(&own, MIB, &offset, &why); i++)
                if (i % 2)
                    arena_release(&own, offset);
            FAIL("%s", why.text);
        }
        usleep((useconds_t)random_between(&state, 200, 3000));
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        arena_sweep(&arena);
        CHECK(arena_carve(&arena, 1, &offset, &why));
        CHECK(offset < 2 * MIB);
        arena_release(&arena, offset);
    }
}

static void test_foreign_descriptors(void)
{
    struct arena arena = fresh_arena(), joined;
    CHECK(!arena_join(memfd_create("other", 0), &joined, &why));
    CHECK_CONTAINS(why.text, "not Kith's");
    const uint32_t version = 99;
    CHECK_EQ(pwrite(arena.fd, &version, sizeof version, sizeof(uint32_t)), sizeof version);
    CHECK(!arena_join(arena.fd, &joined, &why));
    CHECK_CONTAINS(why.text, "format 99");
}

static void test_absurd_sizes(void)
{
    struct arena arena = fresh_arena();
    uint64_t offset;
    CHECK(!arena_carve(&arena, SIZE_MAX, &offset, &why));
    CHECK(arena_carve(&arena, 1L << 45, &offset, &why));
    CHECK(!arena_commit(&arena, offset, 1L << 45, &why));
    CHECK_CONTAINS(why.text, "35184372088832 bytes");
}

static void test_file_size_limit(void)
{
    struct arena arena = fresh_arena();
    uint64_t offset;
    int fd;
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}), 0);
    CHECK(!arena_carve(&arena, MIB, &offset, &why));
    CHECK_CONTAINS(why.text, "limit on file size is 1048576");
    CHECK(arena_carve(&arena, MIB / 2, &offset, &why));
    use(&arena, offset, MIB / 2);
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}), 0);
    CHECK(!arena_create(&fd, &why));
}

static void test_kernel_refuses(void)
{
    struct arena arena = fresh_arena();
    uint64_t offset;
    seccomp_refuse(SYS_fallocate, ENOMEM);
    CHECK(arena_carve(&arena, MIB, &offset, &why));
    CHECK(!arena_commit(&arena, offset, MIB, &why));
    CHECK_CONTAINS(why.text, "refused 1048576 bytes");
    CHECK_CONTAINS(why.text, strerror(ENOMEM));
}

int main(void)
{
    test_members_race();
    test_only_committed_pages_cost();
    test_offsets_are_reused();
    test_holds_lapse_with_their_job();
    test_members_are_killed_at_any_point();
    test_foreign_descriptors();
    test_absurd_sizes();
    if (child_start() == 0) {
        test_file_size_limit();
        _exit(0);
    }
    children_succeed();
    if (!under_qemu_user())
        test_kernel_refuses();
}
