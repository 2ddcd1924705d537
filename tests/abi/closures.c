/* MPICH 5's operators and error handlers with a state. Runs on three ranks. */
#include <mpi.h>
#include <stdint.h>

#include "check.h"

/* Only MPICH's own header declares these. */
int MPIX_Op_create_x(void (*function)(void *, void *, MPI_Count, MPI_Datatype, void *),
                     void (*destroy)(void *), int commute, void *state, MPI_Op *op);
int MPIX_Comm_create_errhandler_x(void (*function)(MPI_Comm, int, void *), void (*destroy)(void *),
                                  void *state, MPI_Errhandler *errhandler);
int MPIX_Win_create_errhandler_x(void (*function)(MPI_Win, int, void *), void (*destroy)(void *),
                                 void *state, MPI_Errhandler *errhandler);
int MPIX_File_create_errhandler_x(void (*function)(MPI_File, int, void *), void (*destroy)(void *),
                                  void *state, MPI_Errhandler *errhandler);

enum { MANY = 1000 };

struct state {
    int factor, code, destroyed;
    intptr_t handle;
};

static struct state of_op = {.factor = 10}, of_comm, of_win, of_file, of_many;

/* It calls MPI, as a destructor may. */
static void destroy(void *state)
{
    int size;
    CHECK_EQ(MPI_Type_size(MPI_INT, &size), MPI_SUCCESS);
    ((struct state *)state)->destroyed++;
}

/* Joins digits, so the order shows. An element is its value and its number of digits. */
static void join(void *in, void *inout, MPI_Count length, MPI_Datatype type, void *extra)
{
    const struct state *state = extra;
    int(*left)[2] = in, (*right)[2] = inout;
    CHECK(type == MPI_2INT && !state->destroyed);
    for (MPI_Count i = 0; i < length; i++) {
        int value = left[i][0];
        for (int digit = 0; digit < right[i][1]; digit++)
            value *= state->factor;
        right[i][0] += value;
        right[i][1] += left[i][1];
    }
}

static void note(int handle, int code, void *extra)
{
    struct state *state = extra;
    CHECK(!state->destroyed);
    state->handle = handle;
    state->code = code;
}

static void note_file(MPI_File file, int code, void *extra)
{
    note(0, code, extra);
    ((struct state *)extra)->handle = (intptr_t)file;
}

static void make_and_free_many(void)
{
    for (int i = 0; i < MANY; i++) {
        MPI_Op op;
        MPIX_Op_create_x(join, i % 2 ? destroy : NULL, 1, &of_many, &op);
        MPI_Op_free(&op);
    }
}

static void operator_outlasts_its_handle(int rank)
{
    MPI_Op op;
    MPI_Request request;
    int commutes, digits[2][2] = {{rank + 1, 1}, {rank + 4, 1}}, joined[2][2];
    MPIX_Op_create_x(join, destroy, 0, &of_op, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Allreduce_init(digits, joined, 2, MPI_2INT, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op);
    make_and_free_many();
    CHECK(of_many.destroyed > MANY / 2 - 5);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_EQ(joined[0][0], 123);
    CHECK_EQ(joined[1][0], 456);
}

static void handlers_outlast_their_handles(void)
{
    MPI_Errhandler handlers[3];
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPIX_Comm_create_errhandler_x(note, destroy, &of_comm, &handlers[0]);
    MPIX_Win_create_errhandler_x(note, destroy, &of_win, &handlers[1]);
    MPIX_File_create_errhandler_x(note_file, destroy, &of_file, &handlers[2]);
    MPI_Comm_set_errhandler(comm, handlers[0]);
    MPI_Win_set_errhandler(win, handlers[1]);
    MPI_File_set_errhandler(file, handlers[2]);
    for (int i = 0; i < 3; i++)
        MPI_Errhandler_free(&handlers[i]);
    make_and_free_many();

    CHECK_ERROR_CLASS(MPI_Send(NULL, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT);
    MPI_Win_call_errhandler(win, MPI_ERR_RMA_SYNC);
    MPI_File_call_errhandler(file, MPI_ERR_IO);
    CHECK(of_comm.handle == comm && of_comm.code == MPI_ERR_COUNT);
    CHECK(of_win.handle == win && of_win.code == MPI_ERR_RMA_SYNC);
    CHECK(of_file.handle == (intptr_t)file && of_file.code == MPI_ERR_IO);
    MPI_File_close(&file);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    int rank, level;
    MPI_Op op;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    operator_outlasts_its_handle(rank);
    handlers_outlast_their_handles();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR_CLASS(MPIX_Op_create_x(NULL, destroy, 0, &of_op, &op), MPI_ERR_ARG);
    CHECK_ERROR_CLASS(MPIX_Op_create_x(join, destroy, 0, &of_op, NULL), MPI_ERR_ARG);
    MPI_Finalize();
    CHECK(of_op.destroyed == 1 && of_comm.destroyed == 1);
    CHECK(of_win.destroyed == 1 && of_file.destroyed == 1);
    CHECK_EQ(of_many.destroyed, MANY);
    return 0;
}
