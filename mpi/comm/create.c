/* Communicators made from a group, with a parent or without. */
#include "comm/create.h"

#include "calls/comm.h"
#include "comm/bridge.h"
#include "comm/context.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"
#include "runtime/info.h"

/* Groups that do not overlap can share a context. */
int comm_from_group(struct comm *parent, struct group *group, struct comm **comm)
{
    uint64_t context = context_next_child(parent);
    *comm = NULL;
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    return comm_new(parent, context, group, NULL, parent->scope.errhandler, comm);
}

static int check_subgroup(const struct comm *comm, const struct group *group)
{
    if (group != comm->group && group_overlap(group, comm->group) != group->size)
        return error_raise(MPI_ERR_GROUP, "group has processes that are not in comm's group");
    return MPI_SUCCESS;
}

/* A process with a bad group still takes part, so that it stays in step with the others. */
int kith_comm_create(struct comm *comm, struct group *group, struct comm **newcomm)
{
    int error = check_subgroup(comm, group);
    if (comm->remote) {
        int colour = error || group->rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
        int split_error = comm_split(comm, colour, group->rank, newcomm);
        return error ? error : split_error;
    }
    if (!error)
        return comm_from_group(comm, group, newcomm);
    context_next_child(comm);
    return error;
}

int kith_comm_create_group(struct comm *comm, struct group *group, int tag, struct comm **newcomm)
{
    int error;
    if ((error = comm_check_intra(comm, "comm")) || (error = check_subgroup(comm, group)))
        return error;
    *newcomm = NULL;
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    uint64_t context = bridge_agree_on_context(group, comm->context, tag);
    return comm_new(comm, context, group, NULL, comm->scope.errhandler, newcomm);
}

int creation_begin(const char *stringtag, MPI_Info info, MPI_Errhandler errhandler,
                   MPI_Comm *result, struct creation *creation)
{
    *creation = (struct creation){.scope.object.handle = (intptr_t)MPI_COMM_NULL, .result = result};
    int error;
    if ((error = errhandler_borrow(KIND_COMM, errhandler, &creation->scope)) ||
        (error = check_pointer(stringtag, "stringtag")) ||
        (error = check_pointer(result, "the new communicator's address")) ||
        (error = info_copy_hints(info, &creation->hints)))
        return error;
    if (strnlen(stringtag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
        return error_raise(MPI_ERR_ARG, "stringtag is longer than %d characters",
                           MPI_MAX_STRINGTAG_LEN);
    creation->tag_hash = context_hash_text(stringtag);
    return MPI_SUCCESS;
}

int creation_find_own_group(MPI_Group handle, const char *name, struct group **group)
{
    *group = object_find(KIND_GROUP, (intptr_t)handle);
    int error = check_handle(*group, KIND_GROUP, (intptr_t)handle, name);
    if (!error && (*group)->size && (*group)->rank == MPI_UNDEFINED)
        return error_raise(MPI_ERR_GROUP, "this process is not in %s", name);
    return error;
}

int creation_connect(const struct creation *creation, struct group *group, struct comm **comm)
{
    uint64_t context = bridge_agree_on_context(group, creation->tag_hash, 0);
    return comm_new(NULL, context, group, NULL, creation->scope.errhandler, comm);
}

int creation_end(const struct creation *creation, int error, struct comm *comm)
{
    if (!error && comm && (error = comm_set_hints(comm, creation->hints)))
        comm_release(comm);
    info_free(creation->hints);
    if (!error)
        *creation->result = comm_handle(comm);
    else if (creation->scope.errhandler)
        error_blame(KIND_COMM, &creation->scope);
    return error;
}

int kith_comm_create_from_group(MPI_Group group, const char *stringtag, MPI_Info info,
                                MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    struct creation creation;
    struct group *members;
    struct comm *comm = NULL;
    int error;
    if (!(error = creation_begin(stringtag, info, errhandler, newcomm, &creation)) &&
        !(error = creation_find_own_group(group, "group", &members)) && members->size)
        error = creation_connect(&creation, members, &comm);
    return creation_end(&creation, error, comm);
}
