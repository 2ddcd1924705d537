/* Two ranks, or more, in the scene that the argument names. */
#include <mpi.h>
#include <unistd.h>

#include "check.h"
#include "timer.h"

enum { HOLD_MS = 2500 }; /* longer than each timeout that the tests set */

static int rank;

/* `caller` makes the connection, and the other only answers. */
static void echo(int caller)
{
    int value = rank == caller ? 42 : 0;
    if (rank == caller)
        MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != caller)
        MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    CHECK_EQ(value, 42);
}

/* Rank 1 is stopped while it waits for an accept that comes only after that. */
static void connect_to_port(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm pair;
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        usleep((HOLD_MS + 300) * 1000);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &pair);
    } else {
        signal_after(SIGSTOP, 100);
        signal_after(SIGCONT, HOLD_MS);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &pair);
    }
    MPI_Comm_disconnect(&pair);
}

/* The network is the test's own, and has only loopback. */
static void cut_off_stopped_peer(void)
{
    if (rank == 1)
        raise(SIGSTOP);
    MPI_Request request;
    usleep(300000);
    MPI_Issend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    int done = 0;
    for (double end = MPI_Wtime() + 1.5; MPI_Wtime() < end; usleep(10000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    puts("still waiting");
    CHECK_EQ(system("PATH=$PATH:/usr/sbin:/sbin ip link set lo down"), 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "port") == 0)
        connect_to_port();
    else if (strcmp(argv[1], "cut") == 0)
        cut_off_stopped_peer();
    else if (rank < 2)
        echo(strcmp(argv[1], "1-calls") == 0);
    MPI_Finalize();
}
