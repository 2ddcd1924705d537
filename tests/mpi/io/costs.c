/* A collective access sends, reads and allocates in proportion to its bytes: not to its view, the
 * gaps between its pieces, the size of a window, or the number of ranks.
 * ranks: 2 9
 * layouts: tcp
 */
#include <mpi.h>
#include <sys/resource.h>

#include "../../scale/usage.h"
#include "scratch.h"

enum { COUNT = 500, BYTES = COUNT * sizeof(int64_t), LONG_VIEW = 150000 };

static MPI_T_pvar_session session;
static MPI_T_pvar_handle sent_bytes;

static void open_counter(void)
{
    int index;
    CHECK_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}), MPI_SUCCESS);
    MPI_T_pvar_session_create(&session);
    CHECK_EQ(MPI_T_pvar_get_index("tcp_bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &sent_bytes, &(int){0});
    CHECK_EQ(MPI_T_pvar_start(session, sent_bytes), MPI_SUCCESS);
}

enum cost { SENT, READ, WRITE_CALLS, NEW_PAGES, COSTS };

/* The sums over all ranks so far. */
static void measure(int64_t costs[COSTS])
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    costs[NEW_PAGES] = usage.ru_minflt;
    costs[READ] = usage_field(getpid(), "io", "rchar:");
    costs[WRITE_CALLS] = usage_field(getpid(), "io", "syscw:");
    CHECK_EQ(MPI_T_pvar_read(session, sent_bytes, &costs[SENT]), MPI_SUCCESS);
    MPI_Allreduce(MPI_IN_PLACE, costs, COSTS, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
}

/* Group i has a cell for each rank, in a random order, and starts at cell i * size * spread. */
static int64_t *view_groups(MPI_File file, int groups, int64_t spread)
{
    int64_t *cells = malloc((size_t)groups * sizeof *cells);
    MPI_Aint *places = malloc((size_t)groups * sizeof *places);
    CHECK(cells && places);
    uint64_t seed = 1;
    for (int i = 0; i < groups; i++) {
        cells[i] = i * spread * size + (rank + random_between(&seed, 0, size - 1)) % size;
        places[i] = cells[i] * (MPI_Aint)sizeof *cells;
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(groups, 1, places, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_INT64_T, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    free(places);
    return cells;
}

/* Writes each cell's number into it, and reads that back. */
static void write_and_read(MPI_File file, const int64_t *cells, int first, int count,
                           int64_t costs[COSTS])
{
    int64_t before[COSTS], *back = calloc((size_t)count, sizeof *back);
    CHECK(back);
    measure(before);
    MPI_File_write_at_all(file, first, cells + first, count, MPI_INT64_T, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, first, back, count, MPI_INT64_T, MPI_STATUS_IGNORE);
    measure(costs);
    for (int cost = 0; cost < COSTS; cost++)
        costs[cost] -= before[cost];
    CHECK(memcmp(back, cells + first, (size_t)count * sizeof *back) == 0);
    free(back);
}

static void test_long_view(void)
{
    MPI_File file = scratch_open();
    int64_t *cells = view_groups(file, LONG_VIEW, 1), costs[COSTS];
    write_and_read(file, cells, LONG_VIEW / 2, COUNT, costs);
    CHECK(costs[SENT] < 8 * size * BYTES);
    CHECK(costs[READ] < 2 * size * BYTES);

    /* All of it takes several stages, and the pieces still join up. */
    set_hint(file, "cb_buffer_size", 100000);
    write_and_read(file, cells, 0, LONG_VIEW, costs);
    CHECK(costs[WRITE_CALLS] < size * LONG_VIEW / 100);
    if (rank == 0) {
        FILE *stream = fopen(path, "re");
        int64_t next = 0;
        for (int64_t cell; fread(&cell, sizeof cell, 1, stream) == 1; next++)
            CHECK_EQ(cell, next);
        CHECK_EQ(next, (int64_t)size * LONG_VIEW);
        fclose(stream);
    }
    MPI_File_close(&file);
    free(cells);
}

static void test_wide_gaps(int window)
{
    enum { SPREAD = 20000 };
    MPI_File file = scratch_open();
    set_hint(file, "cb_buffer_size", window);
    int64_t *cells = view_groups(file, COUNT, SPREAD), costs[COSTS];
    write_and_read(file, cells, 0, COUNT, costs);
    CHECK(costs[SENT] < 8 * size * BYTES);
    CHECK(costs[READ] < 2 * size * BYTES);
    CHECK(costs[NEW_PAGES] < 1000 * size);
    MPI_File_close(&file);
    free(cells);
}

int main(void)
{
    scratch_start();
    open_counter();
    test_long_view();
    test_wide_gaps(1 << 20);
    test_wide_gaps(1 << 30);
    MPI_T_finalize();
    scratch_finish();
}
