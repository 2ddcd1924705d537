/* The last rank comes late to MPI_Finalize, and no other leaves it before. The argument is a file
 * that all hosts see. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "check.h"

enum { LATE_SECONDS = 7 };

int main(int argc, char **argv)
{
    int rank, size;
    CHECK_EQ(argc, 2);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1) {
        sleep(LATE_SECONDS);
        CHECK_EQ(close(creat(argv[1], 0600)), 0);
    }
    MPI_Finalize();
    CHECK_EQ(access(argv[1], F_OK), 0);
}
