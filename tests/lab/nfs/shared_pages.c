/* Ranks on different NFS clients write to the same pages of a file, and read each other's bytes.
 *
 * usage: shared_pages FILE
 */
#include <mpi.h>

#include "check.h"

enum { CELLS = 40 };

static int rank, size;

static void check_all(MPI_File file, int generation)
{
    int found[CELLS * size];
    MPI_Offset bytes;
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    MPI_File_get_size(file, &bytes);
    CHECK_EQ(bytes, sizeof found);
    MPI_File_read_at(file, 0, found, CELLS * size, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < CELLS * size; i++)
        CHECK_EQ(found[i], 1000 * generation + i);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File writer, reader;
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &writer);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDONLY, MPI_INFO_NULL, &reader);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, size * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(writer, rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native",
                      MPI_INFO_NULL);
    for (int generation = 1; generation <= 4; generation++) {
        int cells[CELLS], back[CELLS];
        for (int i = 0; i < CELLS; i++)
            cells[i] = 1000 * generation + i * size + rank;
        (generation % 2 ? MPI_File_write_at : MPI_File_write_at_all)(writer, 0, cells, CELLS,
                                                                     MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(writer, 0, back, CELLS, MPI_INT, MPI_STATUS_IGNORE);
        CHECK(memcmp(back, cells, sizeof back) == 0);
        MPI_File_sync(writer);
        check_all(reader, generation);
    }
    int turn = -1;
    MPI_File_read_shared(reader, &turn, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(turn, 4000 * size + size * (size - 1) / 2);
    MPI_Type_free(&spaced);
    MPI_File_close(&reader);
    MPI_File_close(&writer);
    return MPI_Finalize();
}
