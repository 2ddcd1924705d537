/* A block that the program has registered with an adapter keeps its pages when it enters a window.
 * Kith's own pinned pages are no reason to keep one private. Ranks 0 and 1 are neighbours. */
#include <infiniband/verbs.h>
#include <mpi.h>
#include <stdbool.h>

#include "../../../scale/usage.h"
#include "../window.h"

static char *touched_block(void)
{
    char *block;
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &block);
    return memset(block, 1, MIB);
}

static bool becomes_shared(char *block, MPI_Comm pair)
{
    MPI_Win win;
    MPI_Aint bytes;
    int unit;
    void *base;
    MPI_Win_create(block, MIB, 1, MPI_INFO_NULL, pair, &win);
    MPI_Win_shared_query(win, 1 - rank, &bytes, &unit, &base);
    MPI_Win_free(&win);
    return bytes > 0;
}

static void check_pair(MPI_Comm pair)
{
    CHECK(usage_field(getpid(), "status", "VmPin:") > 0);
    CHECK(becomes_shared(touched_block(), pair));

    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices && devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    CHECK(context);
    char *block = touched_block();
    CHECK(ibv_reg_mr(ibv_alloc_pd(context), block, MIB, IBV_ACCESS_LOCAL_WRITE));
    CHECK(!becomes_shared(block, pair));
}

int main(void)
{
    world_start(MPI_THREAD_SINGLE);
    MPI_Comm pair;
    /* Kith opens its adapter for the first link. */
    for (int peer = 0; peer < size; peer++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (rank + peer) % size, 0, NULL, 0, MPI_BYTE, MPI_ANY_SOURCE,
                     0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_split(WORLD, rank < 2, rank, &pair);
    if (rank < 2)
        check_pair(pair);
    MPI_Comm_free(&pair);
    return MPI_Finalize();
}
