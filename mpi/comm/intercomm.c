/* Making an intercommunicator from two groups, and one group from an intercommunicator. */
#include <stdlib.h>

#include "calls/comm.h"
#include "coll/coll.h"
#include "comm/bridge.h"
#include "comm/context.h"
#include "comm/create.h"
#include "runtime/check.h"
#include "runtime/job.h"

/* What the leaders tell each other, and then their groups. */
struct introduction {
    uint64_t context;
    int64_t size; /* of a group; to a leader's own group, it may be one of these instead: */
};

enum { NO_OTHER_GROUP = 0, LEADER_FAILED = -1 };

/* The caller frees them. This process is their witness. */
static struct peer_record *describe_members(const struct group *group)
{
    struct peer_record *records = allocate_or_abort(group->size * sizeof *records);
    for (int rank = 0; rank < group->size; rank++)
        records[rank] = peer_describe(group->members[rank], job.peers[job.rank]);
    return records;
}

static int learn_members(const struct group *local, const struct peer_record *records, int size,
                         const struct peer *witness, struct group **remote)
{
    struct peer **members = malloc(size * sizeof *members);
    if (!members)
        return error_no_memory(size * sizeof *members);
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < size && !error; rank++) {
        error = peer_learn(&records[rank], witness, &members[rank]);
        if (!error && group_rank_of(local, members[rank]) != MPI_UNDEFINED)
            error = error_raise(MPI_ERR_COMM, "remote rank %d is in the local group too", rank);
    }
    if (!error)
        error = group_new(local->session, members, size, remote);
    free(members);
    return error;
}

static int meet_other_leader(const struct group *local, const struct bridge *bridge,
                             struct introduction *other, struct group **remote)
{
    struct introduction own = {context_fresh(), local->size};
    bridge_swap(bridge, &own, sizeof own, other, sizeof *other);
    other->context = context_derive(own.context + other->context, CONTEXT_COMBINED, 0);

    struct peer_record *mine = describe_members(local);
    struct peer_record *theirs = allocate_or_abort(other->size * sizeof *theirs);
    bridge_swap(bridge, mine, own.size * sizeof *mine, theirs, other->size * sizeof *theirs);
    int error = learn_members(local, theirs, (int)other->size, bridge->other, remote);
    free(mine);
    free(theirs);
    return error;
}

/* Gives the others the `remote` that the leader has. */
static int share_remote_group(struct comm *local, int leader, int size, struct group **remote)
{
    size_t bytes = size * sizeof(struct peer_record);
    struct peer_record *records = *remote ? describe_members(*remote) : allocate_or_abort(bytes);
    int error = coll_bcast(local, records, bytes, leader);
    if (!error && !*remote)
        error = learn_members(local->group, records, size, local->peers[leader], remote);
    free(records);
    return error;
}

int intercomm_join_groups(struct comm *local, int leader, const struct bridge *bridge,
                          int leader_error, struct comm **intercomm)
{
    struct introduction other = {.size = NO_OTHER_GROUP};
    struct group *remote = NULL;
    if (!leader_error && bridge->other)
        leader_error = meet_other_leader(local->group, bridge, &other, &remote);
    if (leader_error)
        other.size = LEADER_FAILED;
    int error = coll_bcast(local, &other, sizeof other, leader);
    if (leader_error)
        return leader_error;
    if (!error && other.size == LEADER_FAILED)
        return error_raise(MPI_ERR_ARG, "the call failed on the leader, rank %d", leader);

    *intercomm = NULL;
    if (!error && other.size != NO_OTHER_GROUP &&
        !(error = share_remote_group(local, leader, (int)other.size, &remote)))
        error =
            comm_new(NULL, other.context, local->group, remote, local->scope.errhandler, intercomm);
    group_release(remote);
    return error;
}

/* It has a context of its own, so no receive on peer_comm can take the leaders' messages. */
static int bridge_over_comm(MPI_Comm peer_comm, int remote_leader, int tag, struct bridge *bridge)
{
    const struct comm *comm = object_find(KIND_COMM, (intptr_t)peer_comm);
    int error;
    if ((error = check_handle(comm, KIND_COMM, (intptr_t)peer_comm, "peer_comm")) ||
        (error = check_rank(remote_leader, "remote_leader", comm->peer_count)) ||
        (error = check_tag(tag, "tag")))
        return error;
    *bridge = (struct bridge){.other = comm->peers[remote_leader],
                              .context = context_derive(comm->context, CONTEXT_LEADERS, 0),
                              .tag = tag,
                              .own_name = comm->rank,
                              .other_name = remote_leader};
    return MPI_SUCCESS;
}

static int check_remote_leader(const struct group *local, struct bridge *bridge)
{
    if (group_rank_of(local, bridge->other) == MPI_UNDEFINED)
        return MPI_SUCCESS;
    bridge->other = NULL;
    return error_raise(MPI_ERR_RANK, "remote_leader is a process of the local group");
}

int kith_intercomm_create(struct comm *local_comm, int local_leader, MPI_Comm peer_comm,
                          int remote_leader, int tag, struct comm **newintercomm)
{
    int error;
    if ((error = comm_check_intra(local_comm, "local_comm")) ||
        (error = check_rank(local_leader, "local_leader", local_comm->size)))
        return error;
    struct bridge bridge = {0};
    if (local_comm->rank == local_leader &&
        !(error = bridge_over_comm(peer_comm, remote_leader, tag, &bridge)))
        error = check_remote_leader(local_comm->group, &bridge);
    return intercomm_join_groups(local_comm, local_leader, &bridge, error, newintercomm);
}

static int bridge_to_group(const struct group *local, MPI_Group remote_group, int remote_leader,
                           uint64_t tag_hash, struct bridge *bridge)
{
    const struct group *remote = object_find(KIND_GROUP, (intptr_t)remote_group);
    int error;
    if ((error = check_handle(remote, KIND_GROUP, (intptr_t)remote_group, "remote_group")) ||
        remote->size == 0 || (error = check_rank(remote_leader, "remote_leader", remote->size)))
        return error;
    if (group_overlap(local, remote))
        return error_raise(MPI_ERR_GROUP, "local_group and remote_group overlap");
    uint64_t both = context_hash_group(local) + context_hash_group(remote);
    *bridge = (struct bridge){.other = remote->members[remote_leader],
                              .context = context_derive(tag_hash, CONTEXT_LEADERS, both)};
    return MPI_SUCCESS;
}

static int join_bare_groups(const struct creation *creation, struct group *group, int leader,
                            MPI_Group remote_group, int remote_leader, struct comm **intercomm)
{
    struct comm *local;
    int error;
    if ((error = check_rank(leader, "local_leader", group->size)) ||
        (error = creation_connect(creation, group, &local)))
        return error;
    struct bridge bridge = {0};
    if (group->rank == leader)
        error = bridge_to_group(group, remote_group, remote_leader, creation->tag_hash, &bridge);
    error = intercomm_join_groups(local, leader, &bridge, error, intercomm);
    comm_release(local);
    return error;
}

int kith_intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                      MPI_Group remote_group, int remote_leader,
                                      const char *stringtag, MPI_Info info,
                                      MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
    struct creation creation;
    struct group *group;
    struct comm *comm = NULL;
    int error;
    if (!(error = creation_begin(stringtag, info, errhandler, newintercomm, &creation)) &&
        !(error = creation_find_own_group(local_group, "local_group", &group)) && group->size)
        error =
            join_bare_groups(&creation, group, local_leader, remote_group, remote_leader, &comm);
    return creation_end(&creation, error, comm);
}

static bool precedes(struct process_id first, struct process_id second)
{
    return first.job != second.job ? first.job < second.job : first.rank < second.rank;
}

int kith_intercomm_merge(struct comm *intercomm, int high, struct comm **newintracomm)
{
    int error = comm_check_inter(intercomm, "intercomm");
    if (error)
        return error;
    uint64_t context = context_next_child(intercomm);
    bool mine = high, theirs;
    if ((error =
             bridge_swap_groups(intercomm, context, &mine, sizeof mine, &theirs, sizeof theirs)))
        return error;

    struct group *local = intercomm->group, *remote = intercomm->remote, *merged;
    bool low = mine != theirs ? theirs : precedes(local->members[0]->id, remote->members[0]->id);
    if ((error = group_union(low ? local : remote, low ? remote : local, &merged)))
        return error;
    error = comm_new(intercomm, context, merged, NULL, intercomm->scope.errhandler, newintracomm);
    group_release(merged);
    return error;
}
