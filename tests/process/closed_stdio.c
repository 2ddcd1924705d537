/* Closes descriptors 0 to 2, before or after MPI_Init as the first argument says, and then uses all
 * that makes Kith open something. The second argument is a folder. A failed check is status 1. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 1 << 20 };

static int rank;

static void close_stdio(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
}

static void exchange(void)
{
    static char out[LARGE], in[LARGE];
    random_fill((uint64_t)rank, out, LARGE);
    MPI_Sendrecv(out, LARGE, MPI_BYTE, 1 - rank, 0, in, LARGE, MPI_BYTE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(random_matches((uint64_t)(1 - rank), in, LARGE));
    /* The other rank goes to sleep meanwhile. */
    usleep(rank ? 0 : 50000);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void use_file(MPI_Comm comm, const char *name)
{
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQ(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK_EQ(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
}

static void use_memory(void)
{
    void *memory, *base;
    MPI_Win win;
    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &memory);
    MPI_Win_create(memory, LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_free(&win);
    MPI_Free_mem(memory);
    MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && chdir(argv[2]) == 0);
    int early = strcmp(argv[1], "before") == 0;
    if (early)
        close_stdio();
    MPI_Init(&argc, &argv);
    if (!early)
        close_stdio();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange();
    use_file(MPI_COMM_WORLD, "both");
    use_file(MPI_COMM_SELF, rank ? "one" : "zero");
    use_memory();
    MPI_Info hardware;
    MPI_Get_hw_resource_info(&hardware);
    MPI_Info_free(&hardware);
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Close_port(port);
    MPI_Barrier(MPI_COMM_WORLD);

    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        CHECK_EQ(open("/dev/null", O_RDWR), descriptor);
    close_stdio();
    MPI_Finalize();
    CHECK_EQ(open("/dev/null", O_RDWR), 0);
}
