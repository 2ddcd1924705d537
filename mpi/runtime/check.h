/* Checks of arguments, for the generated entry points and for calls whose arguments matter only on
 * some ranks. Each returns MPI_SUCCESS or a raised error that names the argument. */
#ifndef KITH_CHECK_H
#define KITH_CHECK_H

#include <limits.h>

#include "comm/comm.h"
#include "datatype/datatype.h"
#include "runtime/engine.h"
#include "runtime/error.h"

COLD void describe_not_running(void);
COLD int describe_bad_handle(enum kind kind, intptr_t handle, const char *name);

static inline int check_running(void)
{
    bool running = atomic_load_explicit(&engine.running, memory_order_relaxed);
    return likely(running) ? MPI_SUCCESS : (describe_not_running(), MPI_ERR_OTHER);
}

/* `object` is what object_find made of `handle`. */
static inline int check_handle(const void *object, enum kind kind, intptr_t handle,
                               const char *name)
{
    if (likely(object))
        return MPI_SUCCESS;
    int class = describe_bad_handle(kind, handle, name);
    if (class == MPI_SUCCESS)
        __builtin_unreachable();
    return class;
}

static inline int check_present(bool present, const char *name)
{
    return likely(present) ? MPI_SUCCESS : error_raise(MPI_ERR_ARG, "%s is a null pointer", name);
}

static inline int check_pointer(const void *pointer, const char *name)
{
    return check_present(pointer != NULL, name);
}

static inline int check_count(MPI_Count count, const char *name)
{
    if (unlikely(count < 0))
        return error_raise(MPI_ERR_COUNT, "%s is %lld, which is negative", name, (long long)count);
    return MPI_SUCCESS;
}

static inline int check_length(MPI_Count length, const char *name)
{
    return check_count(length, name) ? MPI_ERR_ARG : MPI_SUCCESS;
}

/* Also takes the NULL that stands for a bad handle. */
static inline int check_committed(const struct datatype *type, const char *name)
{
    if (unlikely(!type))
        return error_raise(MPI_ERR_TYPE, "%s is not a valid datatype", name);
    if (unlikely(!type->committed))
        return error_raise(MPI_ERR_TYPE, "%s is not committed; call MPI_Type_commit first", name);
    return MPI_SUCCESS;
}

/* A null buffer is MPI_BOTTOM, which is right for a type that holds absolute addresses. */
static inline int check_buffer(const void *buffer, MPI_Count count, const struct datatype *type,
                               const char *name)
{
    MPI_Count bytes;
    if (unlikely(__builtin_mul_overflow(count, type->size, &bytes)))
        return error_raise(MPI_ERR_COUNT, "the size of %s, %lld elements of %lld bytes, overflows",
                           name, (long long)count, (long long)type->size);
    if (unlikely(!buffer) && bytes > 0 && type->true_lb == 0)
        return error_raise(MPI_ERR_BUFFER, "%s is a null pointer", name);
    if (unlikely(buffer == MPI_IN_PLACE) && bytes > 0)
        return error_raise(MPI_ERR_BUFFER, "%s cannot be MPI_IN_PLACE here", name);
    return MPI_SUCCESS;
}

static inline int check_rank(int rank, const char *name, int size)
{
    if (unlikely((unsigned)rank >= (unsigned)size))
        return error_raise(MPI_ERR_RANK, "%s is %d, but the ranks are 0 to %d", name, rank,
                           size - 1);
    return MPI_SUCCESS;
}

static inline int check_dest(int rank, const char *name, const struct comm *comm)
{
    return rank == MPI_PROC_NULL ? MPI_SUCCESS : check_rank(rank, name, comm->peer_count);
}

static inline int check_source(int rank, const char *name, const struct comm *comm)
{
    return rank == MPI_ANY_SOURCE ? MPI_SUCCESS : check_dest(rank, name, comm);
}

/* MPI_TAG_UB is INT_MAX. */
static inline int check_tag(int tag, const char *name)
{
    return check_count(tag, name) ? MPI_ERR_TAG : MPI_SUCCESS;
}

static inline int check_any_tag(int tag, const char *name)
{
    return tag == MPI_ANY_TAG ? MPI_SUCCESS : check_tag(tag, name);
}

static inline int narrow_or_undefined(MPI_Count value)
{
    return value == (int)value ? (int)value : MPI_UNDEFINED;
}

static inline int narrow_or_fail(MPI_Count value, const char *name, int *narrow)
{
    if (unlikely(value != (int)value))
        return error_raise(MPI_ERR_VALUE_TOO_LARGE,
                           "%s would be %lld, which does not fit an int; use the call's _c form",
                           name, (long long)value);
    *narrow = (int)value;
    return MPI_SUCCESS;
}

#endif
