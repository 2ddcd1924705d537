#include "rma/aim.h"

#include "gpu/order.h"

int check_fence_epoch(struct win *win, int rank)
{
    if (likely(win->epoch == EPOCH_FENCE))
        return MPI_SUCCESS;
    if (win->epoch != EPOCH_NONE || !win->fenced)
        return error_raise(MPI_ERR_RMA_SYNC,
                           "no access epoch is open on rank %d; call MPI_Win_fence, MPI_Win_start "
                           "or MPI_Win_lock first",
                           rank);
    win->epoch = EPOCH_FENCE;
    return MPI_SUCCESS;
}

int raise_outside(const struct target *target, struct aim aim)
{
    if (aim.disp < 0)
        return error_raise(MPI_ERR_DISP, "target_disp is %lld, which is negative",
                           (long long)aim.disp);
    return error_raise(MPI_ERR_RMA_RANGE,
                       "target_disp is %lld and target_count %lld, which reaches outside the %lld "
                       "bytes of the window on rank %d (its disp_unit is %lld)",
                       (long long)aim.disp, (long long)aim.count, (long long)target->size, aim.rank,
                       (long long)target->disp_unit);
}

static int report_access(struct request *request, MPI_Status *status)
{
    (void)status;
    if (!request->error)
        return MPI_SUCCESS;
    const struct win *win = object_find(KIND_WIN, (intptr_t)request->state);
    if (win)
        error_blame(KIND_WIN, &win->scope);
    return error_raise(request->error, "the access lay outside the target's attached memory");
}

static int send_packets(struct win *win, int rank, const struct access *access,
                        struct request **request)
{
    static const struct request_ops ops = {.report = report_access};
    if (!request)
        return origin_send_access(win, rank, access, NULL);
    int error = request_new(&ops, NULL, request);
    if (error)
        return error;
    (*request)->state = (void *)win->scope.object.handle;
    if ((error = origin_send_access(win, rank, access, *request)))
        request_destroy(*request);
    return error;
}

int access_perform(struct win *win, int rank, const struct access *access, struct request **request)
{
    const struct target *target = &win->targets[rank];
    if (access->there.bytes == 0)
        return access_finish(win, request);
    gpu_order(access->sent);
    gpu_order(access->fetched);
    if (rank == win->rank)
        gpu_order(access->there);
    if (!target->mapped && rank == win->rank && !win_has_attached(win, &access->there))
        return raise_unattached(rank);
    if (target->mapped || rank == win->rank)
        access_apply(access, target->control);
    else if (!access_by_cma(win, rank, access))
        return send_packets(win, rank, access, request);
    win->stored |= access->action == ACTION_PUT;
    return access_finish(win, request);
}
