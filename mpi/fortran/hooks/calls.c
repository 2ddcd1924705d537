/* Fortran's errors, and what its collectives need. */
#include "fortran/hooks/calls.h"

#include <stdlib.h>

#include "comm/topology.h"
#include "gpu/detect.h"
#include "p2p/request.h"
#include "runtime/engine.h"

MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

int fortran_call_finish(struct fortran_call call, int error)
{
    if (error && call.kind == KIND_DATATYPE)
        error = error_dispatch(KIND_COMM, NULL, error, call.name);
    else if (error)
        error = error_dispatch(call.kind, object_find(call.kind, call.handle), error, call.name);
    engine_leave();
    return error;
}

int kith_fortran_fail(struct fortran_call call, int class, const char *text)
{
    engine_enter();
    return fortran_call_finish(call, error_raise(class, "%s", text));
}

int kith_fortran_check_copyable(struct fortran_call call, const struct section *section)
{
    if (!gpu_holds(section->base, NULL, section->block_bytes))
        return MPI_SUCCESS;
    return kith_fortran_fail(call, MPI_ERR_BUFFER,
                             "a buffer is an array section with gaps in a GPU's memory; pass a "
                             "contiguous one, with a datatype for the gaps");
}

static int count_peers(const struct comm *comm, enum fortran_peers which)
{
    if (which == PEERS_ALL)
        return (comm->remote ? comm->remote : comm->group)->size;
    const struct process_topology *topology = topology_of(comm);
    if (!topology)
        return 0;
    return which == PEERS_SOURCES ? topology->in.degree : topology->out.degree;
}

int kith_fortran_count_peers(MPI_Comm handle, enum fortran_peers which)
{
    engine_enter();
    const struct comm *comm = object_find(KIND_COMM, (intptr_t)handle);
    int count = comm ? count_peers(comm, which) : 0;
    engine_leave();
    return count;
}

/* Stands in for a request's operations, so that other requests pay nothing. */
struct stand_in {
    struct request_ops ops;
    const struct request_ops *watched;
    request_watcher *watcher;
    void *state;
};

static struct stand_in *announce(const struct request *request, enum request_event event)
{
    struct stand_in *watch = container_of(request->ops, struct stand_in, ops);
    watch->watcher(watch->state, event);
    return watch;
}

static int watched_start(struct request *request)
{
    return announce(request, REQUEST_STARTING)->watched->start(request);
}

static int watched_report(struct request *request, MPI_Status *status)
{
    const struct request_ops *watched = announce(request, REQUEST_REPORTED)->watched;
    return watched->report ? watched->report(request, status) : request->error;
}

static void watched_destroy(struct request *request)
{
    struct stand_in *watch = announce(request, REQUEST_FREED);
    request->ops = watch->watched;
    free(watch);
    if (request->ops->destroy)
        request->ops->destroy(request);
}

void kith_fortran_watch_request(MPI_Request handle, request_watcher *watcher, void *state)
{
    engine_enter();
    struct request *request = request_find(handle);
    struct stand_in *watch = allocate_or_abort(sizeof *watch);
    *watch = (struct stand_in){*request->ops, request->ops, watcher, state};
    if (watch->ops.start)
        watch->ops.start = watched_start;
    watch->ops.report = watched_report;
    watch->ops.destroy = watched_destroy;
    request->ops = &watch->ops;
    engine_leave();
}
