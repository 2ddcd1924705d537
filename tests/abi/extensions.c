/* What MPICH or Open MPI has beyond the standard. Runs on three ranks that are not bound. */
#include <complex.h>
#include <mpi.h>
#include <sched.h>

#include "check.h"

#ifdef MPICH
/* Debian's header is too old for it. Weak, since the library is too. */
__attribute__((weak)) int MPIX_Isend_enqueue(const void *buf, int count, MPI_Datatype datatype,
                                             int dest, int tag, MPI_Comm comm,
                                             MPI_Request *request);

static void extensions(int rank)
{
    int class, code, last_before, *last, found;
    (void)rank;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    last_before = *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "ours");
    CHECK_EQ(MPIX_Delete_error_string(code), MPI_SUCCESS);
    CHECK_EQ(MPIX_Delete_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPIX_Delete_error_class(class), MPI_SUCCESS);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    CHECK_EQ(*last, last_before);

    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR_CLASS(MPIX_Isend_enqueue(&code, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request),
                      MPI_ERR_UNSUPPORTED_OPERATION);
}
#elif defined OMPI_COMM_TYPE_NODE
static int size_of_part(int type)
{
    MPI_Comm part;
    int size;
    CHECK_EQ(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &part), MPI_SUCCESS);
    MPI_Comm_size(part, &size);
    MPI_Comm_free(&part);
    return size;
}

static void splits(void)
{
    cpu_set_t cpus;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    CHECK_EQ(size_of_part(OMPI_COMM_TYPE_HWTHREAD), CPU_COUNT(&cpus) > 1 ? 1 : 3);
    for (int type = OMPI_COMM_TYPE_BOARD; type <= OMPI_COMM_TYPE_CLUSTER; type++)
        CHECK_EQ(size_of_part(type), 3);

    int first = 0;
    while (!CPU_ISSET(first, &cpus))
        first++;
    CPU_ZERO(&cpus);
    CPU_SET(first, &cpus);
    CHECK_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0);
    CHECK_EQ(size_of_part(OMPI_COMM_TYPE_HWTHREAD), 3);
    CHECK_EQ(size_of_part(OMPI_COMM_TYPE_CORE), 3);
    CHECK_EQ(size_of_part(OMPI_COMM_TYPE_SOCKET), 3);
    CHECK_EQ(size_of_part(OMPI_COMM_TYPE_NUMA), 3);
    for (int type = OMPI_COMM_TYPE_L1CACHE; type <= OMPI_COMM_TYPE_L3CACHE; type++)
        CHECK(size_of_part(type) != 2); /* The machine may lack that cache. */
}

static void complex_pairs(int rank)
{
    float complex narrow[4] = {0}, copy[4];
    double complex wide[2] = {0};
    MPI_Aint lower, extent, position = 0;
    char packed[sizeof narrow];
    if (rank == 0)
        narrow[3] = wide[1] = 1 + 2 * I;
    MPI_Bcast(narrow, 2, MPI_2COMPLEX, 0, MPI_COMM_WORLD);
    MPI_Bcast(wide, 1, MPI_2DOUBLE_COMPLEX, 0, MPI_COMM_WORLD);
    CHECK(narrow[3] == 1 + 2 * I && wide[1] == 1 + 2 * I);
    MPI_Type_get_extent(MPI_2DOUBLE_COMPLEX, &lower, &extent);
    CHECK_EQ(extent, sizeof wide);
    MPI_Pack_external("external32", narrow, 2, MPI_2COMPLEX, packed, sizeof packed, &position);
    position = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, copy, 4, MPI_COMPLEX);
    CHECK(copy[2] == 0 && copy[3] == narrow[3]);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR_CLASS(MPI_Allreduce(narrow, copy, 1, MPI_2COMPLEX, MPI_MAXLOC, MPI_COMM_WORLD),
                      MPI_ERR_OP);
}

static void session_hints(void)
{
    MPI_Session session;
    MPI_Info info;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_get_info(session, &info);
    CHECK_EQ(MPI_Session_set_info(session, info), MPI_SUCCESS);
    CHECK_ERROR_CLASS(MPI_Session_set_info(session, MPI_INFO_NULL), MPI_ERR_INFO);
    MPI_Info_free(&info);
    MPI_Session_finalize(&session);
}

static void extensions(int rank)
{
    complex_pairs(rank);
    session_hints();
    splits();
}
#else
static void extensions(int rank)
{
    FAIL("rank %d has the standard ABI, which has no extensions", rank);
}
#endif

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    extensions(rank);
    return MPI_Finalize();
}
