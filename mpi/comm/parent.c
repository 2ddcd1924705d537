#include "comm/parent.h"

#include "calls/comm.h"
#include "calls/dynamic.h"
#include "comm/connection.h"
#include "comm/port.h"
#include "runtime/job.h"

/* The user may free it, and much later its handle may be given to another. */
static struct {
    intptr_t handle;
    uint64_t context;
} parent_comm;

int parent_connect(struct comm *world)
{
    if (!*job.parent_port)
        return MPI_SUCCESS;
    struct approach approach = {0};
    struct reason why;
    if (world->rank == 0 && !port_connect(job.parent_port, 0, &approach.bridge, &why))
        (void)approach_fail(&approach, MPI_ERR_SPAWN, "cannot connect to the parent: %.220s",
                            why.text);
    struct comm *made;
    int error = connection_make(world, 0, &approach, &made);
    if (error)
        return error;
    parent_comm.handle = made->scope.object.handle;
    parent_comm.context = made->context;
    return kith_comm_set_name(made, "MPI_COMM_PARENT");
}

int kith_comm_get_parent(struct comm **parent)
{
    struct comm *found = parent_comm.handle ? object_find(KIND_COMM, parent_comm.handle) : NULL;
    *parent = found && found->context == parent_comm.context && !found->freed ? found : NULL;
    return MPI_SUCCESS;
}
