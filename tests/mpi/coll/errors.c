/* Wrong arguments to collectives, and counts on which the ranks disagree.
 * ranks: 1 5 17
 * layouts: shm+cma tcp mixed
 */
#include "trials.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;
static int in[MOST_RANKS], out[MOST_RANKS], ones[MOST_RANKS], places[MOST_RANKS];

static void test_roots_and_counts(void)
{
    MPI_Request request;
    refused(MPI_Bcast(in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT, "MPI_Bcast", "root");
    refused(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, WORLD), MPI_ERR_ROOT,
            "MPI_Reduce", "root");
    refused(MPI_Igather(in, 1, MPI_INT, out, 1, MPI_INT, MPI_ROOT, WORLD, &request), MPI_ERR_ROOT,
            "MPI_Igather", "root");
    refused(MPI_Scatter(in, 1, MPI_INT, out, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT, "MPI_Scatter",
            "recvcount");
    refused(MPI_Reduce(in, out, -1, MPI_INT, MPI_SUM, 0, WORLD), MPI_ERR_COUNT, "MPI_Reduce",
            "count");
    ones[0] = -1;
    refused(MPI_Allgatherv(in, 1, MPI_INT, out, ones, places, MPI_INT, WORLD), MPI_ERR_COUNT,
            "MPI_Allgatherv", "recvcounts[0]");
    refused(MPI_Reduce_scatter(in, out, ones, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT,
            "MPI_Reduce_scatter", "recvcounts[0]");
    ones[0] = 1;
    refused(MPI_Alltoallv(in, NULL, places, MPI_INT, out, ones, places, MPI_INT, WORLD),
            MPI_ERR_ARG, "MPI_Alltoallv", "sendcounts");
}

static void test_types_and_operators(void)
{
    MPI_Datatype uncommitted, types[MOST_RANKS];
    MPI_Request request;
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    refused(MPI_Bcast_init(in, 1, uncommitted, 0, WORLD, MPI_INFO_NULL, &request), MPI_ERR_TYPE,
            "MPI_Bcast_init", "datatype");
    MPI_Type_free(&uncommitted);
    refused(MPI_Allgather(in, 1, MPI_DATATYPE_NULL, out, 1, MPI_INT, WORLD), MPI_ERR_TYPE,
            "MPI_Allgather", "sendtype");
    for (int peer = 0; peer < size; peer++)
        types[peer] = MPI_DATATYPE_NULL;
    refused(MPI_Alltoallw(in, ones, places, types, out, ones, places, types, WORLD), MPI_ERR_TYPE,
            "MPI_Alltoallw", "recvtypes[0]");
    refused(MPI_Reduce(in, out, 1, MPI_INT, MPI_OP_NULL, 0, WORLD), MPI_ERR_OP, "MPI_Reduce", "op");
    refused(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "MPI_Allreduce",
            "MPI_BAND");
    refused(MPI_Scan(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "MPI_Scan",
            "MPI_REPLACE");
}

static void test_buffers(void)
{
    refused(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER, "MPI_Bcast", "buffer");
    refused(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER,
            "MPI_Allreduce", "recvbuf");
    refused(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_Allreduce",
            "MPI_IN_PLACE");
    refused(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_Exscan",
            "MPI_IN_PLACE");
    refused(MPI_Allgather(&out[rank], 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_BUFFER,
            "MPI_Allgather", "MPI_IN_PLACE");
    refused(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER, "MPI_Alltoall",
            "MPI_IN_PLACE");
    if (rank != 0)
        refused(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER,
                "MPI_Gather", "sendbuf");
}

static void test_intercommunicator(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    refused(MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM, "MPI_Exscan", "comm");
    refused(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER,
            "MPI_Allreduce", "sendbuf");
    refused(MPI_Bcast(in, 1, MPI_INT, size, inter), MPI_ERR_ROOT, "MPI_Bcast", "root");
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* One rank has room for `room` of the `length` ints that each block has. */
static void check_truncation(enum form form, int victim, int length, int room)
{
    int count = rank == victim ? room : length, root = (victim + size / 2) % size;
    int wanted = rank == victim ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    struct buffer given = buffer_new(PLAIN, length * size);
    struct buffer one = buffer_new(PLAIN, count), all = buffer_new(PLAIN, count * size);
    memset(given.first, 0, (size_t)given.length * sizeof(int));
    memset(one.first, 0, (size_t)one.length * sizeof(int));
    if (root != victim) {
        /* Those that get the data through the victim fail too. */
        for (int i = 0; rank == root && i < length; i++)
            one.first[i] = 1;
        int code = IN_FORM(form, Bcast, Ibcast, one.first, count, MPI_INT, root, WORLD);
        bool lacking = rank == victim || one.first[length - 1] != 1;
        CHECK_ERROR_CLASS(code, lacking ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    }
    CHECK_ERROR_CLASS(IN_FORM(form, Scatter, Iscatter, given.first, length, MPI_INT, one.first,
                              count, MPI_INT, root, WORLD),
                      wanted);
    CHECK_ERROR_CLASS(IN_FORM(form, Gather, Igather, given.first, length, MPI_INT, all.first, count,
                              MPI_INT, victim, WORLD),
                      wanted);
    CHECK_ERROR_CLASS(IN_FORM(form, Allgather, Iallgather, given.first, length, MPI_INT, all.first,
                              count, MPI_INT, WORLD),
                      wanted);
    CHECK_ERROR_CLASS(IN_FORM(form, Alltoall, Ialltoall, given.first, length, MPI_INT, all.first,
                              count, MPI_INT, WORLD),
                      wanted);
    buffer_free(&given);
    buffer_free(&one);
    buffer_free(&all);
}

static void test_truncation(void)
{
    for (enum form form = 0; form < FORMS; form++) {
        check_truncation(form, (int)form % size, 2, 1);
        check_truncation(form, (int)(form + 2) % size, 100, 0);
    }
    check_truncation(BLOCKING, size / 2, size > 9 ? MIDDLE_LENGTH : LONG_LENGTH, 3);
    int code = MPI_Reduce(in, out, rank == 0 ? 1 : 2, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0 && size > 1)
        refused(code, MPI_ERR_TRUNCATE, "MPI_Reduce", "8 bytes");
    int sum;
    CHECK_EQ(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, size * (size - 1) / 2);
}

static int count_failures(int code)
{
    int failures = code != MPI_SUCCESS;
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    return failures;
}

/* Nobody's buffer is too small, but a result would be made from bytes that never came. */
static void test_short_contributions(void)
{
    int mine[2] = {rank, rank}, all[2 * MOST_RANKS];
    int code = MPI_Reduce(mine, out, rank == 0 ? 2 : 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0)
        refused(code, MPI_ERR_TRUNCATE, "MPI_Reduce", "4 bytes arrived");
    CHECK(count_failures(MPI_Scan(mine, out, rank == 0 ? 1 : 2, MPI_INT, MPI_SUM, WORLD)) > 0);

    /* The last rank sends half a block. */
    memset(all, 0, sizeof all);
    code = MPI_Gather(mine, rank == size - 1 ? 1 : 2, MPI_INT, all, 2, MPI_INT, 0, WORLD);
    bool failed = count_failures(code) > 0;
    for (int peer = 0; rank == 0 && !failed && peer < size; peer++)
        CHECK(all[2 * peer] == peer && all[2 * peer + 1] == (peer == size - 1 ? 0 : peer));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = 1;
        places[peer] = peer;
    }
    test_roots_and_counts();
    test_types_and_operators();
    test_buffers();
    if (size > 1)
        test_intercommunicator();
    test_truncation();
    if (size > 1)
        test_short_contributions();
    return MPI_Finalize();
}
