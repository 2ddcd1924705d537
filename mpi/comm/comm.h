/* Communicators.
 *
 * A message carries its communicator's context and the sender's rank in its own group. Contexts
 * are even; collectives use the odd one above, so that wildcards never match them. context.h says
 * where they come from. */
#ifndef KITH_COMM_H
#define KITH_COMM_H

#include "comm/group.h"
#include "comm/topology_base.h"
#include "runtime/attribute.h"
#include "runtime/error.h"

struct comm {
    struct error_scope scope;
    uint64_t context;
    int rank, size;      /* in the local group */
    int peer_count;      /* the size of the group that ranks in sends and receives refer to */
    bool freed;          /* by the user, while operations still hold it */
    struct peer **peers; /* the members of that group */
    struct group *group;
    struct group *remote; /* NULL in an intracommunicator */

    uint32_t collectives_begun;    /* belongs to coll/, and starts at 0 */
    uint32_t collectives_blocking; /* likewise */
    uint32_t collectives_prepared; /* likewise */
    uint32_t gpu_allreduces;       /* belongs to gpu/, and starts at 0 */
    uint8_t gpu_standing;          /* likewise */
    struct bsend_buffer *buffer;   /* belongs to p2p/, and starts as NULL */
    struct request *orphans;       /* likewise: those that the user freed while they ran */
    struct topology *topology;     /* holds a reference; may be NULL */

    uint64_t children;           /* how many contexts have been derived from this one */
    uint64_t lineage;            /* see stuck/leftovers.h */
    struct comm *next_in_bucket; /* of the set of live contexts */
    struct attributes attributes;
    struct info *hints; /* those that are not at their defaults; may be NULL */
    char *name;         /* may be NULL */
};

/* Makes MPI_COMM_WORLD and MPI_COMM_SELF, and meets the parents of a spawned job. */
int comms_start(void);

/* The steps of MPI_Finalize: the attributes of MPI_COMM_SELF, then those of MPI_COMM_WORLD, and
 * later the two themselves. */
int comms_delete_attributes(void);
void comms_finish(void);

/* A communicator with nothing but these parts, each of which it holds. `parent` is one that all its
 * processes have until they have made this one. It may be NULL, and so may `remote`. */
int comm_new(const struct comm *parent, uint64_t context, struct group *group, struct group *remote,
             struct errhandler *errhandler, struct comm **comm);

/* The next three are collective over `parent`, in the sense that all its processes call them in one
 * order. The result has the parent's error handler, and no attributes, hints or topology; drop it
 * with comm_release. Only the split sends messages. */
int comm_duplicate(struct comm *parent, struct comm **comm);

/* `parent` is an intracommunicator, and `group` part of its group. Processes may pass groups that
 * do not overlap. One that is not in its `group` gets NULL. */
int comm_from_group(struct comm *parent, struct group *group, struct comm **comm);

/* As MPI_Comm_split, with any colour. MPI_UNDEFINED gives NULL. */
int comm_split(struct comm *parent, int64_t colour, int key, struct comm **comm);

/* Takes from `info`, which may be NULL, the hints that communicators know. */
int comm_set_hints(struct comm *comm, const struct info *info);

/* Raise MPI_ERR_COMM, naming the argument, for the other sort of communicator. */
int comm_check_intra(const struct comm *comm, const char *name);
int comm_check_inter(const struct comm *comm, const char *name);

void comm_destroy(struct comm *comm);

static inline MPI_Comm comm_handle(const struct comm *comm)
{
    return comm ? (MPI_Comm)comm->scope.object.handle : MPI_COMM_NULL;
}

static inline void comm_hold(struct comm *comm)
{
    object_hold(&comm->scope.object);
}

/* Never calls the user's code. */
static inline void comm_release(struct comm *comm)
{
    if (unlikely(object_drop(&comm->scope.object)))
        comm_destroy(comm);
}

#endif
