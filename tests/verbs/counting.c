/* Counts, in the stand-in, what decides the speed of a real adapter. The arguments name scenes. */
#include <fcntl.h>

#include "talk.h"

enum { HEAD = 24, OFFER_AT_MOST = 128, WINDOW = 128, MOST_ROUNDS = 5000 };

static void small_sends(void)
{
    enum { SENDS = 1024 };
    struct counts before = counts();
    for (uint64_t i = 0; i < SENDS; i++) {
        uint64_t echo = 0;
        MPI_Sendrecv(&i, 1, MPI_UINT64_T, 1 - rank, 0, &echo, 1, MPI_UINT64_T, 1 - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(echo, i);
    }
    CHECK_EQ(SINCE(before, sends), SENDS);
    CHECK_EQ(SINCE(before, inline_sends), SENDS);
    CHECK_EQ(SINCE(before, send_bytes), SENDS * (HEAD + sizeof(uint64_t)));
    CHECK(SINCE(before, empty_sends) <= SENDS / (WINDOW / 2) + 1);
    CHECK(SINCE(before, signalled) <= SENDS / 30);
    CHECK_EQ(SINCE(before, reads) + SINCE(before, writes) + SINCE(before, registrations), 0);
    CHECK_EQ(counts().queue_pairs, 1);
    CHECK_EQ(counts().shared_queues, 1);
}

static void check_not_copied(char *buffer, size_t bytes, long registrations)
{
    struct counts before = counts();
    pass(buffer, bytes);
    CHECK(SINCE(before, send_bytes) <= OFFER_AT_MOST);
    CHECK_EQ(SINCE(before, read_bytes), rank == 1 ? bytes : 0);
    CHECK_EQ(SINCE(before, reads), rank == 1);
    CHECK_EQ(SINCE(before, registrations), registrations);
}

static void check_copied(char *buffer, size_t bytes)
{
    struct counts before = counts();
    pass(buffer, bytes);
    CHECK_EQ(SINCE(before, reads), 0);
    CHECK(rank == 1 || SINCE(before, send_bytes) > (long)bytes);
}

/* Where a page fault casts doubt on a registration, the first passes may have some. */
static void check_settling(char *buffer, size_t bytes)
{
    for (int round = 0, settled = 0; !settled; round++) {
        struct counts before = counts();
        pass(buffer, bytes);
        settled = SINCE(before, registrations) == 0 && SINCE(before, reads) == (rank == 1);
        MPI_Allreduce(MPI_IN_PLACE, &settled, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
        CHECK(round < MOST_ROUNDS);
    }
}

static void settling(void)
{
    check_settling(map(NULL, 64 * KIB), 64 * KIB);
    check_settling(map(NULL, MIB), MIB);
}

/* NumPy's advice splits the mapping of a large array. */
static void split_mapping(void)
{
    char *buffer = map(NULL, MIB);
    CHECK_EQ(madvise(buffer + 12 * KIB, MIB / 2, MADV_DONTDUMP), 0);
    check_not_copied(buffer, MIB, 1);
    check_not_copied(buffer, MIB, 0);
}

static void library_memory(void)
{
    for (int round = 0; round < 2; round++) {
        char *buffer;
        MPI_Alloc_mem(MIB, MPI_INFO_NULL, &buffer);
        check_not_copied(buffer, MIB, 1);
        check_settling(buffer, MIB);
        MPI_Free_mem(buffer);
    }
}

static void rendezvous(void)
{
    char *buffer = map(NULL, MIB);
    check_not_copied(buffer + 1, MIB - 2, 1);
    check_not_copied(buffer + 1, MIB - 2, 0);
    check_not_copied(buffer + 100 * KIB + 3, 64 * KIB, 0);
}

/* Its pages could be cut away by another process, with no news. */
static void shared_memory(void)
{
    char *buffer = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check_copied(rank == 0 ? buffer : map(NULL, MIB), MIB);
    check_copied(rank == 1 ? buffer : map(NULL, MIB), MIB);
}

static void read_only_memory(void)
{
    char *buffer = map(NULL, MIB);
    random_fill((uint64_t)rank, buffer, MIB);
    if (rank == 0) {
        CHECK_EQ(mprotect(buffer, MIB, PROT_READ), 0);
        MPI_Send(buffer, MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer, MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(random_matches(0, buffer, MIB));
}

static void without_userfaultfd(void)
{
    seccomp_refuse(SYS_userfaultfd, EPERM);
    check_copied(map(NULL, MIB), MIB);
}

/* With room to register 768 KiB. */
static void little_room(void)
{
    for (int i = 0; i < 5; i++)
        check_not_copied(map(NULL, MIB / 2), MIB / 2, 1);
    check_copied(map(NULL, MIB), MIB);
}

/* With one end limited to 9000 bytes, it takes more requests than a send queue holds. */
static void splitting(void)
{
    struct counts before = counts();
    pass(map(NULL, 200 * 9000 + 1), 200 * 9000 + 1);
    CHECK_EQ(SINCE(before, reads), rank == 1 ? 201 : 0);
}

/* The first adapter is three times as fast as the second, which works a little after it. */
static void striping(void)
{
    char *buffer = map(NULL, MIB);
    int striped = 0;
    for (int round = 0; !striped; round++) {
        struct counts before = counts();
        pass(buffer, MIB);
        striped = SINCE(before, reads) == 2;
        if (striped) {
            CHECK_EQ(SINCE(before, device_bytes[1]), MIB / 4);
            CHECK_EQ(SINCE(before, read_bytes), MIB);
        }
        MPI_Bcast(&striped, 1, MPI_INT, 1, MPI_COMM_WORLD);
        CHECK(round < MOST_ROUNDS);
    }
}

static void one_sided(void)
{
    enum { BYTES = 256 * KIB };
    char *memory, *local = map(NULL, BYTES), *back = map(NULL, BYTES);
    MPI_Win win;
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    struct counts before = counts();
    random_fill(7, local, BYTES);
    MPI_Put(local, 8, MPI_BYTE, 1 - rank, 0, 8, MPI_BYTE, win);
    CHECK_EQ(SINCE(before, writes), 1);
    MPI_Win_flush(1 - rank, win);
    CHECK_EQ(SINCE(before, reads), 1);
    MPI_Put(local, BYTES, MPI_BYTE, 1 - rank, 0, BYTES, MPI_BYTE, win);
    MPI_Win_flush(1 - rank, win);
    MPI_Get(back, BYTES, MPI_BYTE, 1 - rank, 0, BYTES, MPI_BYTE, win);
    MPI_Win_flush(1 - rank, win);
    CHECK(random_matches(7, back, BYTES));
    CHECK_EQ(SINCE(before, writes), 2);
    CHECK_EQ(SINCE(before, reads), 3);
    CHECK_EQ(SINCE(before, sends), 0);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void sleeping(void)
{
    int woken = 0;
    for (int round = 0; !woken; round++) {
        if (rank == 0)
            usleep(50000); /* longer than KITH_AWAKE_TIME */
        MPI_Bcast(&round, 1, MPI_INT, 0, MPI_COMM_WORLD);
        woken = counts().events > 0;
        MPI_Bcast(&woken, 1, MPI_INT, 1, MPI_COMM_WORLD);
        CHECK(round < MOST_ROUNDS);
    }
}

/* Ranks that are outside MPI signal with files in the working folder. */
static void raise_flag(int number)
{
    char name[32];
    snprintf(name, sizeof name, "flag%d", number);
    CHECK_EQ(close(creat(name, 0600)), 0);
}

static void await_flag(int number)
{
    char name[32];
    snprintf(name, sizeof name, "flag%d", number);
    while (access(name, F_OK))
        usleep(1000);
}

enum { FLOOD = 400 };

static void flood_from_here(void)
{
    static int numbers[FLOOD];
    MPI_Request requests[FLOOD];
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    await_flag(0);
    struct counts before = counts();
    for (int i = 0, done; i < FLOOD; i++) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &requests[i]);
        MPI_Iprobe(0, 3, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    }
    CHECK(SINCE(before, sends) <= WINDOW);
    raise_flag(rank);
    MPI_Waitall(FLOOD, requests, MPI_STATUSES_IGNORE);
}

/* Everyone sends to rank 0 while it is away. Prints how often its buffers ran out. */
static void flood(void)
{
    if (rank > 0) {
        flood_from_here();
    } else {
        for (int from = 1; from < size; from++)
            MPI_Recv(NULL, 0, MPI_BYTE, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise_flag(0);
        for (int from = 1; from < size; from++)
            await_flag(from);
        for (int i = 0, number; i < FLOOD * (size - 1); i++) {
            MPI_Recv(&number, 1, MPI_INT, 1 + i / FLOOD, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(number, i % FLOOD);
        }
        CHECK(counts().largest_poll > 1);
    }
    long refusals = counts().refusals;
    MPI_Allreduce(MPI_IN_PLACE, &refusals, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld\n", refusals);
}

/* Only ranks 0 and 1 have talked. */
static void on_demand(void)
{
    CHECK_EQ(stand_in_symbol("stand_in_counts") ? counts().queue_pairs : -1, rank < 2 ? 1 : -1);
}

/* Every pair calls from both ends before either has heard of the other. */
static void all_at_once(void)
{
    MPI_Request *requests = calloc((size_t)size, sizeof *requests);
    for (int to = 0; to < size; to++)
        MPI_Isend(&rank, 1, MPI_INT, to, 1, MPI_COMM_WORLD, &requests[to]);
    for (int from = 0, heard; from < size; from++) {
        MPI_Recv(&heard, 1, MPI_INT, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(heard, from);
    }
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    free(requests);
    CHECK_EQ(counts().queue_pairs, size - 1);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"small_sends", small_sends},
        {"without_guard_pages", without_guard_pages},
        {"rendezvous", rendezvous},
        {"settling", settling},
        {"split_mapping", split_mapping},
        {"library_memory", library_memory},
        {"shared_memory", shared_memory},
        {"read_only_memory", read_only_memory},
        {"without_userfaultfd", without_userfaultfd},
        {"little_room", little_room},
        {"splitting", splitting},
        {"striping", striping},
        {"one_sided", one_sided},
        {"sleeping", sleeping},
        {"flood", flood},
        {"on_demand", on_demand},
        {"all_at_once", all_at_once},
        {0},
    };
    start(MPI_THREAD_SINGLE);
    for (int i = 1; i < argc; i++)
        play(scenes, argv[i]);
    MPI_Finalize();
    CHECK(!stand_in_symbol("stand_in_counts") || counts().objects == 0);
    return 0;
}
