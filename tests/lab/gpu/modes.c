/* Every way of sending and receiving, between two ranks' device buffers. */
#include <pthread.h>

#include "buffers.h"

#define WORLD MPI_COMM_WORLD

enum { MOST = 400 * KIB, AT_ONCE = 100, THREADS = 3, PARTITIONS = 4 };

static int peer;
static uint64_t seed = 100;
static struct buffer out, in;

static void prepare(int bytes)
{
    seed += 2;
    buffer_fill(out, seed + (uint64_t)rank, (size_t)bytes);
}

static void expect(struct buffer buffer, int from, int bytes)
{
    CHECK(buffer_matches(buffer, seed + (uint64_t)from, (size_t)bytes));
}

static void test_blocking(int bytes)
{
    int (*const sends[])(const void *, int, MPI_Datatype, int, int,
                         MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Bsend};
    for (int mode = 0; mode < 3; mode++) {
        prepare(bytes);
        if (rank == 0) {
            sends[mode](out.base, bytes, MPI_BYTE, peer, 0, WORLD);
            continue;
        }
        MPI_Recv(in.base, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
        expect(in, peer, bytes);
    }
}

static void test_sendrecv(int bytes, int other)
{
    prepare(bytes);
    MPI_Sendrecv(out.base, bytes, MPI_BYTE, other, 0, in.base, bytes, MPI_BYTE, other, 0, WORLD,
                 MPI_STATUS_IGNORE);
    expect(in, other, bytes);
    MPI_Sendrecv_replace(out.base, bytes, MPI_BYTE, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
    expect(out, other, bytes);
}

static void test_persistent(int bytes)
{
    MPI_Request requests[2];
    MPI_Send_init(out.base, bytes, MPI_BYTE, peer, 0, WORLD, &requests[0]);
    MPI_Recv_init(in.base, bytes, MPI_BYTE, peer, 0, WORLD, &requests[1]);
    for (int round = 0; round < 3; round++) {
        prepare(bytes);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        expect(in, peer, bytes);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void test_partitioned(int bytes)
{
    MPI_Request request;
    prepare(bytes);
    if (rank == 0)
        MPI_Psend_init(out.base, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, peer, 0, WORLD,
                       MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in.base, 2, bytes / 2, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int partition = PARTITIONS - 1; rank == 0 && partition >= 0; partition--)
        MPI_Pready(partition, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    if (rank == 1)
        expect(in, peer, bytes);
}

static void test_claimed_and_truncated(int bytes)
{
    MPI_Request request;
    MPI_Message message;
    prepare(bytes);
    buffer_fill(in, 1, (size_t)bytes);
    MPI_Isend(out.base, bytes, MPI_BYTE, peer, 0, WORLD, &request);
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    CHECK_ERROR_CLASS(MPI_Mrecv(in.base, bytes / 2, MPI_BYTE, &message, MPI_STATUS_IGNORE),
                      MPI_ERR_TRUNCATE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    char *wanted = random_bytes(1, (size_t)bytes);
    random_fill(seed + (uint64_t)peer, wanted, (size_t)bytes / 2);
    CHECK(buffer_equals(in, wanted, (size_t)bytes));
    free(wanted);
}

static void test_cancelled(int bytes)
{
    MPI_Request requests[2];
    MPI_Isend(out.base, bytes, MPI_BYTE, peer, 7, WORLD, &requests[0]);
    MPI_Irecv(in.base, bytes, MPI_BYTE, peer, 8, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Status status;
        int cancelled;
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    MPI_Barrier(WORLD);
}

/* Pooled memory has no handle, so each message holds a piece of the sender's pool. */
static void test_many_at_once(void)
{
    enum { EACH = 9000 };
    struct buffer many = buffer_new(POOLED, AT_ONCE * EACH);
    MPI_Request requests[AT_ONCE];
    buffer_fill(many, (uint64_t)rank, many.bytes);
    for (int i = 0; i < AT_ONCE; i++) {
        int last = AT_ONCE - 1 - i;
        if (rank == 0)
            MPI_Isend(many.base + i * EACH, EACH, MPI_BYTE, peer, i, WORLD, &requests[i]);
        else
            MPI_Irecv(many.base + last * EACH, EACH, MPI_BYTE, peer, last, WORLD, &requests[i]);
    }
    MPI_Waitall(AT_ONCE, requests, MPI_STATUSES_IGNORE);
    CHECK(buffer_matches(many, 0, many.bytes));
    buffer_free(many);
}

/* A thread need not have a context in order to pass device memory. */
static void *exchange_in_thread(void *argument)
{
    const struct buffer *pair = argument;
    int bytes = (int)pair->bytes;
    for (int round = 0; round < 10; round++)
        MPI_Sendrecv(pair[0].base, bytes, MPI_BYTE, peer, bytes, pair[1].base, bytes, MPI_BYTE,
                     peer, bytes, WORLD, MPI_STATUS_IGNORE);
    CUcontext context;
    CU(cuCtxGetCurrent(&context));
    CHECK(!context);
    return NULL;
}

static void test_threads(void)
{
    pthread_t threads[THREADS];
    struct buffer pairs[THREADS][2];
    for (int i = 0; i < THREADS; i++) {
        size_t bytes = (size_t)500 << 4 * i;
        pairs[i][0] = buffer_new(DEVICE, bytes);
        pairs[i][1] = buffer_new(POOLED, bytes);
        buffer_fill(pairs[i][0], 2 * i + rank, bytes);
        CHECK_EQ(pthread_create(&threads[i], NULL, exchange_in_thread, pairs[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CHECK(buffer_matches(pairs[i][1], 2 * i + peer, pairs[i][1].bytes));
    }
}

int main(void)
{
    start_mpi();
    use_gpu(0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    peer = !rank;
    out = buffer_new(DEVICE, MOST);
    in = buffer_new(DEVICE, MOST);
    struct buffer attached = buffer_new(DEVICE, 4 * MOST);
    CHECK_EQ(MPI_Buffer_attach(attached.base, 4 * MOST), MPI_SUCCESS);
    for (int bytes = 16; bytes <= MOST; bytes *= 160) {
        test_blocking(bytes);
        test_sendrecv(bytes, peer);
        test_sendrecv(bytes, rank);
        test_persistent(bytes);
        test_partitioned(bytes);
        test_claimed_and_truncated(bytes);
        test_cancelled(bytes);
    }
    test_many_at_once();
    test_threads();
    return MPI_Finalize();
}
