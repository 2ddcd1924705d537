/* A copy of a freed handle is an error, also once new objects of its kind exist.
 * ranks: 1
 */
#include <mpi.h>

#include "check.h"

enum { TURNS = 300 };

static void combine(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

static void ignore(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

/* `make` and `unmake` are calls on `handle`. The copy is tried while each later one is alive. */
#define CHECK_STALE(Type, make, unmake, class) \
    do {                                       \
        Type handle, stale, fresh;             \
        CHECK_EQ(make, MPI_SUCCESS);           \
        stale = handle;                        \
        CHECK_EQ(unmake, MPI_SUCCESS);         \
        for (int i = 0; i < TURNS; i++) {      \
            CHECK_EQ(make, MPI_SUCCESS);       \
            fresh = handle;                    \
            handle = stale;                    \
            CHECK_ERROR_CLASS(unmake, class);  \
            handle = fresh;                    \
            CHECK_EQ(unmake, MPI_SUCCESS);     \
        }                                      \
    } while (0)

static int send_and_claim(MPI_Message *message)
{
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    return MPI_Mprobe(0, 0, MPI_COMM_SELF, message, MPI_STATUS_IGNORE);
}

static int make_group(MPI_Session session, MPI_Group *group)
{
    return MPI_Group_from_session_pset(session, "mpi://SELF", group);
}

static void every_kind(void)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    CHECK_STALE(MPI_Request, MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &handle),
                MPI_Wait(&handle, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_STALE(MPI_Message, send_and_claim(&handle),
                MPI_Mrecv(NULL, 0, MPI_INT, &handle, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_STALE(MPI_Comm, MPI_Comm_dup(MPI_COMM_SELF, &handle), MPI_Comm_free(&handle),
                MPI_ERR_COMM);
    CHECK_STALE(MPI_Group, make_group(session, &handle), MPI_Group_free(&handle), MPI_ERR_GROUP);
    CHECK_STALE(MPI_Datatype, MPI_Type_dup(MPI_INT, &handle), MPI_Type_free(&handle), MPI_ERR_TYPE);
    CHECK_STALE(MPI_Op, MPI_Op_create(combine, 1, &handle), MPI_Op_free(&handle), MPI_ERR_OP);
    CHECK_STALE(MPI_Info, MPI_Info_create(&handle), MPI_Info_free(&handle), MPI_ERR_INFO);
    CHECK_STALE(MPI_Errhandler, MPI_Comm_create_errhandler(ignore, &handle),
                MPI_Errhandler_free(&handle), MPI_ERR_ERRHANDLER);
    CHECK_STALE(MPI_Session, MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &handle),
                MPI_Session_finalize(&handle), MPI_ERR_SESSION);
    CHECK_STALE(MPI_Win, MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &handle),
                MPI_Win_free(&handle), MPI_ERR_WIN);
    CHECK_STALE(MPI_File,
                MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &handle),
                MPI_File_close(&handle), MPI_ERR_FILE);
    CHECK_STALE(
        int, MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &handle, NULL),
        MPI_Comm_free_keyval(&handle), MPI_ERR_KEYVAL);
    MPI_Session_finalize(&session);
}

static void those_of_tools(void)
{
    int provided, count;
    MPI_T_pvar_session session;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    CHECK_STALE(MPI_T_cvar_handle, MPI_T_cvar_handle_alloc(0, NULL, &handle, &count),
                MPI_T_cvar_handle_free(&handle), MPI_T_ERR_INVALID_HANDLE);
    CHECK_STALE(MPI_T_pvar_handle, MPI_T_pvar_handle_alloc(session, 0, NULL, &handle, &count),
                MPI_T_pvar_handle_free(session, &handle), MPI_T_ERR_INVALID_HANDLE);
    CHECK_STALE(MPI_T_pvar_session, MPI_T_pvar_session_create(&handle),
                MPI_T_pvar_session_free(&handle), MPI_T_ERR_INVALID_SESSION);
    MPI_T_finalize();
}

static void a_handler_in_use_is_freed_only_once(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler, copy;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(ignore, &handler);
    MPI_Comm_set_errhandler(comm, copy = handler);
    MPI_Errhandler_free(&handler);
    CHECK_ERROR_CLASS(MPI_Errhandler_free(&copy), MPI_ERR_ERRHANDLER);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK_EQ(MPI_Errhandler_free(&handler), MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* Requests come and go at random, so that numbers pass over taken slots while the table grows. */
static void handles_keep_their_objects(void)
{
    enum { PLACES = 3000, STEPS = 60000 };
    static MPI_Request requests[PLACES], stale[PLACES];
    uint64_t seed = 1;
    for (int i = 0; i < PLACES; i++)
        requests[i] = stale[i] = MPI_REQUEST_NULL;
    for (int step = 0; step < STEPS + PLACES; step++) {
        int tag = step < STEPS ? random_between(&seed, 0, step * PLACES / STEPS) : step - STEPS;
        MPI_Status status;
        if (stale[tag] != MPI_REQUEST_NULL)
            CHECK_ERROR_CLASS(MPI_Cancel(&stale[tag]), MPI_ERR_REQUEST);
        if (requests[tag] != MPI_REQUEST_NULL) {
            stale[tag] = MPI_Request_f2c(MPI_Request_c2f(requests[tag]));
            CHECK_EQ(stale[tag], requests[tag]);
            MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF);
            MPI_Wait(&requests[tag], &status);
            CHECK_EQ(status.MPI_TAG, tag);
        } else if (step < STEPS) {
            MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]);
        }
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    every_kind();
    those_of_tools();
    a_handler_in_use_is_freed_only_once();
    handles_keep_their_objects();
    return MPI_Finalize();
}
