/* Put and get. */
#include "calls/rma.h"
#include "rma/aim.h"

static ALWAYS_INLINE int put(struct data sent, struct aim aim, struct win *win,
                             struct request **request)
{
    if (unlikely(aim.rank == MPI_PROC_NULL))
        return access_finish(win, request);
    struct data there = {0};
    int error = locate(win, aim, &there);
    if (error || (error = fit(&sent, "origin", &there, "target")))
        return error;
    if (unlikely(!win->targets[aim.rank].mapped || sent.type || there.type) ||
        either_is_on_gpu(there.base, sent.base, sent.bytes))
        return access_perform(win, aim.rank,
                              &(struct access){.action = ACTION_PUT, .there = there, .sent = sent},
                              request);
    move_bytes(there.base, sent.base, sent.bytes);
    win->stored = true;
    return access_finish(win, request);
}

__attribute__((noinline)) static int put_anyhow(const void *origin_addr, MPI_Count origin_count,
                                                struct datatype *origin_datatype, int target_rank,
                                                MPI_Aint target_disp, MPI_Count target_count,
                                                struct datatype *target_datatype, struct win *win)
{
    return put(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, NULL);
}

ALWAYS_INLINE int kith_put(const void *origin_addr, MPI_Count origin_count,
                           struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                           MPI_Count target_count, struct datatype *target_datatype,
                           struct win *win)
{
    struct aim aim = {target_rank, target_disp, origin_count, origin_datatype};
    char *there;
    if (unlikely(origin_datatype != target_datatype || origin_count != target_count ||
                 !(there = plain_place(win, aim))))
        return put_anyhow(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                          target_count, target_datatype, win);
    struct data sent = data_of(origin_addr, origin_count, origin_datatype);
    win->stored = true;
    move_bytes(there, sent.base, sent.bytes);
    return MPI_SUCCESS;
}

int kith_rput(const void *origin_addr, MPI_Count origin_count, struct datatype *origin_datatype,
              int target_rank, MPI_Aint target_disp, MPI_Count target_count,
              struct datatype *target_datatype, struct win *win, struct request **request)
{
    return put(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, request);
}

static ALWAYS_INLINE int get(struct data fetched, struct aim aim, struct win *win,
                             struct request **request)
{
    if (unlikely(aim.rank == MPI_PROC_NULL))
        return access_finish(win, request);
    struct data there = {0};
    int error = locate(win, aim, &there);
    if (error || (error = fit(&there, "target", &fetched, "origin")))
        return error;
    if (unlikely(!win->targets[aim.rank].mapped || fetched.type || there.type) ||
        either_is_on_gpu(there.base, fetched.base, there.bytes))
        return access_perform(
            win, aim.rank,
            &(struct access){.action = ACTION_GET, .there = there, .fetched = fetched}, request);
    move_bytes(fetched.base, there.base, there.bytes);
    return access_finish(win, request);
}

__attribute__((noinline)) static int get_anyhow(void *origin_addr, MPI_Count origin_count,
                                                struct datatype *origin_datatype, int target_rank,
                                                MPI_Aint target_disp, MPI_Count target_count,
                                                struct datatype *target_datatype, struct win *win)
{
    return get(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, NULL);
}

ALWAYS_INLINE int kith_get(void *origin_addr, MPI_Count origin_count,
                           struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                           MPI_Count target_count, struct datatype *target_datatype,
                           struct win *win)
{
    struct aim aim = {target_rank, target_disp, origin_count, origin_datatype};
    const char *there;
    if (unlikely(origin_datatype != target_datatype || origin_count != target_count ||
                 !(there = plain_place(win, aim))))
        return get_anyhow(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                          target_count, target_datatype, win);
    struct data fetched = data_of(origin_addr, origin_count, origin_datatype);
    move_bytes(fetched.base, there, fetched.bytes);
    return MPI_SUCCESS;
}

int kith_rget(void *origin_addr, MPI_Count origin_count, struct datatype *origin_datatype,
              int target_rank, MPI_Aint target_disp, MPI_Count target_count,
              struct datatype *target_datatype, struct win *win, struct request **request)
{
    return get(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, request);
}
