/* The life of a communicator, the two predefined ones, and questions about their groups. */
#include "comm/comm.h"

#include <stdlib.h>

#include "calls/comm.h"
#include "comm/context.h"
#include "comm/parent.h"
#include "p2p/bsend.h"
#include "runtime/info.h"
#include "runtime/job.h"
#include "stuck/leftovers.h"

static struct comm *world, *self;

static void count_connections(const struct comm *comm, int change)
{
    peers_count_connections(comm->group->members, comm->size, change);
    if (comm->remote)
        peers_count_connections(comm->peers, comm->peer_count, change);
}

int comm_new(const struct comm *parent, uint64_t context, struct group *group, struct group *remote,
             struct errhandler *errhandler, struct comm **comm)
{
    struct comm *made = object_new_raw(KIND_COMM, sizeof *made);
    if (!made)
        return error_no_memory(sizeof *made);
    const struct group *peers = remote ? remote : group;
    *made = (struct comm){.scope = {made->scope.object, errhandler},
                          .context = context,
                          .lineage = parent ? parent->lineage : context,
                          .rank = group->rank,
                          .size = group->size,
                          .peer_count = peers->size,
                          .peers = peers->members,
                          .group = group,
                          .remote = remote};
    int error = context_claim(made);
    if (error) {
        object_free(KIND_COMM, &made->scope.object);
        return error;
    }
    errhandler_hold(errhandler);
    group_hold(group);
    if (remote)
        group_hold(remote);
    count_connections(made, +1);
    if (!parent)
        leftovers_note_lineage(made);
    *comm = made;
    return MPI_SUCCESS;
}

void comm_destroy(struct comm *comm)
{
    count_connections(comm, -1);
    context_abandon(comm);
    if (comm->topology && --comm->topology->references == 0)
        free(comm->topology);
    attributes_discard(&comm->attributes);
    info_free(comm->hints);
    free(comm->name);
    group_release(comm->group);
    group_release(comm->remote);
    errhandler_release(comm->scope.errhandler);
    object_free(KIND_COMM, &comm->scope.object);
}

static int predefine(MPI_Comm handle, const char *name, uint64_t context, int first_rank, int size,
                     struct comm **comm)
{
    struct group *group;
    int error = group_new(NULL, job.peers + first_rank, size, &group);
    if (error)
        return error;
    error = comm_new(NULL, context, group, NULL, initial_errhandler, comm);
    group_release(group);
    if (error)
        return error;
    object_predefine(KIND_COMM, &(*comm)->scope.object, (intptr_t)handle);
    return kith_comm_set_name(*comm, name);
}

int comms_start(void)
{
    uint64_t world_context = context_derive(job.id, CONTEXT_WORLD, 0);
    uint64_t self_context = context_derive(job.id, CONTEXT_SELF, job.rank);
    int error;
    if ((error = predefine(MPI_COMM_WORLD, "MPI_COMM_WORLD", world_context, 0, job.size, &world)) ||
        (error = predefine(MPI_COMM_SELF, "MPI_COMM_SELF", self_context, job.rank, 1, &self)))
        return error;
    error_set_defaults(KIND_COMM, &self->scope, &world->scope);
    return parent_connect(world);
}

static int delete_attributes(struct comm *comm)
{
    return attributes_clear(&comm->attributes, KIND_COMM, comm->scope.object.handle);
}

int comms_delete_attributes(void)
{
    int error = delete_attributes(self);
    return error ? error : delete_attributes(world);
}

static void retire(struct comm *comm)
{
    if (comm->buffer)
        bsend_detach_comm(comm);
    comm->freed = true;
    comm_release(comm);
}

void comms_finish(void)
{
    error_set_defaults(KIND_COMM, NULL, NULL);
    object_withdraw_predefined(KIND_COMM);
    retire(self);
    retire(world);
    self = world = NULL;
}

int kith_comm_free(struct comm **comm)
{
    if (*comm == world || *comm == self)
        return error_raise(MPI_ERR_COMM, "comm is %s, which cannot be freed",
                           *comm == world ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    if ((*comm)->freed)
        return error_raise(MPI_ERR_COMM, "comm has already been freed");
    int error = delete_attributes(*comm);
    if (error)
        return error;
    retire(*comm);
    *comm = NULL;
    return MPI_SUCCESS;
}

int comm_check_intra(const struct comm *comm, const char *name)
{
    if (comm->remote)
        return error_raise(MPI_ERR_COMM, "%s is an intercommunicator", name);
    return MPI_SUCCESS;
}

int comm_check_inter(const struct comm *comm, const char *name)
{
    if (!comm->remote)
        return error_raise(MPI_ERR_COMM, "%s is not an intercommunicator", name);
    return MPI_SUCCESS;
}

int kith_comm_rank(struct comm *comm, int *rank)
{
    *rank = comm->rank;
    return MPI_SUCCESS;
}

int kith_comm_size(struct comm *comm, int *size)
{
    *size = comm->size;
    return MPI_SUCCESS;
}

int kith_comm_group(struct comm *comm, struct group **group)
{
    *group = group_for_user(comm->group);
    return MPI_SUCCESS;
}

int kith_comm_test_inter(struct comm *comm, int *flag)
{
    *flag = comm->remote != NULL;
    return MPI_SUCCESS;
}

int kith_comm_remote_size(struct comm *comm, int *size)
{
    int error = comm_check_inter(comm, "comm");
    if (!error)
        *size = comm->peer_count;
    return error;
}

int kith_comm_remote_group(struct comm *comm, struct group **group)
{
    int error = comm_check_inter(comm, "comm");
    if (!error)
        *group = group_for_user(comm->remote);
    return error;
}

static int compare(const struct comm *first, const struct comm *second)
{
    if (first == second)
        return MPI_IDENT;
    if (!first->remote != !second->remote)
        return MPI_UNEQUAL;
    int local = group_compare(first->group, second->group);
    int remote = first->remote ? group_compare(first->remote, second->remote) : MPI_IDENT;
    if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        return MPI_UNEQUAL;
    return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

int kith_comm_compare(struct comm *comm1, struct comm *comm2, int *result)
{
    *result = compare(comm1, comm2);
    return MPI_SUCCESS;
}
