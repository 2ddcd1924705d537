/* The CPU time of collective file accesses in awkward patterns, each at two sizes. It builds with
 * any MPI.
 *
 * usage: io_patterns FILE
 *
 * FILE must not exist, and is deleted. It becomes a sparse file of up to 80 GiB for each rank. A
 * time is the mean for one call and one rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct pattern {
    const char *name;
    int blocks;  /* of one double, in each rank's view */
    long spread; /* doubles from one group of the ranks' blocks to the next, for each rank */
    int regular; /* each rank has the same place in every group */
    int calls, count;
};

static const struct pattern patterns[] = {
    {"8 KB of an irregular view", 100000, 1, 0, 20, 1000},
    {"8 KB of an irregular view", 1000000, 1, 0, 20, 1000},
    {"all of an irregular view", 100000, 1, 0, 1, 100000},
    {"all of an irregular view", 1000000, 1, 0, 1, 1000000},
    {"all of a cyclic view", 400000, 1, 1, 1, 400000},
    {"all of a cyclic view", 4000000, 1, 1, 1, 4000000},
    {"doubles 800 KiB apart", 1000, 51200, 0, 1, 1000},
    {"doubles 800 KiB apart", 10000, 51200, 0, 1, 10000},
    {"doubles 160 MiB apart", 1000, 10485760, 0, 1, 1000},
};

static int rank, ranks;

static void set_view(MPI_File file, const struct pattern *pattern)
{
    MPI_Aint *places = malloc((size_t)pattern->blocks * sizeof *places);
    unsigned turn = 0;
    for (long i = 0; i < pattern->blocks; i++) {
        turn = pattern->regular ? 0 : turn * 1103515245 + 12345;
        long place = i * pattern->spread * ranks + (rank + (turn >> 16)) % ranks;
        places[i] = place * (long)sizeof(double);
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(pattern->blocks, 1, places, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_DOUBLE, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    free(places);
}

static double time_calls(MPI_File file, const struct pattern *pattern, double *values, int writing)
{
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    MPI_Barrier(MPI_COMM_WORLD);
    clock_t start = clock();
    for (int call = 0; call < pattern->calls; call++)
        if (writing)
            MPI_File_write_all(file, values, pattern->count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        else
            MPI_File_read_all(file, values, pattern->count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    double spent = (double)(clock() - start) * 1000 / CLOCKS_PER_SEC / pattern->calls / ranks;
    MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return spent;
}

static void run(const char *name, const struct pattern *pattern)
{
    size_t bytes = (size_t)pattern->count * sizeof(double);
    double *values = malloc(bytes), *back = malloc(bytes);
    memset(back, -1, bytes);
    for (int i = 0; i < pattern->count; i++)
        values[i] = (double)i * ranks + rank;
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, name,
                  MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    set_view(file, pattern);
    double write = time_calls(file, pattern, values, 1), read = time_calls(file, pattern, back, 0);
    MPI_File_close(&file);
    if (memcmp(values, back, bytes) != 0) {
        fputs("io_patterns: what was read is not what was written\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    if (rank == 0)
        printf("%-26s %8d blocks: write %9.2f ms, read %9.2f ms\n", pattern->name, pattern->blocks,
               write, read);
    fflush(stdout);
    free(values);
    free(back);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    if (argc != 2) {
        fputs("usage: io_patterns FILE\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        run(argv[1], &patterns[i]);
    return MPI_Finalize();
}
