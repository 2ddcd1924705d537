/* A program on the CUDA runtime, linked statically, which picks its device after MPI_Init. The
 * sender waits for a kernel of its own while its message is received. */
#include <assert.h>
#include <mpi.h>

enum { COUNT = 1 << 20, THREADS = 256 };

__global__ void fill(int *values, int first)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    values[i] = first + i;
}

__global__ void count_wrong(const int *values, int first, int step, int *wrong)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (values[i] != first + step * i)
        atomicAdd(wrong, 1);
}

__global__ void stay_busy(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

__global__ void await_flag(volatile int *flag)
{
    while (!*flag)
        continue;
}

/* Nothing is synchronised, and a kernel in a blocking stream lasts until the sum is done. */
static void follow_default_stream(int *sent, int *got, int *wrong, int rank)
{
    int *flag;
    cudaStream_t blocking;
    cudaStreamCreate(&blocking);
    cudaMallocHost(&flag, sizeof *flag);
    for (int round = 0; round < 5; round++) {
        cudaDeviceSynchronize();
        *flag = 0;
        stay_busy<<<1, 1>>>(1 << 24);
        fill<<<COUNT / THREADS, THREADS>>>(sent, round + rank);
        await_flag<<<1, 1, 0, blocking>>>(flag);
        MPI_Allreduce(sent, got, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        *flag = 1;
        count_wrong<<<COUNT / THREADS, THREADS>>>(got, 2 * round + 1, 2, wrong);
    }
}

int main(int argc, char **argv)
{
    int rank, *sent, *got, *wrong;
    cudaStream_t stream;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cudaSetDevice(0);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocAsync(&sent, COUNT * sizeof *sent, stream);
    cudaMalloc(&got, COUNT * sizeof *got);
    cudaMallocManaged(&wrong, sizeof *wrong);
    *wrong = 0;
    for (int round = 0; round < 20; round++) {
        fill<<<COUNT / THREADS, THREADS, 0, stream>>>(sent, 2 * round + rank);
        cudaStreamSynchronize(stream);
        MPI_Isend(sent, COUNT, MPI_INT, !rank, 0, MPI_COMM_WORLD, &request);
        stay_busy<<<1, 1>>>(1 << 22);
        MPI_Recv(got, COUNT, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        count_wrong<<<COUNT / THREADS, THREADS, 0, stream>>>(got, 2 * round + !rank, 1, wrong);
        cudaDeviceSynchronize();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(sent, got, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        count_wrong<<<COUNT / THREADS, THREADS, 0, stream>>>(got, 4 * round + 1, 2, wrong);
    }
    follow_default_stream(sent, got, wrong, rank);
    assert(cudaDeviceSynchronize() == cudaSuccess && *wrong == 0);
    cudaDeviceReset();
    return MPI_Finalize();
}
