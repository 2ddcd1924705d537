/* The calls on MPICH's GPU streams that PETSc is linked with, even where it has no GPU. Without
 * them it could not be loaded. Kith has no such streams, so each gives the error that says so. */
#include "runtime/engine.h"
#include "runtime/error.h"

ABI_EXPORT int MPIX_Isend_enqueue(const void *buf, int count, MPI_Datatype datatype, int dest,
                                  int tag, MPI_Comm comm, MPI_Request *request);
ABI_EXPORT int MPIX_Irecv_enqueue(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                                  MPI_Comm comm, MPI_Request *request);
ABI_EXPORT int MPIX_Waitall_enqueue(int count, MPI_Request requests[], MPI_Status statuses[]);

static int refuse_stream(const char *call, MPI_Comm comm)
{
    engine_begin_call(call);
    int error = error_raise(MPI_ERR_UNSUPPORTED_OPERATION, "Kith does not have MPICH's streams");
    error = error_dispatch(KIND_COMM, object_find(KIND_COMM, comm), error, call);
    engine_end_call();
    return error;
}

int MPIX_Isend_enqueue(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                       MPI_Comm comm, MPI_Request *request)
{
    (void)buf, (void)count, (void)datatype, (void)dest, (void)tag, (void)request;
    return refuse_stream(__func__, comm);
}

int MPIX_Irecv_enqueue(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                       MPI_Comm comm, MPI_Request *request)
{
    (void)buf, (void)count, (void)datatype, (void)source, (void)tag, (void)request;
    return refuse_stream(__func__, comm);
}

int MPIX_Waitall_enqueue(int count, MPI_Request requests[], MPI_Status statuses[])
{
    (void)count, (void)requests, (void)statuses;
    return refuse_stream(__func__, MPI_COMM_NULL);
}
