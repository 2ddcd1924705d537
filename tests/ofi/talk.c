/* Each rank exchanges checked messages with the next, in the way that the argument names:
 *
 *   (none)    a burst of small ones, and one of each larger size
 *   late      the same, with rank 1 outside MPI for 3 s in the middle of connecting, and later
 *   stopped   the same, with rank 1 stopped for 4 s while both are inside MPI
 *   for-ever  small ones until the link dies; prints a line once they flow */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { BURST = 100, LARGEST = 3000001, ABSENCE_SECONDS = 3, STOP_SECONDS = 4 };

static int rank, next, previous;

static unsigned char pattern(int sender, int bytes, int at)
{
    return (unsigned char)(sender + bytes + at * 7 + at / 251);
}

/* Message i has `bytes` + i bytes. */
static void exchange(int count, int bytes)
{
    size_t each = (size_t)bytes + (size_t)count;
    unsigned char *out = malloc(2 * each * (size_t)count), *in = out + each * (size_t)count;
    MPI_Request requests[BURST];
    for (int i = 0; i < count; i++) {
        for (int at = 0; at < bytes + i; at++)
            out[i * each + at] = pattern(rank, bytes + i, at);
        MPI_Isend(out + i * each, bytes + i, MPI_BYTE, next, 0, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < count; i++) {
        MPI_Recv(in, (int)each, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < bytes + i; at++)
            CHECK_EQ(in[at], pattern(previous, bytes + i, at));
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(out);
}

/* Stays away as soon as the challenge has begun, or may have. */
static void dawdle(void)
{
    int flag;
    for (int probes = 0; rank == 1 && probes < 3; probes++) {
        usleep(100000);
        MPI_Iprobe(previous, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        sleep(ABSENCE_SECONDS);
}

static void stop_during_exchanges(void)
{
    pid_t me = getpid();
    if (rank == 1 && fork() == 0) {
        usleep(100000);
        kill(me, SIGSTOP);
        sleep(STOP_SECONDS);
        _exit(kill(me, SIGCONT));
    }
    double start = MPI_Wtime();
    for (int over = 0; !over; MPI_Bcast(&over, 1, MPI_INT, 1, MPI_COMM_WORLD)) {
        exchange(1, LARGEST);
        over = MPI_Wtime() - start > STOP_SECONDS;
    }
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    if (strcmp(way, "late") == 0)
        dawdle();
    exchange(BURST, 0);
    if (strcmp(way, "late") == 0)
        dawdle();
    if (strcmp(way, "stopped") == 0)
        stop_during_exchanges();
    if (strcmp(way, "for-ever") == 0) {
        puts("flowing");
        fflush(stdout);
        for (;;)
            exchange(1, 8);
    }
    exchange(2, 16320);
    exchange(1, 50000);
    exchange(1, LARGEST);
    MPI_Finalize();
}
