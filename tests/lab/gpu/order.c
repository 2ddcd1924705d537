/* Every kind of call follows the work in the default stream. Each runs first on host memory, to
 * learn what is right, and then with its input, its output or both on the GPU. Late work there
 * writes the input, and reads and then writes the output. For two ranks; the argument is a file to
 * use. */
#include "buffers.h"

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

enum { MOST_BYTES = 512 * KIB, OLD = 0x11, FILLER = 0x22 };

/* The buffers of the call hold `count` ints for each rank. */
static struct buffer in, out;
static int count, peer;
static size_t bytes;
static struct buffer source, seen;
static MPI_File file;

/* The program's last work on a buffer before it hands that over. */
static void produce(void)
{
    if (in.kind == HOST) {
        copy(source.kind, in.base, source.base, bytes);
        return;
    }
    delay(CU_STREAM_LEGACY);
    CU(cuMemcpy((CUdeviceptr)in.base, (CUdeviceptr)source.base, bytes));
}

static void consume(void)
{
    if (out.kind == HOST) {
        memset(out.base, FILLER, bytes);
        return;
    }
    delay(CU_STREAM_LEGACY);
    CU(cuMemcpy((CUdeviceptr)seen.base, (CUdeviceptr)out.base, bytes));
    CU(cuMemsetD8Async((CUdeviceptr)out.base, FILLER, bytes, CU_STREAM_LEGACY));
}

static void work(void)
{
    produce();
    consume();
}

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void send_blocking(blocking_send *send, int partner)
{
    MPI_Request request;
    consume();
    MPI_Irecv(out.base, count, MPI_INT, partner, 0, WORLD, &request);
    produce();
    send(in.base, count, MPI_INT, partner, 0, WORLD);
    MPI_Wait(&request, NO_STATUS);
}

static void send_nonblocking(request_send *send)
{
    MPI_Request request;
    produce();
    send(in.base, count, MPI_INT, peer, 0, WORLD, &request);
    consume();
    MPI_Recv(out.base, count, MPI_INT, peer, 0, WORLD, NO_STATUS);
    MPI_Wait(&request, NO_STATUS);
}

static void finish_persistent(MPI_Request *request)
{
    MPI_Wait(request, NO_STATUS);
    MPI_Request_free(request);
}

static void send_persistent(request_send *prepare)
{
    MPI_Request send, receive;
    prepare(in.base, count, MPI_INT, peer, 0, WORLD, &send);
    MPI_Recv_init(out.base, count, MPI_INT, peer, 0, WORLD, &receive);
    consume();
    MPI_Start(&receive);
    produce();
    MPI_Startall(1, &send);
    finish_persistent(&send);
    finish_persistent(&receive);
}

static void partitioned(void)
{
    MPI_Request send, receive;
    MPI_Psend_init(in.base, 2, count / 2, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(out.base, 2, count / 2, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &receive);
    MPI_Start(&send);
    consume();
    MPI_Start(&receive);
    produce();
    MPI_Pready(0, send);
    MPI_Pready(1, send);
    finish_persistent(&send);
    finish_persistent(&receive);
}

static void matched(void)
{
    MPI_Request request;
    MPI_Message message;
    produce();
    MPI_Isend(in.base, count, MPI_INT, peer, 0, WORLD, &request);
    MPI_Mprobe(peer, 0, WORLD, &message, NO_STATUS);
    consume();
    MPI_Mrecv(out.base, count, MPI_INT, &message, NO_STATUS);
    MPI_Wait(&request, NO_STATUS);
}

static void point_to_point(int form)
{
    static blocking_send *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend};
    static request_send *const nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    static request_send *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    if (form < 3)
        send_blocking(blocking[form], peer);
    else if (form < 6)
        send_nonblocking(nonblocking[form % 3]);
    else if (form < 9)
        send_persistent(persistent[form % 3]);
    else if (form == 9)
        send_blocking(MPI_Send, rank);
    else if (form == 10)
        partitioned();
    else
        matched();
}

static void exchange(int form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    work();
    if (form == 0)
        MPI_Sendrecv(in.base, count, MPI_INT, peer, 0, out.base, count, MPI_INT, peer, 0, WORLD,
                     NO_STATUS);
    else if (form == 1)
        MPI_Isendrecv(in.base, count, MPI_INT, rank, 0, out.base, count, MPI_INT, rank, 0, WORLD,
                      &request);
    else
        MPI_Sendrecv_replace(out.base, count, MPI_INT, peer, 0, peer, 0, WORLD, NO_STATUS);
    MPI_Wait(&request, NO_STATUS);
}

static void movement(int form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    /* The first block is empty, and from MPI_BOTTOM only the datatypes say where a buffer is. */
    const int received[] = {0, count}, ones[] = {1, 1}, zeros[] = {0, 0};
    MPI_Datatype types[2][2];
    for (int i = 0; i < 4; i++) {
        MPI_Aint address = (MPI_Aint)((i < 2 ? in : out).base + i % 2 * bytes / 2);
        MPI_Type_create_hindexed(1, &count, &address, MPI_INT, &types[i / 2][i % 2]);
        MPI_Type_commit(&types[i / 2][i % 2]);
    }
    work();
    if (form == 0)
        MPI_Bcast(rank ? out.base : in.base, count, MPI_INT, 0, WORLD);
    else if (form == 1)
        MPI_Iallgather(in.base, count, MPI_INT, out.base, count, MPI_INT, WORLD, &request);
    else if (form == 2)
        MPI_Gatherv(in.base, received[rank], MPI_INT, out.base, received, zeros, MPI_INT, 0, WORLD);
    else
        MPI_Alltoallw(MPI_BOTTOM, ones, zeros, types[0], MPI_BOTTOM, ones, zeros, types[1], WORLD);
    MPI_Wait(&request, NO_STATUS);
    for (int i = 0; i < 4; i++)
        MPI_Type_free(&types[i / 2][i % 2]);
}

static void persistent_collective(int form)
{
    MPI_Request request;
    if (form == 0)
        MPI_Allreduce_init(in.base, out.base, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &request);
    else
        MPI_Alltoall_init(in.base, count, MPI_INT, out.base, count, MPI_INT, WORLD, MPI_INFO_NULL,
                          &request);
    work();
    MPI_Start(&request);
    finish_persistent(&request);
}

static void exclusive_or(void *first, void *second, int *length, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *length; i++)
        ((int *)second)[i] ^= ((int *)first)[i];
}

static void reduction(int form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Op own;
    MPI_Op_create(exclusive_or, true, &own);
    work();
    if (form == 0)
        MPI_Allreduce(in.base, out.base, count, MPI_INT, MPI_SUM, WORLD);
    else if (form == 1)
        MPI_Allreduce(MPI_IN_PLACE, out.base, count, MPI_INT, MPI_SUM, WORLD);
    else if (form == 2)
        MPI_Ireduce(in.base, out.base, count, MPI_INT, own, 1, WORLD, &request);
    else if (form == 3)
        MPI_Reduce_scatter_block(in.base, out.base, count, MPI_INT, MPI_SUM, WORLD);
    else if (form == 4)
        MPI_Scan(in.base, out.base, count, MPI_INT, MPI_SUM, WORLD);
    else
        MPI_Reduce_local(in.base, out.base, count, MPI_INT, MPI_SUM);
    MPI_Wait(&request, NO_STATUS);
    MPI_Op_free(&own);
}

static void packing(int form)
{
    int position = 0;
    MPI_Aint place = 0;
    work();
    if (form == 0)
        MPI_Pack(in.base, count, MPI_INT, out.base, (int)bytes, &position, WORLD);
    else if (form == 1)
        MPI_Unpack(in.base, (int)bytes, &position, out.base, count, MPI_INT, WORLD);
    else if (form == 2)
        MPI_Pack_external("external32", in.base, count, MPI_INT, out.base, (MPI_Aint)bytes, &place);
    else
        MPI_Unpack_external("external32", in.base, (MPI_Aint)bytes, &place, out.base, count,
                            MPI_INT);
}

static void files(int form)
{
    MPI_Offset offset = rank * (MPI_Offset)bytes;
    produce();
    CHECK_EQ((form ? MPI_File_write_at_all : MPI_File_write_at)(file, offset, in.base, count,
                                                                MPI_INT, NO_STATUS),
             MPI_SUCCESS);
    consume();
    CHECK_EQ((form ? MPI_File_read_at_all : MPI_File_read_at)(file, offset, out.base, count,
                                                              MPI_INT, NO_STATUS),
             MPI_SUCCESS);
}

enum access { PUT, GET, ACCUMULATE, FETCH, SWAP, COMPARE, ACCESSES };

static void access_window(enum access access, int target, MPI_Aint place, MPI_Win win)
{
    static int old;
    static const int filled = FILLER * 0x01010101;
    if (access == PUT)
        MPI_Put(in.base, count, MPI_INT, target, place, count, MPI_INT, win);
    else if (access == GET)
        MPI_Get(out.base, count, MPI_INT, target, place, count, MPI_INT, win);
    else if (access == ACCUMULATE)
        MPI_Accumulate(in.base, count, MPI_INT, target, place, count, MPI_INT, MPI_SUM, win);
    else if (access == FETCH)
        MPI_Fetch_and_op(NULL, out.base, MPI_INT, target, place, MPI_NO_OP, win);
    else if (access == SWAP)
        MPI_Compare_and_swap(in.base, &filled, &old, MPI_INT, target, place, win);
    else
        MPI_Compare_and_swap(&count, in.base + sizeof(int), &old, MPI_INT, target, place, win);
}

/* Under a lock, only a barrier tells the origin that the target has queued its work. */
static void one_sided(int form)
{
    enum access access = form % ACCESSES;
    enum { FENCE, LOCK, DYNAMIC, SELF } manner = form / ACCESSES;
    char *exposed = access == GET || access == FETCH ? in.base : out.base;
    int target = manner == SELF ? rank : peer;
    MPI_Aint places[2] = {0, 0};
    MPI_Win win;
    if (manner == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
        MPI_Win_attach(win, exposed, (MPI_Aint)bytes);
        MPI_Allgather(&exposed, 1, MPI_AINT, places, 1, MPI_AINT, WORLD);
    } else {
        MPI_Win_create(exposed, (MPI_Aint)bytes, 1, MPI_INFO_NULL, WORLD, &win);
    }
    work();
    if (manner == FENCE) {
        MPI_Win_fence(0, win);
        access_window(access, target, 0, win);
        MPI_Win_fence(0, win);
    } else {
        MPI_Barrier(WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
        access_window(access, target, places[target], win);
        MPI_Win_unlock(target, win);
    }
    MPI_Win_free(&win);
}

static const struct family {
    const char *name;
    void (*call)(int form);
    int forms;
} families[] = {{"point to point", point_to_point, 12},
                {"exchange", exchange, 3},
                {"movement", movement, 4},
                {"persistent collective", persistent_collective, 2},
                {"reduction", reduction, 6},
                {"packing", packing, 4},
                {"files", files, 2},
                {"one-sided", one_sided, 4 * ACCESSES}};

static void run(const struct family *family, int form, struct buffer input, struct buffer output)
{
    static char old[MOST_BYTES];
    memset(old, OLD, bytes);
    buffer_write(in = input, old, bytes);
    buffer_write(out = output, old, bytes);
    family->call(form);
    CU(cuStreamSynchronize(CU_STREAM_LEGACY));
    if (out.kind != HOST && !buffer_equals(seen, old, bytes))
        FAIL("%s %d, %d ints: the output was written while earlier work read it", family->name,
             form, count);
}

/* Each side has one buffer on the host and one on the GPU. */
static void test(const struct family *family, int form, const struct buffer inputs[2],
                 const struct buffer outputs[2])
{
    static char wanted[MOST_BYTES];
    run(family, form, inputs[0], outputs[0]);
    memcpy(wanted, out.base, bytes);
    for (int on_gpu = 1; on_gpu < 4; on_gpu++) {
        run(family, form, inputs[on_gpu % 2], outputs[on_gpu / 2]);
        if (!buffer_equals(out, wanted, bytes))
            FAIL("%s %d, %d ints from kind %d to kind %d: wrong result", family->name, form, count,
                 in.kind, out.kind);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        enum kind kind;
        size_t bytes;
    } rounds[] = {{DEVICE, 16}, {DEVICE, MOST_BYTES}, {MANAGED, 32 * KIB}, {POOLED, 32 * KIB}};
    CHECK_EQ(argc, 2);
    start_mpi();
    use_gpu(0);
    peer = !rank;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    CHECK_EQ(MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
             MPI_SUCCESS);
    source = buffer_new(DEVICE, MOST_BYTES);
    seen = buffer_new(DEVICE, MOST_BYTES);
    char *content = random_bytes((uint64_t)rank, MOST_BYTES);
    memset(content + sizeof(int), FILLER, sizeof(int)); /* so that COMPARE finds it in the window */
    buffer_write(source, content, MOST_BYTES);
    free(content);
    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++) {
        bytes = rounds[round].bytes;
        count = (int)(bytes / 2 / sizeof(int));
        const struct buffer inputs[] = {buffer_new(HOST, bytes),
                                        buffer_new(rounds[round].kind, bytes)};
        const struct buffer outputs[] = {buffer_new(HOST, bytes),
                                         buffer_new(rounds[round].kind, bytes)};
        for (size_t i = 0; i < sizeof families / sizeof *families; i++)
            for (int form = 0; form < families[i].forms; form++)
                test(&families[i], form, inputs, outputs);
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
