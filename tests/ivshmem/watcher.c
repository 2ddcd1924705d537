/* Each of two ranks keeps fetching from the other's window, and prints "wrong data" if that ever
 * changes. It prints "RANK PID ready" first, and never ends by itself. */
#include <mpi.h>
#include <unistd.h>

#include "check.h"

enum { MARK = 12345 };

int main(void)
{
    int rank, *mine, theirs;
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof *mine, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window);
    *mine = MARK;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    dprintf(STDOUT_FILENO, "%d %d ready\n", rank, (int)getpid());
    for (;; usleep(1000)) {
        MPI_Get(&theirs, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
        MPI_Win_flush(1 - rank, window);
        if (theirs != MARK)
            dprintf(STDOUT_FILENO, "wrong data\n");
    }
}
