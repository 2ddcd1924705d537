/* MPI_Comm_split, on both sorts of communicator. */
#include <stdlib.h>

#include "calls/comm.h"
#include "coll/coll.h"
#include "comm/bridge.h"
#include "comm/context.h"

/* What each process tells the others. */
struct wish {
    int64_t colour;
    int32_t key;
    int32_t rank; /* NO_RANK for one that wants no communicator */
};

enum { NO_RANK = -1 };

static int compare_wishes(const void *first, const void *second)
{
    const struct wish *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* The members of `from` that wish for `colour`, in order of key. Spoils `wishes`. */
static int group_of_colour(struct group *from, struct wish *wishes, int64_t colour,
                           struct group **group)
{
    int *ranks = malloc(from->size * sizeof *ranks), count = 0;
    if (!ranks)
        return error_no_memory(from->size * sizeof *ranks);
    for (int i = 0; i < from->size; i++)
        if (wishes[i].rank != NO_RANK && wishes[i].colour == colour)
            wishes[count++] = wishes[i];
    qsort(wishes, count, sizeof *wishes, compare_wishes);
    for (int i = 0; i < count; i++)
        ranks[i] = wishes[i].rank;
    int error = group_select(from, ranks, count, group);
    free(ranks);
    return error;
}

/* `all` gets the local group's wishes, and then the remote group's. */
static int gather_wishes(struct comm *parent, uint64_t context, struct wish mine, struct wish *all)
{
    int error = coll_allgather(parent, &mine, sizeof mine, all);
    if (error || !parent->remote)
        return error;
    return bridge_swap_groups(parent, context, all, parent->size * sizeof *all, all + parent->size,
                              parent->peer_count * sizeof *all);
}

static int grant_wish(struct comm *parent, uint64_t context, int64_t colour, struct wish *all,
                      struct comm **comm)
{
    struct group *group = NULL, *remote = NULL;
    int error = group_of_colour(parent->group, all, colour, &group);
    if (!error && parent->remote)
        error = group_of_colour(parent->remote, all + parent->size, colour, &remote);
    if (!error && (!remote || remote->size))
        error = comm_new(parent, context_derive(context, CONTEXT_COMBINED, colour), group, remote,
                         parent->scope.errhandler, comm);
    group_release(group);
    group_release(remote);
    return error;
}

int comm_split(struct comm *parent, int64_t colour, int key, struct comm **comm)
{
    uint64_t context = context_next_child(parent);
    size_t count = (size_t)parent->size + (parent->remote ? parent->peer_count : 0);
    struct wish *all = malloc(count * sizeof *all);
    if (!all)
        return error_no_memory(count * sizeof *all);
    struct wish mine = {colour, key, colour == MPI_UNDEFINED ? NO_RANK : parent->rank};
    int error = gather_wishes(parent, context, mine, all);
    *comm = NULL;
    if (!error && colour != MPI_UNDEFINED)
        error = grant_wish(parent, context, colour, all, comm);
    free(all);
    return error;
}

/* A process with a bad colour still takes part, so that the others do not hang. */
int kith_comm_split(struct comm *comm, int color, int key, struct comm **newcomm)
{
    int error = comm_split(comm, color < 0 ? MPI_UNDEFINED : color, key, newcomm);
    if (!error && color < 0 && color != MPI_UNDEFINED)
        return error_raise(MPI_ERR_ARG, "color is %d, which is negative and not MPI_UNDEFINED",
                           color);
    return error;
}
