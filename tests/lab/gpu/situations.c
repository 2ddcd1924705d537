/* What programs do that breaks GPU libraries. The first argument names one, for two ranks. */
#include <fcntl.h>
#include <unistd.h>

#include "buffers.h"

#define WORLD MPI_COMM_WORLD

enum { BYTES = 3 * MIB, PAUSE_US = 1000 };

static const char *folder;

/* From rank 0 to rank 1, and checked. */
static void pass(struct buffer buffer, size_t bytes, uint64_t seed)
{
    if (rank == 0) {
        buffer_fill(buffer, seed, bytes);
        MPI_Send(buffer.base, (int)bytes, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(buffer.base, (int)bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(buffer_matches(buffer, seed, bytes));
    }
}

static void sum_and_check(struct twin twin, int count)
{
    twin_fill(twin, count + rank, (size_t)count * sizeof(int));
    for (int tested = 0; tested < 2; tested++)
        MPI_Allreduce(MPI_IN_PLACE, twin_side(twin, tested), count, MPI_INT, MPI_SUM, WORLD);
    CHECK(twin_agrees(twin, (size_t)count * sizeof(int)));
}

static void work_with_cpu_rank(void)
{
    if (rank == 0)
        use_gpu(0);
    struct twin twin = twin_new(rank == 0 ? DEVICE : HOST, BYTES);
    for (size_t bytes = 12; bytes <= BYTES; bytes *= 64) {
        pass(twin.tested, bytes, bytes);
        sum_and_check(twin, (int)(bytes / sizeof(int)));
        MPI_Bcast(twin.tested.base, (int)bytes, MPI_BYTE, 1, WORLD);
    }
}

static void cpu_rank(void)
{
    work_with_cpu_rank();
    CUcontext context;
    if (rank == 1)
        CHECK_EQ(cuCtxGetCurrent(&context), CUDA_ERROR_NOT_INITIALIZED);
}

/* As one that has counted the GPUs. */
static void cpu_rank_that_initialised(void)
{
    CU(cuInit(0));
    work_with_cpu_rank();
    int active;
    CU(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active));
    CHECK_EQ(active, rank == 0);
}

static void address_reused(void)
{
    use_gpu(0);
    char *previous = NULL;
    int reuses = 0;
    for (uint64_t round = 0; round < 12; round++) {
        struct twin twin = twin_new(DEVICE, BYTES - round % 3 * KIB);
        reuses += twin.tested.base == previous;
        previous = twin.tested.base;
        pass(twin.tested, MIB, round);
        sum_and_check(twin, MIB / sizeof(int));
        twin_free(twin);
    }
    CHECK(reuses > 0);
}

static size_t memory_left(void)
{
    size_t left, total;
    MPI_Barrier(WORLD);
    CU(cuMemGetInfo(&left, &total));
    MPI_Barrier(WORLD);
    return left;
}

/* The test sets the cache and the pool to 32 MiB each. No two of the sender's buffers have the same
 * address, so the receiver cannot tell that they were freed. */
static void memory_bounded(void)
{
    enum { EACH = 6 * MIB, BUFFERS = 60, MOST_HELD = 100 * MIB };
    use_gpu(0);
    struct buffer buffers[BUFFERS], kept = buffer_new(DEVICE, EACH);
    pass(kept, MIB, 0);
    size_t before = memory_left();
    for (int i = 0; rank == 0 && i < BUFFERS; i++)
        buffers[i] = buffer_new(DEVICE, EACH);
    for (int i = 0; i < BUFFERS; i++)
        pass(rank == 0 ? buffers[i] : kept, MIB / 2 + (size_t)i * 64 * KIB, (uint64_t)i);
    for (int i = 0; rank == 0 && i < BUFFERS; i++)
        buffer_free(buffers[i]);
    CHECK(memory_left() + MOST_HELD > before);
}

static void context_reset(void)
{
    for (uint64_t round = 0; round < 2; round++) {
        use_gpu(0);
        struct twin twin = twin_new(DEVICE, BYTES);
        struct buffer managed = buffer_new(MANAGED, BYTES);
        pass(twin.tested, 100, round);
        pass(twin.tested, BYTES, round);
        pass(managed, BYTES, round);
        sum_and_check(twin, BYTES / sizeof(int));
        MPI_Barrier(WORLD);
        CU(cuDevicePrimaryCtxReset(0));
    }
}

/* The sender makes no MPI call until the receiver has the data, and says so by a file. */
static void pass_while_away(enum kind kind, int count, MPI_Datatype type)
{
    static int round;
    char *path;
    CHECK(asprintf(&path, "%s/received-%d", folder, round++) > 0);
    struct twin twin = twin_new(rank == 0 ? kind : DEVICE, BYTES);
    twin_fill(twin, 2 * round + rank, BYTES);
    MPI_Request request;
    if (rank == 0) {
        MPI_Send(twin.host, count, type, 1, 0, WORLD);
        MPI_Isend(twin.tested.base, count, type, 1, 0, WORLD, &request);
        while (access(path, F_OK) != 0)
            usleep(PAUSE_US);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(twin.host, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(twin.tested.base, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(twin_agrees(twin, BYTES));
        CHECK_EQ(close(creat(path, 0600)), 0);
    }
    twin_free(twin);
    free(path);
}

static void sender_away(void)
{
    use_gpu(0);
    for (int kind = DEVICE; kind < KINDS; kind++) {
        pass_while_away(kind, 8, MPI_BYTE);
        pass_while_away(kind, 64 * KIB, MPI_BYTE);
        pass_while_away(kind, BYTES, MPI_BYTE);
        pass_while_away(kind, BYTES / 8, every_other_int());
    }
}

/* It is full before Kith has asked for anything. */
static void memory_full(void)
{
    use_gpu(0);
    struct twin twin = twin_new(DEVICE, BYTES);
    struct buffer pooled = buffer_new(POOLED, BYTES);
    buffer_fill(pooled, 0, BYTES);
    MPI_Barrier(WORLD);
    CUdeviceptr ballast;
    for (size_t bytes = (size_t)1 << 36; rank == 0 && bytes >= MIB;)
        bytes /= cuMemAlloc(&ballast, bytes) == CUDA_SUCCESS ? 1 : 2;
    MPI_Barrier(WORLD);
    pass(twin.tested, 100, 1);
    pass(twin.tested, BYTES, 2);
    pass(pooled, BYTES, 3);
    sum_and_check(twin, BYTES / sizeof(int));
    MPI_Datatype spaced = every_other_int();
    for (int tested = 0; tested < 2; tested++) {
        MPI_Scan(MPI_IN_PLACE, twin_side(twin, tested), MIB / 8, MPI_INT, MPI_SUM, WORLD);
        MPI_Bcast(twin_side(twin, tested), 5000, spaced, 0, WORLD);
    }
    CHECK(twin_agrees(twin, BYTES));
}

/* Each rank has a buffer on both. */
static void two_gpus(void)
{
    use_gpu(0);
    struct twin first = twin_new(DEVICE, BYTES);
    use_gpu(1);
    struct twin second = twin_new(DEVICE, BYTES);
    MPI_Datatype spaced = every_other_int();
    twin_fill(first, (uint64_t)rank, BYTES);
    twin_fill(second, 2, BYTES);
    for (int tested = 0; tested < 2; tested++) {
        char *a = twin_side(first, tested), *b = twin_side(second, tested);
        MPI_Allreduce(a, b, MIB / 2, MPI_INT, MPI_SUM, WORLD);
        MPI_Allgather(b, 100000, spaced, a, 100000, spaced, WORLD);
        MPI_Reduce_local(a, b, MIB / 2, MPI_INT, MPI_BXOR);
    }
    CHECK(twin_agrees(first, BYTES) && twin_agrees(second, BYTES));
}

/* Many small sums on the host come first, and go on between those on the GPU. */
static void late_sums(void)
{
    use_gpu(0);
    struct twin twin = twin_new(DEVICE, KIB);
    for (int round = 0; round < 10; round++)
        MPI_Allreduce(MPI_IN_PLACE, twin.host, 1, MPI_INT, MPI_SUM, WORLD);
    for (int round = 0; round < 300; round++)
        sum_and_check(twin, 2);
}

static void input_closed(void)
{
    use_gpu(0);
    struct twin twin = twin_new(DEVICE, BYTES);
    struct buffer pooled = buffer_new(POOLED, BYTES);
    buffer_fill(pooled, 0, BYTES);
    close(STDIN_FILENO);
    pass(twin.tested, 100, 1);
    pass(pooled, BYTES, 2);
    sum_and_check(twin, BYTES / sizeof(int));
    CHECK_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
}

/* A window may move such memory to other pages, which the GPU would not know of. */
static void window_on_registered_memory(void)
{
    use_gpu(0);
    struct buffer device = buffer_new(DEVICE, BYTES);
    char *host;
    MPI_Win win;
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &host);
    memset(host, 0, BYTES);
    CU(cuMemHostRegister(host, BYTES, 0));
    MPI_Win_create(host, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    for (uint64_t seed = 0; seed < 2; seed++) {
        buffer_fill(device, seed, BYTES);
        copy(DEVICE, host, device.base, BYTES);
        CHECK(buffer_matches((struct buffer){HOST, host, BYTES}, seed, BYTES));
        if (win != MPI_WIN_NULL)
            MPI_Win_free(&win);
    }
    CU(cuMemHostUnregister(host));
    MPI_Free_mem(host);
}

int main(int argc, char **argv)
{
    static const struct situation situations[] = {SITUATION(cpu_rank),
                                                  SITUATION(cpu_rank_that_initialised),
                                                  SITUATION(address_reused),
                                                  SITUATION(memory_bounded),
                                                  SITUATION(context_reset),
                                                  SITUATION(sender_away),
                                                  SITUATION(memory_full),
                                                  SITUATION(two_gpus),
                                                  SITUATION(late_sums),
                                                  SITUATION(input_closed),
                                                  SITUATION(window_on_registered_memory),
                                                  {0}};
    CHECK_EQ(argc, 3);
    folder = argv[2];
    start_mpi();
    situation_run(situations, argv[1]);
    return MPI_Finalize();
}
