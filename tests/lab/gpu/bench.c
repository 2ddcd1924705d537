/* Times device buffers between two ranks, under any CUDA-aware MPI; docs/gpu.md has the command.
 * Like an application, each rank writes what it sends and looks at what it gets, on the clock. */
#include <cuda.h>
#include <mpi.h>

#include "check.h"

#define CU(call) CHECK_EQ(call, CUDA_SUCCESS)

enum { KIB = 1 << 10, MIB = 1 << 20, LARGEST = 256 * MIB, UNTIMED = 3, ROW_INTS = 16 };

struct message {
    const char *name;
    int count;
    MPI_Datatype type;
    size_t ints; /* that it spans */
};

static int rank;
static CUdeviceptr source, target;

static void produce(const struct message *message, int value)
{
    CU(cuMemsetD32(source, (unsigned)value, message->ints) || cuCtxSynchronize());
}

static void consume(const struct message *message, int wanted)
{
    int first = 0, last = 0;
    CU(cuMemcpyDtoH(&first, target, sizeof first) ||
       cuMemcpyDtoH(&last, target + (message->ints - 1) * sizeof last, sizeof last));
    CHECK(first == wanted && last == wanted);
}

/* The ranks take turns to send. */
static void one_way(const struct message *message, int turn)
{
    if (turn % 2 == rank) {
        produce(message, turn);
        MPI_Send((void *)source, message->count, message->type, !rank, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Recv((void *)target, message->count, message->type, !rank, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    consume(message, turn);
}

static void sum(const struct message *message, int turn)
{
    produce(message, turn * (rank + 1));
    MPI_Allreduce((void *)source, (void *)target, message->count, message->type, MPI_SUM,
                  MPI_COMM_WORLD);
    consume(message, 3 * turn);
}

/* With one process on the GPU, and none of the program's own work, this is MPI's time alone. */
static void to_itself(const struct message *message, int turn)
{
    (void)turn;
    if (rank == 0)
        MPI_Sendrecv((void *)source, message->count, message->type, 0, 0, (void *)target,
                     message->count, message->type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void sum_alone(const struct message *message, int turn)
{
    (void)turn;
    if (rank == 0)
        MPI_Allreduce((void *)source, (void *)target, message->count, message->type, MPI_SUM,
                      MPI_COMM_SELF);
}

static void time_case(void (*step)(const struct message *, int), struct message message)
{
    static int turn;
    int turns = message.ints * sizeof(int) > MIB ? 20 : 200;
    for (int i = 0; i < 2 * UNTIMED; i++)
        step(&message, turn++);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int i = 0; i < turns; i++)
        step(&message, turn++);
    int bytes_each;
    MPI_Type_size(message.type, &bytes_each);
    if (rank == 0)
        printf("%s/%d %.1f us\n", message.name, message.count * bytes_each,
               (MPI_Wtime() - began) / turns * 1e6);
}

int main(void)
{
    CUcontext context = NULL;
    CU(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CU(cuMemAlloc(&source, LARGEST) || cuMemAlloc(&target, LARGEST));
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int counts[] = {2, 2 * KIB, 64 * KIB, 2 * MIB, LARGEST / 4}, rows = 4 * KIB;
    for (int i = 0; i < 10; i++)
        time_case(i < 5 ? one_way : sum, (struct message){i < 5 ? "ping-pong" : "allreduce",
                                                          counts[i % 5], MPI_INT, counts[i % 5]});
    MPI_Datatype spaced;
    MPI_Type_vector(rows, ROW_INTS, 2 * ROW_INTS, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    time_case(one_way, (struct message){"vector", 1, spaced, (2 * rows - 1) * ROW_INTS});
    time_case(to_itself, (struct message){"to-itself", 2, MPI_INT, 2});
    time_case(sum_alone, (struct message){"allreduce-alone", 2, MPI_INT, 2});
    return MPI_Finalize();
}
