/* Memory from MPI_Alloc_mem keeps its contents through other blocks' frees, through windows that
 * are made while it is in use, and through forks.
 * ranks: 3
 * layouts: shm tcp
 */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "child.h"
#include "window.h"

static const MPI_Aint sizes[] = {1, 3000, 128 * KIB, 128 * KIB + 1, 5 * MIB};

static char *new_block(uint64_t seed, MPI_Aint bytes)
{
    char *block;
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
    random_fill(seed, block, bytes);
    return block;
}

static void blocks_are_apart_in_any_order(void)
{
    enum { SLOTS = 200, TURNS = 3000 };
    static struct {
        char *base;
        MPI_Aint bytes;
    } slots[SLOTS];
    uint64_t state = rank;
    for (int turn = 0; turn < TURNS + SLOTS; turn++) {
        int i = turn < TURNS ? (int)(random_next(&state) % SLOTS) : turn - TURNS;
        CHECK(random_matches(i, slots[i].base, slots[i].bytes));
        MPI_Free_mem(slots[i].base);
        if (slots[i].base)
            CHECK_ERROR_CLASS(MPI_Free_mem(slots[i].base), MPI_ERR_BASE);
        if (turn >= TURNS)
            continue;
        uint64_t most = UINT64_C(1) << random_next(&state) % 20;
        slots[i].bytes = (MPI_Aint)(random_next(&state) % most);
        slots[i].base = new_block(i, slots[i].bytes);
        CHECK_EQ((uintptr_t)slots[i].base % 64, 0);
        CHECK_ERROR_CLASS(MPI_Free_mem(slots[i].base + 1), MPI_ERR_BASE);
    }
}

/* The memory holds the data of seed 1 before, and of seed 2 afterwards. */
static void check_fork(char *memory, MPI_Aint bytes, bool is_block)
{
    int ends[2];
    char none;
    CHECK_EQ(pipe(ends), 0);
    pid_t child = child_start();
    if (child == 0) {
        CHECK_EQ(read(ends[0], &none, 1), 1);
        CHECK(random_matches(1, memory, bytes));
        random_fill(3, memory, bytes);
        if (is_block)
            MPI_Free_mem(memory);
        _exit(0);
    }
    random_fill(2, memory, bytes);
    CHECK_EQ(write(ends[1], "", 1), 1);
    children_succeed();
    CHECK(random_matches(2, memory, bytes));
    close(ends[0]);
    close(ends[1]);
}

static bool is_neighbour(int other)
{
    MPI_Comm node;
    MPI_Group all, near;
    int there;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_group(node, &near);
    MPI_Group_translate_ranks(all, 1, &other, near, &there);
    MPI_Group_free(&all);
    MPI_Group_free(&near);
    MPI_Comm_free(&node);
    return there != MPI_UNDEFINED;
}

/* Collective. The right-hand rank's part holds the data of `seed`, and a neighbour has its address.
 */
static void check_right(MPI_Win win, uint64_t seed, MPI_Aint bytes)
{
    char *got = new_blank(bytes), *theirs;
    MPI_Aint mapped;
    int unit;
    MPI_Win_fence(0, win);
    MPI_Get(got, (int)bytes, MPI_BYTE, right, 0, (int)bytes, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    check_message(seed, got, bytes);
    free(got);
    MPI_Win_shared_query(win, right, &mapped, &unit, &theirs);
    CHECK(!is_neighbour(right) || mapped == bytes);
    CHECK(random_matches(seed, theirs, mapped));
    if (child_start() == 0) {
        random_fill(seed + 1, theirs, mapped);
        _exit(0);
    }
    children_succeed();
    CHECK(random_matches(seed, theirs, mapped));
    MPI_Barrier(WORLD);
}

static void forks_leave_blocks_apart(void)
{
    for (int i = 0; i < LENGTH_OF(sizes); i++) {
        char *block = new_block(1, sizes[i]);
        MPI_Win win;
        check_fork(block, sizes[i], true);
        MPI_Win_create(block, sizes[i], 1, MPI_INFO_NULL, WORLD, &win);
        check_right(win, 2, sizes[i]);
        random_fill(1, block, sizes[i]);
        check_fork(block, sizes[i], true);
        check_right(win, 2, sizes[i]);
        MPI_Win_free(&win);
        random_fill(1, block, sizes[i]);
        check_fork(block, sizes[i], true);
        MPI_Free_mem(block);
    }
}

static void forks_leave_allocated_windows_apart(void)
{
    for (int i = 0; i < LENGTH_OF(sizes); i++) {
        char *part;
        MPI_Win win;
        MPI_Win_allocate(sizes[i], 1, MPI_INFO_NULL, WORLD, &part, &win);
        CHECK(!part[0] && !part[sizes[i] - 1]);
        random_fill(1, part, sizes[i]);
        check_fork(part, sizes[i], false);
        check_right(win, 2, sizes[i]);
        MPI_Win_free(&win);
    }
}

enum { COUNTED_PAGES = 512, PAGE_LONGS = 4 * KIB / sizeof(long) };

struct counting {
    volatile long *values;
    atomic_bool began, enough;
    long rounds;
};

/* ThreadSanitizer cannot know what orders these stores with the copying of their pages. */
__attribute__((no_sanitize("thread"))) static void *count_in_each_page(void *argument)
{
    struct counting *counting = argument;
    for (; !counting->enough; counting->rounds++) {
        for (long page = 0; page < COUNTED_PAGES; page++)
            CHECK_EQ(counting->values[page * PAGE_LONGS]++, counting->rounds);
        counting->began = true;
    }
    return NULL;
}

static void a_thread_stores_while_the_window_is_made(void)
{
    enum { BYTES = COUNTED_PAGES * PAGE_LONGS * sizeof(long), TRIES = 6 };
    for (int try = 0; try < TRIES; try++) {
        struct counting counting = {0};
        pthread_t thread;
        MPI_Win win;
        MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &counting.values);
        memset((void *)counting.values, 0, BYTES);
        CHECK_EQ(pthread_create(&thread, NULL, count_in_each_page, &counting), 0);
        while (!counting.began)
            usleep(100);
        MPI_Win_create((void *)counting.values, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
        counting.enough = true;
        pthread_join(thread, NULL);
        for (long page = 0; page < COUNTED_PAGES; page++)
            CHECK_EQ(counting.values[page * PAGE_LONGS], counting.rounds);
        MPI_Win_free(&win);
        MPI_Free_mem((void *)counting.values);
    }
}

static void messages_are_under_way_while_the_window_is_made(void)
{
    enum { BYTES = 2 * MIB };
    char *block = new_block(rank, 2 * (MPI_Aint)BYTES);
    MPI_Request requests[2];
    MPI_Win win;
    int done;
    MPI_Irecv(block + BYTES, BYTES, MPI_BYTE, left, 0, WORLD, &requests[0]);
    MPI_Isend(block, BYTES, MPI_BYTE, right, 0, WORLD, &requests[1]);
    MPI_Barrier(WORLD);
    MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Win_create(block, 2 * (MPI_Aint)BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(random_matches(left, block + BYTES, BYTES));
    MPI_Win_free(&win);
    MPI_Free_mem(block);
}

static sigjmp_buf after_fault;

static void leave_fault(int signal)
{
    siglongjmp(after_fault, signal);
}

static void the_program_gets_its_own_faults(void)
{
    volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_fault}, &before);
    for (volatile int round = 0; round < 2; round++) {
        struct window window = window_open(CREATED_ON_ALLOC_MEM, MIB);
        window_close(&window);
        if (sigsetjmp(after_fault, true))
            continue;
        if (round)
            raise(SIGSEGV);
        else
            *forbidden = 1;
        FAIL("the handler did not run");
    }
    sigaction(SIGSEGV, &before, NULL);
}

int main(void)
{
    world_start(MPI_THREAD_FUNNELED);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RUN(blocks_are_apart_in_any_order);
    RUN(forks_leave_blocks_apart);
    RUN(forks_leave_allocated_windows_apart);
    RUN(a_thread_stores_while_the_window_is_made);
    RUN(messages_are_under_way_while_the_window_is_made);
    RUN(the_program_gets_its_own_faults);
    char *lasting = new_block(1, 100);
    MPI_Finalize();
    check_fork(lasting, 100, false);
}
