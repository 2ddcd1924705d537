/* Hooks pthread_create as a profiler does: its own code runs first in each new thread, and it shuts
 * down just before MPI_Finalize. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

enum { HOOK_US = 20000 };

struct start {
    void *(*run)(void *);
    void *argument;
};

static atomic_int created, registered, shut_down;

static void *register_and_run(void *raw)
{
    struct start start = *(struct start *)raw;
    free(raw);
    usleep(HOOK_US);
    registered++;
    return start.run(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    CHECK(!shut_down);
    struct start *start = malloc(sizeof *start);
    *start = (struct start){run, argument};
    created++;
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return real(thread, attributes, register_and_run, start);
}

int main(int argc, char **argv)
{
    int rank;
    char port[MPI_MAX_PORT_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(2 * HOOK_US); /* for the threads of the fabric's own library */
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Close_port(port);
    /* Rank 0 first sleeps, and first gets a large message, in MPI_Finalize. */
    static char large[1 << 20];
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(large, sizeof large, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    } else {
        usleep(100000);
        MPI_Send(large, sizeof large, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    CHECK(created > 0);
    CHECK_EQ(registered, created);
    shut_down = 1;
    MPI_Finalize();
}
