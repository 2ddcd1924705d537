/* Which of the program's streams a call waits for, and calls while a graph is captured. The
 * argument names a case, for two ranks. */
#include <pthread.h>

#include "buffers.h"

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

enum { BYTES = 3 * MIB, SMALL = 64 };

static CUcontext primary;
static struct buffer tested;

/* Holds up a stream until it is set to 1. */
static volatile uint32_t *gate;

static void close_gate(CUstream held)
{
    *gate = 0;
    CU(cuStreamWaitValue32(held, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_GEQ));
}

static CUstream stream_new(unsigned flags)
{
    CUstream made;
    CU(cuStreamCreateWithPriority(&made, flags, 0));
    return made;
}

static CUcontext context_new(void)
{
    CUcontext made;
#if CUDA_VERSION >= 13000
    CU(cuCtxCreate(&made, NULL, 0, 0));
#else
    CU(cuCtxCreate(&made, 0, 0));
#endif
    return made;
}

static void fill_late(int value, CUstream where)
{
    delay(where);
    CU(cuMemsetD8Async((CUdeviceptr)tested.base, (unsigned char)value, BYTES, where));
}

/* Swaps the buffer's bytes with the peer's, whose are all `value` too. */
static void check_sent(int value, int bytes)
{
    static char got[BYTES];
    MPI_Sendrecv(tested.base, bytes, MPI_BYTE, !rank, 0, got, bytes, MPI_BYTE, !rank, 0, WORLD,
                 NO_STATUS);
    CHECK_EQ(got[0], value);
    CHECK_EQ(memcmp(got, got + 1, (size_t)bytes - 1), 0);
}

/* Between them these take every path, and make Kith allocate, map and load its kernels. */
static void use_every_path(struct buffer first, struct buffer second)
{
    MPI_Datatype spaced = every_other_int();
    for (int bytes = SMALL; bytes <= BYTES; bytes += BYTES - SMALL) {
        MPI_Sendrecv(first.base, bytes, MPI_BYTE, !rank, 0, second.base, bytes, MPI_BYTE, !rank, 0,
                     WORLD, NO_STATUS);
        MPI_Bcast(second.base, bytes / 8, spaced, 0, WORLD);
        MPI_Allreduce(first.base, second.base, bytes / 4, MPI_INT, MPI_BOR, WORLD);
    }
    MPI_Type_free(&spaced);
}

static void blocking_copies(void)
{
    static char host[BYTES];
    struct buffer other = buffer_new(DEVICE, BYTES), device = tested;
    struct buffer pinned = buffer_new(PINNED, BYTES);
    for (int i = 1; i <= 24; i++) {
        int bytes = i % 2 ? SMALL : BYTES;
        tested = i / 2 % 2 ? device : pinned;
        buffer_write(other, memset(host, i, BYTES), BYTES);
        delay(CU_STREAM_LEGACY);
        if (i % 3 == 0)
            CU(cuMemsetD8((CUdeviceptr)tested.base, (unsigned char)i, (size_t)bytes));
        else
            CU(cuMemcpy((CUdeviceptr)tested.base, (CUdeviceptr)(i % 3 == 1 ? host : other.base),
                        (size_t)bytes));
        check_sent(i, bytes);
    }
}

/* Where a program that was compiled with --default-stream per-thread has its copies. */
static void per_thread_stream(void)
{
    for (int i = 1; i <= 4; i++) {
        fill_late(i, CU_STREAM_PER_THREAD);
        check_sent(i, i % 2 ? SMALL : BYTES);
    }
}

static void *check_sent_in_thread(void *value)
{
    check_sent(*(int *)value, BYTES);
    return NULL;
}

/* It has no context, and makes the process's first call with GPU memory. */
static void other_thread(void)
{
    for (int kind = CHUNKED; kind >= DEVICE; kind--) {
        pthread_t thread;
        tested = buffer_new(kind, BYTES);
        fill_late(kind, CU_STREAM_LEGACY);
        CHECK_EQ(pthread_create(&thread, NULL, check_sent_in_thread, &kind), 0);
        pthread_join(thread, NULL);
    }
}

static void other_context(void)
{
    struct buffer managed = buffer_new(MANAGED, BYTES);
    CUcontext other = context_new();
    for (int i = 1; i <= 2; i++) {
        CU(cuCtxSetCurrent(primary));
        fill_late(i, CU_STREAM_LEGACY);
        CU(cuCtxSetCurrent(other));
        check_sent(i, BYTES);
    }
    tested = managed;
    for (int i = 3; i <= 4; i++) {
        fill_late(i, CU_STREAM_LEGACY);
        check_sent(i, BYTES);
    }
    /* The thread is left with a context that has been reset. */
    tested = buffer_new(DEVICE, BYTES);
    fill_late(5, CU_STREAM_LEGACY);
    CU(cuCtxSetCurrent(primary));
    CU(cuDevicePrimaryCtxReset(0));
    check_sent(5, SMALL);
}

static void held_streams(void)
{
    struct buffer second = buffer_new(DEVICE, BYTES);
    use_every_path(tested, second);
    use_every_path(tested, second);
    for (unsigned flags = CU_STREAM_DEFAULT; flags <= CU_STREAM_NON_BLOCKING; flags++) {
        CUstream held = stream_new(flags);
        fill_late((int)flags + 1, CU_STREAM_LEGACY);
        close_gate(held);
        check_sent((int)flags + 1, SMALL);
        use_every_path(tested, second);
        *gate = 1;
        CU(cuStreamSynchronize(held));
    }
}

/* The default stream waits for a message, and the call for the default stream. */
static void progress_while_waiting(void)
{
    const uint32_t one = 1;
    MPI_Request request;
    check_sent(0, SMALL);
    if (rank == 0) {
        close_gate(CU_STREAM_LEGACY);
        MPI_Irecv((void *)gate, 1, MPI_UINT32_T, 1, 1, WORLD, &request);
    }
    fill_late(1, CU_STREAM_LEGACY);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        usleep(20000);
        MPI_Issend(&one, 1, MPI_UINT32_T, 0, 1, WORLD, &request);
    }
    check_sent(1, SMALL);
    MPI_Wait(&request, NO_STATUS);
}

/* Neither a collective's later steps nor a window's owner stop for work that was queued since. */
static void later_work(void)
{
    struct buffer second = buffer_new(DEVICE, BYTES);
    MPI_Request request;
    for (int round = 0; round < 3; round++) {
        MPI_Iscan(tested.base, second.base, BYTES / 4, MPI_INT, MPI_SUM, WORLD, &request);
        if (round == 2)
            close_gate(CU_STREAM_LEGACY);
        MPI_Wait(&request, NO_STATUS);
    }
    CU(cuMemsetD8((CUdeviceptr)tested.base, 1, BYTES));
    MPI_Win win;
    char got[SMALL] = {0};
    MPI_Win_create(tested.base, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < SMALL; i++)
        MPI_Get(&got[i], 1, MPI_BYTE, !rank, i, 1, MPI_BYTE, win);
    for (int i = 0; i < 10; i++)
        MPI_Barrier(WORLD);
    *gate = 1;
    MPI_Win_unlock_all(win);
    CHECK(!memchr(got, 0, SMALL));
    MPI_Win_free(&win);
}

/* For KITH_GPU_SYNC=0. */
static void unordered(void)
{
    check_sent(0, SMALL);
    close_gate(CU_STREAM_LEGACY);
    CU(cuMemsetD8((CUdeviceptr)tested.base, 1, BYTES));
    check_sent(0, SMALL);
    *gate = 1;
}

static struct buffer result;

static void *call_during_capture(void *value)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    check_sent(*(int *)value, SMALL);
    use_every_path(tested, result);
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    return NULL;
}

/* In every mode, of every kind of stream, by the calling thread or by another. The first covers all
 * that Kith does on first use, and the last what it does in MPI_Finalize. */
static void capture(void)
{
    CUstream streams[] = {stream_new(CU_STREAM_DEFAULT), stream_new(CU_STREAM_NON_BLOCKING),
                          CU_STREAM_PER_THREAD};
    static char wanted[BYTES];
    CUgraph graph;
    result = buffer_new(DEVICE, BYTES);
    for (int i = 1; i <= 18; i++) {
        CUstream captured = streams[(i - 1) % 3];
        pthread_t thread;
        fill_late(i, CU_STREAM_LEGACY);
        CU(cuStreamBeginCapture(captured, (CUstreamCaptureMode)((i - 1) / 3 % 3)));
        if (i <= 9)
            CHECK_EQ(pthread_create(&thread, NULL, call_during_capture, &i) ||
                         pthread_join(thread, NULL),
                     0);
        else
            call_during_capture(&i);
        CU(cuStreamEndCapture(captured, &graph));
        CHECK(buffer_equals(result, memset(wanted, i, BYTES), BYTES));
    }
    CU(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    MPI_Finalize();
    CU(cuStreamEndCapture(streams[0], &graph));
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct situation cases[] = {
        SITUATION(blocking_copies), SITUATION(per_thread_stream),
        SITUATION(other_thread),    SITUATION(other_context),
        SITUATION(held_streams),    SITUATION(progress_while_waiting),
        SITUATION(later_work),      SITUATION(unordered),
        SITUATION(capture),         {0}};
    CHECK_EQ(argc, 2);
    start_mpi();
    use_gpu(0);
    CU(cuCtxGetCurrent(&primary));
    gate = (uint32_t *)(void *)buffer_new(PINNED, sizeof *gate).base;
    tested = buffer_new(DEVICE, BYTES);
    CU(cuMemsetD8((CUdeviceptr)tested.base, 0, BYTES) || cuStreamSynchronize(CU_STREAM_LEGACY));
    situation_run(cases, argv[1]);
    return MPI_Finalize();
}
