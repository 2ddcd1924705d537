/* Point-to-point at its extremes. The first argument names the case. */
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../world.h"

/* All the blocks of the result are one piece of memory, but for the last, which is apart. */
static char *map_repeating(size_t blocks, size_t block_bytes)
{
    FILE *file = tmpfile();
    char *base = mmap(NULL, blocks * block_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(file && base != MAP_FAILED && ftruncate(fileno(file), (off_t)block_bytes) == 0);
    for (size_t i = 0; i + 1 < blocks; i++)
        CHECK(mmap(base + i * block_bytes, block_bytes, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, fileno(file), 0) != MAP_FAILED);
    fclose(file);
    return base;
}

static void past_two_gib(void)
{
    const size_t block = 16 * MIB, blocks = 129, bytes = blocks * block;
    char *memory = map_repeating(blocks, block), *last = memory + bytes - block;
    MPI_Status status;
    MPI_Count exact;
    int count;
    if (rank == 0) {
        random_fill(1, memory, block);
        random_fill(2, last, block);
        MPI_Send_c(memory, (MPI_Count)bytes, MPI_BYTE, 1, 0, WORLD);
        return;
    }
    MPI_Recv_c(memory, (MPI_Count)bytes, MPI_BYTE, 0, 0, WORLD, &status);
    CHECK(random_matches(1, memory, block) && random_matches(2, last, block));
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Get_count_c(&status, MPI_BYTE, &exact);
    CHECK_EQ(count, MPI_UNDEFINED);
    CHECK_EQ(exact, bytes);
}

/* Each send has to be buffered for the next to begin. */
static void send_before_receiving(int messages)
{
    for (int i = 0; i < messages; i++) {
        int tag = rank ? messages - 1 - i : i, value = rank ? -1 : tag;
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, 1, tag, WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, tag);
    }
}

/* Once with the messages waiting, and once with the receives. */
static void reverse_tags(void)
{
    enum { MESSAGES = 200000 };
    static int values[MESSAGES];
    static MPI_Request requests[MESSAGES];
    for (int receives_first = 0; receives_first < 2; receives_first++) {
        if (rank == !receives_first)
            await_signal(!rank);
        for (int i = 0; i < MESSAGES; i++) {
            int tag = rank ? MESSAGES - 1 - i : i;
            values[tag] = rank ? -1 : tag;
            if (rank == 0)
                MPI_Isend(&values[tag], 1, MPI_INT, 1, tag, WORLD, &requests[i]);
            else
                MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, WORLD, &requests[i]);
        }
        if (rank == receives_first)
            signal_to(!rank);
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        for (int tag = 0; tag < MESSAGES; tag++)
            CHECK_EQ(values[tag], tag);
    }
}

/* Rank 1 waits inside MPI for rank 2, while rank 0 sends as fast as it can. */
static void flood(int messages)
{
    enum { MOST_KIB = 256 * KIB };
    int message[KIB / sizeof(int)] = {0};
    if (rank == 2) {
        sleep(1);
        signal_to(1);
        return;
    }
    if (rank == 1)
        await_signal(2);
    for (int i = 0; i < messages; i++) {
        message[0] = rank ? -1 : i;
        if (rank == 0)
            MPI_Send(message, KIB, MPI_BYTE, 1, 0, WORLD);
        else
            MPI_Recv(message, KIB, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(message[0], i);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < MOST_KIB);
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Each tag is new, and both forms of probe look at them, so the matcher's table is at its largest.
 */
static void endure_flood(MPI_Comm comm, int senders, int messages, int bytes, size_t limit)
{
    static char message[MIB];
    size_t before = heap_in_use(), most = before;
    for (double last_growth = MPI_Wtime(); MPI_Wtime() - last_growth < 0.1;) {
        for (int probes = 0, found; probes < KIB; probes++)
            MPI_Iprobe(probes % 2 ? MPI_ANY_SOURCE : 0, SIGNAL_TAG, comm, &found,
                       MPI_STATUS_IGNORE);
        if (heap_in_use() > most) {
            most = heap_in_use();
            last_growth = MPI_Wtime();
        }
    }
    if (most - before > limit)
        FAIL("%zu bytes were buffered", most - before);
    for (int i = 0; i < senders * messages; i++)
        MPI_Recv(message, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
}

/* Rank 0 has a limit of 4 MiB. The other ranks, or else three children, try to send it far more. */
static void flood_past_limit(char **argv)
{
    enum { LIMIT = 4 * MIB, CHILDREN = 3 };
    static char message[MIB];
    int bytes = (int)strtol(argv[2], NULL, 10), messages = 2 * LIMIT / (bytes + 300);
    MPI_Comm comm = WORLD, parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        comm = parent;
    else if (size == 1)
        MPI_Comm_spawn(argv[0], argv + 1, CHILDREN, MPI_INFO_NULL, 0, WORLD, &comm,
                       MPI_ERRCODES_IGNORE);
    if (rank == 0 && parent == MPI_COMM_NULL)
        endure_flood(comm, size == 1 ? CHILDREN : size - 1, messages, bytes, LIMIT);
    else
        for (int i = 0; i < messages; i++)
            MPI_Send(message, bytes, MPI_BYTE, 0, i * (CHILDREN + 1) + rank, comm);
    if (comm != WORLD)
        MPI_Comm_disconnect(&comm);
}

/* Ranks 0 and 1 each rely on one message being buffered, so they stall if credit is not repaid. */
static void exchange_in_reverse(MPI_Comm comm, int other, bool first)
{
    enum { ROUNDS = 3000 };
    static char message[KIB];
    for (int turn = 0; turn < 2 * ROUNDS; turn++)
        for (int tag = 0; tag < 2; tag++)
            if (turn % 2 == first)
                MPI_Send(message, KIB, MPI_BYTE, other, tag, comm);
            else
                MPI_Recv(message, KIB, MPI_BYTE, other, !tag, comm, MPI_STATUS_IGNORE);
}

/* The child is started through `env`, which gives it a setting of its own. */
static void exchange_with_child(char **argv)
{
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    bool is_parent = comm == MPI_COMM_NULL;
    if (is_parent)
        MPI_Comm_spawn("env", (char *[]){argv[2], argv[0], argv[1], argv[2], NULL}, 1,
                       MPI_INFO_NULL, 0, WORLD, &comm, MPI_ERRCODES_IGNORE);
    exchange_in_reverse(comm, 0, is_parent);
    MPI_Comm_disconnect(&comm);
}

/* All have one envelope, and the newest is cancelled first. */
static void cancel_in_reverse(void)
{
    enum { MESSAGES = 200000 };
    static MPI_Request requests[MESSAGES];
    static MPI_Status statuses[MESSAGES];
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        (i % 2 ? MPI_Isend : MPI_Issend)(NULL, 0, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        for (int i = MESSAGES; i--;)
            MPI_Cancel(&requests[i]);
        MPI_Waitall(MESSAGES, requests, statuses);
        for (int i = 0, cancelled; i < MESSAGES; i++)
            CHECK(MPI_Test_cancelled(&statuses[i], &cancelled) == MPI_SUCCESS && cancelled);
    }
    MPI_Barrier(WORLD);
}

/* The sender makes no MPI call until the receiver, having all the data, creates `path`. */
static void absent_sender(const char *path)
{
    enum { BYTES = 8 * MIB };
    char *memory = rank ? new_blank(BYTES) : new_message(1, BYTES);
    MPI_Request request;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Isend(memory, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        while (access(path, F_OK) != 0)
            usleep(1000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(memory, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_message(1, memory, BYTES);
        close(creat(path, S_IRUSR));
    }
    free(memory);
}

int main(int argc, char **argv)
{
    world_start(MPI_THREAD_SINGLE);
    if (argc == 2 && strcmp(argv[1], "past-two-gib") == 0)
        past_two_gib();
    else if (argc == 2 && strcmp(argv[1], "reverse-tags") == 0)
        reverse_tags();
    else if (argc == 3 && strcmp(argv[1], "send-first") == 0)
        send_before_receiving((int)strtol(argv[2], NULL, 10));
    else if (argc == 3 && strcmp(argv[1], "flood") == 0)
        flood((int)strtol(argv[2], NULL, 10));
    else if (argc == 3 && strcmp(argv[1], "flood-past-limit") == 0)
        flood_past_limit(argv);
    else if (argc == 2 && strcmp(argv[1], "exchange") == 0)
        exchange_in_reverse(WORLD, !rank, rank);
    else if (argc == 3 && strcmp(argv[1], "exchange") == 0)
        exchange_with_child(argv);
    else if (argc == 2 && strcmp(argv[1], "cancel-in-reverse") == 0)
        cancel_in_reverse();
    else if (argc == 3 && strcmp(argv[1], "absent-sender") == 0)
        absent_sender(argv[2]);
    else
        FAIL("unknown case");
    return MPI_Finalize();
}
