/* Says which job it is in, and on which library. With an argument, it then runs that command. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, size, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(library, &length);
    printf("%d of %d on %.4s\n", rank, size, library);
    fflush(stdout);
    int status = argc > 1 ? system(argv[1]) : 0;
    MPI_Finalize();
    return status != 0;
}
