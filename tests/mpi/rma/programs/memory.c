/* What blocks, windows and spawned processes cost in mappings, pages and offsets of the arena. */
#include <linux/io_uring.h>
#include <mpi.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../../../scale/usage.h"
#include "../window.h"
#include "child.h"

enum { CANNOT_RUN = 77 };

static char *program;

static char *new_block(MPI_Aint bytes)
{
    char *block;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    return block;
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

/* Of all processes that share the arena. */
static long shared_kib(void)
{
    for (int fd = 0; fd < 1024; fd++) {
        char path[32], target[64] = "";
        struct stat status;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "kith-arena") &&
            fstat(fd, &status) == 0)
            return status.st_blocks / 2;
    }
    FAIL("there is no arena");
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static long faults_of_a_fork(void)
{
    long before = page_faults();
    if (child_start() == 0)
        _exit(0);
    children_succeed();
    return page_faults() - before;
}

static bool right_is_mapped(MPI_Win win)
{
    MPI_Aint bytes;
    int unit;
    void *base;
    MPI_Win_shared_query(win, right, &bytes, &unit, &base);
    return bytes > 0;
}

/* Collective. */
static void check_put(MPI_Win win, const char *own)
{
    char mark = (char)(rank + 1);
    MPI_Win_fence(0, win);
    MPI_Put(&mark, 1, MPI_CHAR, right, 0, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(*own, left + 1);
}

static void many_blocks(void)
{
    enum { BLOCKS = 200000 };
    static char *blocks[BLOCKS];
    int before = count_mappings();
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = new_block(i % 100 ? 2 * KIB : 64 * KIB);
        if (i % 8 == 0)
            *blocks[i] = 1;
    }
    CHECK(count_mappings() < before + 200);
    for (int i = 0; i < BLOCKS; i++)
        MPI_Free_mem(blocks[i * 7919L % BLOCKS]);
    CHECK(usage_field(getpid(), "status", "VmRSS:") < 48L * KIB);
}

static void many_windows(void)
{
    enum { WINDOWS = 3000 };
    static MPI_Win wins[WINDOWS];
    static char *parts[WINDOWS];
    int before = count_mappings();
    for (int i = 0; i < WINDOWS; i++) {
        if (i % 2)
            MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &parts[i], &wins[i]);
        else
            MPI_Win_create(parts[i] = new_block(8), 8, 1, MPI_INFO_NULL, WORLD, &wins[i]);
        CHECK(right_is_mapped(wins[i]));
    }
    CHECK(count_mappings() < before + 50);
    for (int i = 0; i < WINDOWS; i++) {
        int chosen = i * 7 % WINDOWS;
        check_put(wins[chosen], parts[chosen]);
        MPI_Win_free(&wins[chosen]);
    }
}

static void untouched(void)
{
    const MPI_Aint bytes = 1024L * MIB;
    long faults = page_faults();
    char *block = new_block(bytes);
    MPI_Win win;
    block[bytes / 2] = 7;
    MPI_Win_create(block, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    CHECK(right_is_mapped(win));
    check_put(win, block);
    CHECK_EQ(block[bytes / 2], 7);
    faults_of_a_fork();
    CHECK(page_faults() - faults < 2000);
    CHECK(shared_kib() < 8L * KIB);
    MPI_Win_free(&win);
    MPI_Free_mem(block);
}

static void cheap_fork(void)
{
    enum { BYTES = 16 * MIB };
    char *table;
    MPI_Win win;
    memset(new_block(BYTES), 1, BYTES);
    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, WORLD, &table, &win);
    memset(table, 1, BYTES);
    CHECK(faults_of_a_fork() < 200);
    MPI_Win_free(&win);

    char *last = NULL;
    for (int i = 0; i < BYTES / KIB; i++)
        *(last = new_block(4L * KIB)) = 1;
    CHECK(faults_of_a_fork() < BYTES / KIB / 4);
    MPI_Win_create(last, 1, 1, MPI_INFO_NULL, WORLD, &win);
    CHECK(right_is_mapped(win));
    check_put(win, last);
    MPI_Win_free(&win);
}

/* The next two run under a limit on file size of 32 MiB. */
static void offsets_are_reused(void)
{
    for (int round = 0; round < 30; round++) {
        MPI_Aint bytes = round * 150L * KIB + 1;
        char *part, *block = new_block(bytes);
        MPI_Win allocated, created;
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &part, &allocated);
        CHECK_EQ(*part, 0);
        MPI_Win_create(block, bytes, 1, MPI_INFO_NULL, WORLD, &created);
        CHECK(right_is_mapped(created));
        check_put(allocated, part);
        check_put(created, block);
        MPI_Win_free(&allocated);
        MPI_Win_free(&created);
        MPI_Free_mem(block);
    }
}

static void blocks_outgrow_the_arena(void)
{
    char *blocks[] = {NULL, new_block(64L * MIB)}, *part;
    MPI_Win win;
    for (int i = 0; i < 1000; i++)
        *(blocks[0] = new_block(64L * KIB)) = 1;
    for (int i = 0; i < LENGTH_OF(blocks); i++) {
        MPI_Win_create(blocks[i], 1, 1, MPI_INFO_NULL, WORLD, &win);
        check_put(win, blocks[i]);
        MPI_Win_free(&win);
    }
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, WORLD, &part, &win);
    check_put(win, part);
    MPI_Win_free(&win);
}

/* The kernel would go on using the old pages. */
static void pinned(void)
{
    char *block = new_block(MIB);
    MPI_Win win;
    int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
                            &(struct iovec){block, MIB}, 1) != 0)
        MPI_Abort(WORLD, CANNOT_RUN);
    MPI_Win_create(block, MIB, 1, MPI_INFO_NULL, WORLD, &win);
    CHECK(!right_is_mapped(win));
    check_put(win, block);
    MPI_Win_free(&win);
}

enum { TASK_BYTES = 256 * KIB, ANSWERS = 10, ANSWER_BYTES = 8 * KIB };

static MPI_Comm spawn(char *role)
{
    MPI_Comm child;
    MPI_Comm_spawn(program, (char *[]){role, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
                   MPI_ERRCODES_IGNORE);
    return child;
}

/* It frees nothing. */
static void worker(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    for (int i = 0; i < 16; i++)
        memset(new_block(64L * KIB), 1, 64L * KIB);
    char *task = new_block(TASK_BYTES);
    MPI_Recv(task, TASK_BYTES, MPI_BYTE, 0, 0, parent, MPI_STATUS_IGNORE);
    for (int i = 0; i < 200; i++)
        MPI_Recv(task, 512, MPI_BYTE, 0, 1, parent, MPI_STATUS_IGNORE);
    MPI_Send(task, TASK_BYTES, MPI_BYTE, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
}

static void employ_workers(int count)
{
    for (int turn = 0; turn < count; turn++) {
        char *task = new_message(turn, TASK_BYTES);
        MPI_Comm child = spawn("worker");
        MPI_Send(task, TASK_BYTES, MPI_BYTE, 0, 0, child);
        for (int i = 0; i < 200; i++)
            MPI_Send(task, 512, MPI_BYTE, 0, 1, child);
        MPI_Recv(task, TASK_BYTES, MPI_BYTE, 0, 0, child, MPI_STATUS_IGNORE);
        check_message(turn, task, TASK_BYTES);
        free(task);
        MPI_Comm_disconnect(&child);
    }
}

static void workers_leave_nothing(void)
{
    employ_workers(40);
    for (int done, naps = 0; shared_kib() > KIB; naps++) {
        CHECK(naps < 2000);
        usleep(10000);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &done, MPI_STATUS_IGNORE);
    }
}

/* It leads a window, answers, and ends without waiting for its parent. */
static void leaver(void)
{
    MPI_Comm parent, both;
    MPI_Win win;
    char *part;
    int pid = getpid();
    MPI_Comm_get_parent(&parent);
    MPI_Intercomm_merge(parent, 0, &both);
    MPI_Win_allocate(100, 1, MPI_INFO_NULL, both, &part, &win);
    MPI_Ssend(&pid, 1, MPI_INT, 0, 1, parent);
    for (int i = 0; i < ANSWERS; i++)
        MPI_Send(new_message(i, ANSWER_BYTES), ANSWER_BYTES, MPI_BYTE, 0, 0, parent);
}

static void what_is_in_use_outlasts_its_maker(void)
{
    MPI_Comm child = spawn("leaver"), both;
    MPI_Win win;
    char *part, *answer = new_blank(ANSWER_BYTES);
    int pid;
    MPI_Intercomm_merge(child, 1, &both);
    MPI_Win_allocate(100, 1, MPI_INFO_NULL, both, &part, &win);
    random_fill(1, part, 100);
    MPI_Recv(&pid, 1, MPI_INT, 0, 1, child, MPI_STATUS_IGNORE);
    while (kill(pid, 0) == 0)
        usleep(1000);
    usleep(50000); /* for mpiexec to take back what it can */
    employ_workers(3);
    for (int i = 0; i < ANSWERS; i++) {
        MPI_Recv(answer, ANSWER_BYTES, MPI_BYTE, 0, 0, child, MPI_STATUS_IGNORE);
        check_message(i, answer, ANSWER_BYTES);
    }
    /* By now the link to it leads nowhere, and its home is another's. */
    for (int round = 0; round < 2; round++) {
        employ_workers(3);
        MPI_Send(&pid, 1, MPI_INT, 0, 0, child);
    }
    CHECK(random_matches(1, part, 100));
}

#define CASE(function)      \
    {                       \
#function, function \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(many_blocks),
                 CASE(many_windows),
                 CASE(untouched),
                 CASE(cheap_fork),
                 CASE(offsets_are_reused),
                 CASE(blocks_outgrow_the_arena),
                 CASE(pinned),
                 CASE(worker),
                 CASE(workers_leave_nothing),
                 CASE(leaver),
                 CASE(what_is_in_use_outlasts_its_maker)};
    CHECK_EQ(argc, 2);
    program = argv[0];
    world_start(MPI_THREAD_SINGLE);
    int chosen = 0;
    while (strcmp(cases[chosen].name, argv[1]) != 0)
        CHECK(++chosen < LENGTH_OF(cases));
    cases[chosen].run();
    MPI_Finalize();
}
