/* Splitting a communicator by what its processes share, and asking what there is to share.
 *
 * Processes are on one machine when they have proved that they share memory. hwloc tells the parts
 * of a machine apart. */
#include <strings.h>

#include "calls/comm.h"
#include "calls/environment.h"
#include "comm/context.h"
#include "locality/topology.h"
#include "runtime/job.h"
#include "runtime/session.h"
#include "runtime/text.h"

#define RESOURCE_KEY "mpi_hw_resource_type"
#define PSET_KEY "mpi_pset_name"
#define HWLOC_PREFIX "hwloc://"
#define SHARED_MEMORY "mpi_shared_memory"

enum { NAME_ROOM = 32 };

/* Never negative, and so never MPI_UNDEFINED. */
static int64_t colour_of(uint64_t whole, uint64_t part)
{
    return (int64_t)(context_derive(whole, CONTEXT_COMBINED, part) >> 1);
}

static int64_t machine_colour(void)
{
    return colour_of(peer_neighbourhood(job.peers[job.rank]), 0);
}

static int locate(int parts[TOPOLOGY_LEVELS])
{
    struct reason why;
    return topology_locate(parts, &why) ? MPI_SUCCESS : error_raise(MPI_ERR_OTHER, "%s", why.text);
}

static const char *resource_name(int level, char name[NAME_ROOM])
{
    snprintf(name, NAME_ROOM, HWLOC_PREFIX "%s", topology_level_name(level));
    return name;
}

static int level_of_resource(const char *resource)
{
    resource += strspn(resource, " \t");
    if (strncasecmp(resource, HWLOC_PREFIX, strlen(HWLOC_PREFIX)) == 0)
        resource += strlen(HWLOC_PREFIX);
    return topology_level_named(resource);
}

/* Leaves `colour` alone unless this process is within one such resource. */
static int resource_colour(const char *resource, int64_t *colour)
{
    if (text_is(resource, SHARED_MEMORY)) {
        *colour = machine_colour();
        return MPI_SUCCESS;
    }
    if (!resource)
        return MPI_SUCCESS;
    int parts[TOPOLOGY_LEVELS], error = locate(parts);
    int level = error ? -1 : level_of_resource(resource);
    if (level >= 0 && parts[level] >= 0)
        *colour = colour_of(machine_colour(), parts[level]);
    return error;
}

/* The resource that one of Open MPI's own types stands for, or NULL. Like Open MPI, Kith knows of
 * nothing larger than a machine. */
static const char *resource_of_extension(int type)
{
#ifdef ABI_HAS_OPEN_MPI_EXTENSIONS
    static const char *const resources[] = {
        [OMPI_COMM_TYPE_HWTHREAD] = "PU",         [OMPI_COMM_TYPE_CORE] = "Core",
        [OMPI_COMM_TYPE_L1CACHE] = "L1Cache",     [OMPI_COMM_TYPE_L2CACHE] = "L2Cache",
        [OMPI_COMM_TYPE_L3CACHE] = "L3Cache",     [OMPI_COMM_TYPE_SOCKET] = "Package",
        [OMPI_COMM_TYPE_NUMA] = "NUMANode",       [OMPI_COMM_TYPE_BOARD] = SHARED_MEMORY,
        [OMPI_COMM_TYPE_HOST] = SHARED_MEMORY,    [OMPI_COMM_TYPE_CU] = SHARED_MEMORY,
        [OMPI_COMM_TYPE_CLUSTER] = SHARED_MEMORY,
    };
    if (type >= 0 && type <= OMPI_COMM_TYPE_CLUSTER)
        return resources[type];
#endif
    (void)type;
    return NULL;
}

static int choose_colour(const struct comm *comm, int type, const struct info *info,
                         int64_t *colour)
{
    const char *resource = info_get(info, RESOURCE_KEY), *pset_name = info_get(info, PSET_KEY);
    if (type == MPI_UNDEFINED)
        return MPI_SUCCESS;
    if (type == MPI_COMM_TYPE_SHARED || type == MPI_COMM_TYPE_HW_UNGUIDED)
        return resource_colour(SHARED_MEMORY, colour);
    if (resource_of_extension(type)) {
        /* A process that is not within one such resource is alone, and not left out. */
        *colour = colour_of(comm->context, comm->rank);
        return resource_colour(resource_of_extension(type), colour);
    }
    if (type != MPI_COMM_TYPE_HW_GUIDED && type != MPI_COMM_TYPE_RESOURCE_GUIDED)
        return error_raise(MPI_ERR_ARG, "split_type is %d, which is no MPI_COMM_TYPE", type);
    if (type == MPI_COMM_TYPE_HW_GUIDED || !pset_name)
        return resource_colour(resource, colour);
    if (resource)
        return error_raise(MPI_ERR_INFO, "info has both " RESOURCE_KEY " and " PSET_KEY);
    struct pset pset;
    if (comm->group->session && pset_find(pset_name, &pset))
        *colour = colour_of(job.id, pset.first);
    return MPI_SUCCESS;
}

/* Records what `comm` stands for, in its hints and in the caller's info. */
static int name_resource(const char *resource, struct comm *comm, MPI_Info info)
{
    int error = comm->hints ? MPI_SUCCESS : info_new(NULL, &comm->hints);
    if (!error)
        error = info_set(comm->hints, RESOURCE_KEY, resource);
    threadsafe_enter();
    struct info *users = object_find(KIND_INFO, (intptr_t)info);
    if (!error && users)
        error = info_set(users, RESOURCE_KEY, resource);
    threadsafe_leave();
    return error;
}

/* Splits at the highest level that parts the processes, which are all on one machine. A level
 * parts all of them or none, so all stop at the same one. */
static int split_within_machine(struct comm *comm, int key, MPI_Info info, struct comm **part)
{
    int parts[TOPOLOGY_LEVELS], failure = locate(parts);
    for (int level = 0; level < TOPOLOGY_LEVELS; level++) {
        bool spread = failure || parts[level] == TOPOLOGY_SPREAD;
        int error = comm_split(comm, spread ? MPI_UNDEFINED : parts[level], key, part);
        if (error || !*part)
            return error ? error : failure;
        char name[NAME_ROOM];
        if ((*part)->size < comm->size)
            return name_resource(resource_name(level, name), *part, info);
        comm_release(*part);
    }
    *part = NULL;
    return MPI_SUCCESS;
}

/* `part` holds the split by machine. That is the answer unless it has left `comm` whole. */
static int refine(struct comm *comm, int key, MPI_Info info, struct comm **part)
{
    if (comm->remote || (*part)->size < comm->size)
        return name_resource(SHARED_MEMORY, *part, info);
    comm_release(*part);
    *part = NULL;
    return split_within_machine(comm, key, info, part);
}

/* A process that cannot choose a colour still takes part, so that the others do not hang. */
int kith_comm_split_type(struct comm *comm, int split_type, int key, MPI_Info info,
                         struct comm **newcomm)
{
    struct info *hints;
    int error = info_copy_hints(info, &hints);
    if (error)
        return error;
    int64_t colour = MPI_UNDEFINED;
    int failure = choose_colour(comm, split_type, hints, &colour);
    struct comm *part = NULL;
    error = comm_split(comm, colour, key, &part);
    if (!error && part && split_type == MPI_COMM_TYPE_HW_UNGUIDED)
        error = refine(comm, key, info, &part);
    if (!error && part)
        error = comm_set_hints(part, hints);
    info_free(hints);
    if (error && part)
        comm_release(part);
    *newcomm = part;
    return error ? error : failure;
}

int kith_get_hw_resource_info(struct info **hw_info)
{
    int parts[TOPOLOGY_LEVELS], error;
    struct info *info;
    if ((error = locate(parts)) || (error = info_new(NULL, &info)))
        return error;
    char name[NAME_ROOM];
    for (int level = 0; level < TOPOLOGY_LEVELS && !error; level++)
        if (parts[level] != TOPOLOGY_ABSENT)
            error = info_set_bool(info, resource_name(level, name), parts[level] >= 0);
    return info_deliver(error, info, hw_info);
}
