/* Duplicates. They send no message, so the nonblocking forms are complete when they return. */
#include "calls/comm.h"
#include "comm/context.h"
#include "p2p/request.h"

int comm_duplicate(struct comm *parent, struct comm **comm)
{
    return comm_new(parent, context_next_child(parent), parent->group, parent->remote,
                    parent->scope.errhandler, comm);
}

static int copy_attributes(const struct comm *from, struct comm *to)
{
    int error =
        attributes_copy(&from->attributes, KIND_COMM, from->scope.object.handle, &to->attributes);
    if (error)
        attributes_clear(&to->attributes, KIND_COMM, to->scope.object.handle);
    return error;
}

int kith_comm_dup_with_info(struct comm *comm, struct info *info, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *copy;
    int error = comm_duplicate(comm, &copy);
    if (error)
        return error;
    if ((copy->topology = comm->topology))
        copy->topology->references++;
    if ((error = comm_set_hints(copy, info)) || (error = copy_attributes(comm, copy))) {
        comm_release(copy);
        return error;
    }
    *newcomm = comm_handle(copy);
    return MPI_SUCCESS;
}

int kith_comm_dup(struct comm *comm, MPI_Comm *newcomm)
{
    return kith_comm_dup_with_info(comm, NULL, newcomm);
}

int kith_comm_idup_with_info(struct comm *comm, struct info *info, MPI_Comm *newcomm,
                             struct request **request)
{
    static const struct request_ops no_ops;
    struct request *made;
    int error = request_new(&no_ops, comm, &made);
    if (error)
        return error;
    request_complete(made, MPI_SUCCESS);
    if ((error = kith_comm_dup_with_info(comm, info, newcomm)))
        request_destroy(made);
    else
        *request = made;
    return error;
}

int kith_comm_idup(struct comm *comm, MPI_Comm *newcomm, struct request **request)
{
    return kith_comm_idup_with_info(comm, NULL, newcomm, request);
}
