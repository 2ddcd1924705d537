/* What put, get and the accumulates share: checking where they aim, and choosing a path there. */
#ifndef KITH_AIM_H
#define KITH_AIM_H

#include "p2p/request.h"
#include "rma/origin.h"
#include "runtime/check.h"

/* The target's arguments, as the user gave them. */
struct aim {
    int rank;
    MPI_Aint disp;
    MPI_Count count;
    struct datatype *type;
};

/* Opens a fence's epoch, if one may begin. */
int check_fence_epoch(struct win *win, int rank);

COLD int raise_outside(const struct target *target, struct aim aim);

/* `aim` covers `bytes`, which is at least one. */
static ALWAYS_INLINE bool lies_within(const struct target *target, struct aim aim, MPI_Count bytes)
{
    MPI_Count first, spread, low, high;
    if (unlikely(aim.disp < 0 || __builtin_mul_overflow(aim.disp, target->disp_unit, &first) ||
                 __builtin_add_overflow(first, aim.type->true_lb, &first)))
        return false;
    if (likely(aim.type->dense))
        return first >= 0 && first <= target->size - bytes;
    return !__builtin_mul_overflow(aim.count - 1, aim.type->extent, &spread) &&
           !__builtin_add_overflow(first, spread < 0 ? spread : 0, &low) && low >= 0 &&
           !__builtin_add_overflow(first, spread < 0 ? 0 : spread, &high) &&
           high <= target->size - aim.type->true_extent;
}

/* Checks the epoch and the range. aim.rank is not MPI_PROC_NULL. */
static ALWAYS_INLINE int locate(struct win *win, struct aim aim, struct data *there)
{
    int error = check_rank(aim.rank, "target_rank", win->size);
    if (error)
        return error;
    const struct target *target = &win->targets[aim.rank];
    if (!target->open && (error = check_fence_epoch(win, aim.rank)))
        return error;
    MPI_Count bytes;
    if (unlikely(__builtin_mul_overflow(aim.count, aim.type->size, &bytes)) ||
        (bytes && unlikely(!lies_within(target, aim, bytes)) && !win_is_dynamic(win)))
        return raise_outside(target, aim);
    uintptr_t address =
        (uintptr_t)target->base + (uintptr_t)aim.disp * (uintptr_t)target->disp_unit;
    *there = data_of((void *)address, aim.count, aim.type);
    return MPI_SUCCESS;
}

/* For the common case, which needs no other check: where `aim` lies, if that is one piece of mapped
 * host memory in an open epoch; or else NULL. */
static ALWAYS_INLINE char *plain_place(const struct win *win, struct aim aim)
{
    if (unlikely((unsigned)aim.rank >= (unsigned)win->size || !aim.type->dense ||
                 gpu_is_possible()))
        return NULL;
    const struct target *target = &win->targets[aim.rank];
    if (unlikely(!target->mapped || (!target->open && win->epoch != EPOCH_FENCE) ||
                 !lies_within(target, aim, aim.count * aim.type->size)))
        return NULL;
    return (char *)((intptr_t)target->base + aim.disp * target->disp_unit + aim.type->true_lb);
}

/* Shortens `to` to what `from` holds. */
static ALWAYS_INLINE int fit(const struct data *from, const char *from_name, struct data *to,
                             const char *to_name)
{
    if (unlikely(from->bytes > to->bytes))
        return error_raise(MPI_ERR_TRUNCATE, "the %s has %zu bytes, but the %s holds only %zu",
                           from_name, from->bytes, to_name, to->bytes);
    to->bytes = from->bytes;
    return MPI_SUCCESS;
}

static ALWAYS_INLINE bool either_is_on_gpu(const void *first, const void *second, size_t bytes)
{
    return gpu_is_possible() && (gpu_ask(first, NULL, bytes) || gpu_ask(second, NULL, bytes));
}

/* A put within one's own window may overlap its source. */
static ALWAYS_INLINE void move_bytes(void *to, const void *from, size_t bytes)
{
    if (likely(bytes == sizeof(uint64_t)))
        memmove(to, from, sizeof(uint64_t));
    else if (bytes == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else if (bytes == 0)
        return;
    else if ((uintptr_t)to - (uintptr_t)from + bytes <= 2 * bytes)
        memmove(to, from, bytes);
    else
        copy_bytes(to, from, bytes);
}

/* Ends a call that has done all of its work. `request` is NULL in the forms that make none. */
static ALWAYS_INLINE int access_finish(struct win *win, struct request **request)
{
    if (!request)
        return MPI_SUCCESS;
    win_poll(win);
    return request_new_complete(request);
}

/* By whichever path reaches the target. */
int access_perform(struct win *win, int rank, const struct access *access,
                   struct request **request);

#endif
