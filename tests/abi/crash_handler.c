/* A call faults, and the program's handler calls MPI before it aborts, as PETSc's does. */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum { COUNT = 100 };

static void report(int signal)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Abort(MPI_COMM_WORLD, signal);
}

int main(int argc, char **argv)
{
    int level, sums[COUNT];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report}, NULL);
    void *bad = mmap(NULL, sizeof sums, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Allreduce(bad, sums, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
