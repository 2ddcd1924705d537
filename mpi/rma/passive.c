/* Synchronisation by the origin alone: locks and flushes.
 *
 * A target has one lock, in its control block. Neighbours take tickets for it themselves, and the
 * target's server takes them for everyone else who cannot get the lock by RDMA. */
#include "calls/rma.h"
#include "p2p/channel.h"
#include "rma/exposure.h"
#include "rma/origin.h"
#include "rma/server.h"
#include "runtime/check.h"
#include "stuck/wait.h"

static uint64_t waiting_bit(int rank)
{
    return UINT64_C(1) << (unsigned)rank % 64;
}

static void await_turn(struct win *win, struct control_block *control, bool exclusive)
{
    uint64_t ticket = ticket_take(control, exclusive), bit = waiting_bit(win->rank);
    for (struct wait wait = {0}; !ticket_is_due(control, ticket, exclusive);) {
        /* The ticket is tried again after the bit is set, so no return goes unnoticed. */
        if (atomic_load(&control->waiting_neighbours) & bit)
            wait_turn(&wait, NULL, NULL);
        else
            atomic_fetch_or(&control->waiting_neighbours, bit);
    }
}

static void wake_waiting(struct win *win, struct control_block *control)
{
    uint64_t waiting = atomic_exchange(&control->waiting_neighbours, 0);
    for (int rank = 0; rank < win->size; rank++)
        if (waiting & waiting_bit(rank) && win->targets[rank].control && rank != win->rank)
            channel_wake(win->comm->peers[rank]);
}

void win_return_ticket(struct win *win, int rank, bool exclusive)
{
    struct control_block *control = win->targets[rank].control;
    atomic_fetch_add(&control->tickets_returned, ticket_step(exclusive));
    if (atomic_load(&control->waiting_neighbours))
        wake_waiting(win, control);
    if (!atomic_load(&control->owner_waits))
        return;
    if (rank == win->rank)
        server_grant_locks(win);
    else
        origin_send_order(win, rank, ACTION_RECHECK_LOCK);
}

static void acquire(struct win *win, int rank, enum hold hold)
{
    struct target *target = &win->targets[rank];
    target->hold = hold;
    if (hold != HOLD_UNCHECKED && target->control)
        await_turn(win, target->control, hold == HOLD_EXCLUSIVE);
    else if (hold != HOLD_UNCHECKED && exposure_lock(win, rank, hold == HOLD_EXCLUSIVE))
        target->held_by_rdma = true;
    else if (hold != HOLD_UNCHECKED)
        origin_lock(win, rank, hold == HOLD_EXCLUSIVE);
    target->open = true;
}

static bool is_held_by_packets(const struct target *target)
{
    return !target->control && !target->held_by_rdma && target->hold != HOLD_UNCHECKED;
}

/* The target's operations are complete here, and also there unless the lock is held by packets. */
static void release(struct win *win, int rank)
{
    struct target *target = &win->targets[rank];
    if (target->held_by_rdma)
        win_unsettle(win, rank);
    if (is_held_by_packets(target))
        origin_send_order(win, rank, ACTION_UNLOCK);
    else if (target->held_by_rdma)
        exposure_unlock(win, rank, target->hold == HOLD_EXCLUSIVE);
    else if (target->hold != HOLD_UNCHECKED)
        win_return_ticket(win, rank, target->hold == HOLD_EXCLUSIVE);
    target->hold = HOLD_NONE;
    target->held_by_rdma = false;
    target->open = false;
}

int kith_win_lock(int lock_type, int rank, int assert, struct win *win)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return error_raise(MPI_ERR_LOCKTYPE,
                           "lock_type is %d, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type);
    int error = win_check_assertions(assert, MPI_MODE_NOCHECK);
    if (error || rank == MPI_PROC_NULL || (error = check_rank(rank, "rank", win->size)) ||
        (win->epoch != EPOCH_LOCK && (error = win_check_no_access(win))))
        return error;
    if (win->targets[rank].hold != HOLD_NONE)
        return error_raise(MPI_ERR_RMA_SYNC, "this process has already locked rank %d", rank);
    win->epoch = EPOCH_LOCK;
    win->fenced = false;
    win->locks++;
    enum hold hold = lock_type == MPI_LOCK_SHARED ? HOLD_SHARED : HOLD_EXCLUSIVE;
    acquire(win, rank, assert ? HOLD_UNCHECKED : hold);
    return MPI_SUCCESS;
}

static inline int check_locked(const struct win *win, int rank)
{
    int error = check_rank(rank, "rank", win->size);
    if (!error && unlikely(win->targets[rank].hold == HOLD_NONE))
        return error_raise(MPI_ERR_RMA_SYNC, "rank %d is not locked; call MPI_Win_lock first",
                           rank);
    return error;
}

int kith_win_unlock(int rank, struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    int error = check_locked(win, rank);
    if (error || (win->epoch != EPOCH_LOCK && (error = win_check_no_access(win))))
        return error;
    /* The answer to an unlock by packet confirms other packets, and saves a round trip. */
    const struct target *target = &win->targets[rank];
    bool confirms_all = is_held_by_packets(target) && !target->rails_written;
    error = origin_flush(win, rank, confirms_all ? FLUSH_LOCAL : FLUSH_REMOTE);
    bool takes_time = is_held_by_packets(target) || target->held_by_rdma;
    release(win, rank);
    int late_error = takes_time ? origin_await(win, rank, FLUSH_LOCAL) : MPI_SUCCESS;
    if (--win->locks == 0)
        win->epoch = EPOCH_NONE;
    return error ? error : late_error;
}

/* In rank order, so that two of these never wait for each other behind exclusive lockers. */
int kith_win_lock_all(int assert, struct win *win)
{
    int error = win_check_assertions(assert, MPI_MODE_NOCHECK);
    if (error || (error = win_check_no_access(win)))
        return error;
    win->epoch = EPOCH_LOCK_ALL;
    win->fenced = false;
    for (int rank = 0; rank < win->size; rank++)
        acquire(win, rank, assert ? HOLD_UNCHECKED : HOLD_SHARED);
    return MPI_SUCCESS;
}

int kith_win_unlock_all(struct win *win)
{
    if (win->epoch != EPOCH_LOCK_ALL)
        return error_raise(MPI_ERR_RMA_SYNC, "no epoch is open; call MPI_Win_lock_all first");
    int error = origin_flush_all(win, FLUSH_REMOTE);
    for (int rank = 0; rank < win->size; rank++)
        release(win, rank);
    int late_error = origin_flush_all(win, FLUSH_LOCAL);
    win->epoch = EPOCH_NONE;
    return error ? error : late_error;
}

void wins_give_back_locks(void)
{
    for (uint32_t id = 0; id < object_pools[KIND_WIN].used; id++) {
        struct win *win = (struct win *)object_at(KIND_WIN, id);
        if (!win->scope.object.handle)
            continue;
        if (win->epoch == EPOCH_LOCK_ALL)
            kith_win_unlock_all(win);
        for (int rank = 0; win->epoch == EPOCH_LOCK && rank < win->size; rank++)
            if (win->targets[rank].hold != HOLD_NONE)
                kith_win_unlock(rank, win);
    }
}

static inline int flush(struct win *win, int rank, enum flush_reach reach)
{
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    int error = check_locked(win, rank);
    return error ? error : origin_flush(win, rank, reach);
}

ALWAYS_INLINE int kith_win_flush(int rank, struct win *win)
{
    return flush(win, rank, FLUSH_REMOTE);
}

int kith_win_flush_local(int rank, struct win *win)
{
    return flush(win, rank, FLUSH_LOCAL);
}

static int flush_all(struct win *win, enum flush_reach reach)
{
    if (win->epoch != EPOCH_LOCK && win->epoch != EPOCH_LOCK_ALL)
        return error_raise(MPI_ERR_RMA_SYNC, "no rank is locked; call MPI_Win_lock_all first");
    return origin_flush_all(win, reach);
}

int kith_win_flush_all(struct win *win)
{
    return flush_all(win, FLUSH_REMOTE);
}

int kith_win_flush_local_all(struct win *win)
{
    return flush_all(win, FLUSH_LOCAL);
}

/* Allowed outside any epoch, since programs use it as a plain memory barrier. */
int kith_win_sync(struct win *win)
{
    atomic_thread_fence(memory_order_seq_cst);
    win_poll(win);
    return MPI_SUCCESS;
}
