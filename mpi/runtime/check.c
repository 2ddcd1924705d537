#include "runtime/check.h"

#include "runtime/job.h"

void describe_not_running(void)
{
    threadsafe_enter();
    error_describe(job.size ? "MPI has been finalized"
                            : "MPI is not initialized; call MPI_Init first");
    threadsafe_leave();
}

int describe_bad_handle(enum kind kind, intptr_t handle, const char *name)
{
#define KIND(kind, class, null, noun) [kind] = { class, (intptr_t)(null), #null, noun }
    const struct {
        int class;
        intptr_t null;
        const char *null_name, *noun;
    } kinds[KINDS] = {
        KIND(KIND_COMM, MPI_ERR_COMM, MPI_COMM_NULL, "communicator"),
        KIND(KIND_DATATYPE, MPI_ERR_TYPE, MPI_DATATYPE_NULL, "datatype"),
        KIND(KIND_ERRHANDLER, MPI_ERR_ERRHANDLER, MPI_ERRHANDLER_NULL, "error handler"),
        KIND(KIND_FILE, MPI_ERR_FILE, MPI_FILE_NULL, "file"),
        KIND(KIND_GROUP, MPI_ERR_GROUP, MPI_GROUP_NULL, "group"),
        KIND(KIND_INFO, MPI_ERR_INFO, MPI_INFO_NULL, "info object"),
        KIND(KIND_MESSAGE, MPI_ERR_REQUEST, MPI_MESSAGE_NULL, "message"),
        KIND(KIND_OP, MPI_ERR_OP, MPI_OP_NULL, "operator"),
        KIND(KIND_REQUEST, MPI_ERR_REQUEST, MPI_REQUEST_NULL, "request"),
        KIND(KIND_SESSION, MPI_ERR_SESSION, MPI_SESSION_NULL, "session"),
        KIND(KIND_WIN, MPI_ERR_WIN, MPI_WIN_NULL, "window"),
    };
    if (handle == kinds[kind].null)
        return error_raise(kinds[kind].class, "%s is %s", name, kinds[kind].null_name);
    if (!engine.running && kind != KIND_INFO && kind != KIND_ERRHANDLER)
        return check_running();
    return error_raise(kinds[kind].class, "%s is not a valid %s; it may have been freed", name,
                       kinds[kind].noun);
}
