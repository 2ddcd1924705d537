#include "datatype/signature.h"

#include <stdlib.h>

#include "calls/datatype.h"
#include "runtime/check.h"

struct frame {
    struct member member; /* its count is what remains */
    size_t next;          /* of the type's own members */
};

static int walk_frames(struct frame *stack, run_visitor *visit, void *context)
{
    for (size_t height = 1; height > 0;) {
        struct frame *top = &stack[height - 1];
        const struct datatype *type = top->member.type;
        if (top->member.count == 0 || type->size == 0) {
            height--;
        } else if (type->basic && type->basic->elements == 1) {
            int error = visit(context, type->basic, top->member.count * type->elements);
            if (error)
                return error;
            height--;
        } else if (type->member_count == 1) { /* or each element would pass through every level */
            top->member =
                (struct member){type->members->type, top->member.count * type->members->count};
        } else if (top->next < type->member_count) {
            stack[height++] = (struct frame){type->members[top->next++], 0};
        } else {
            top->next = 0;
            top->member.count--;
        }
    }
    return MPI_SUCCESS;
}

int signature_walk(struct datatype *type, MPI_Count count, run_visitor *visit, void *context)
{
    size_t bytes = (type->depth + 1) * sizeof(struct frame);
    struct frame *stack = malloc(bytes);
    if (!stack)
        return error_no_memory(bytes);
    *stack = (struct frame){{type, count}, 0};
    int error = walk_frames(stack, visit, context);
    free(stack);
    return error;
}

static MPI_Count measure(const struct datatype *type, enum unit unit)
{
    return unit == IN_BYTES ? type->size : type->elements;
}

MPI_Count signature_convert(const struct datatype *type, MPI_Count amount, enum unit from,
                            enum unit to)
{
    if (type->size == 0)
        return 0;
    for (MPI_Count result = 0;;) {
        result += amount / measure(type, from) * measure(type, to);
        amount %= measure(type, from);
        if (amount == 0 || type->member_count == 0)
            return result;
        const struct member *member = type->members;
        for (; amount >= member->count * measure(member->type, from); member++) {
            amount -= member->count * measure(member->type, from);
            result += member->count * measure(member->type, to);
        }
        type = member->type;
    }
}

static int check_status(const MPI_Status *status)
{
    if (!status || status == MPI_STATUS_IGNORE)
        return error_raise(MPI_ERR_ARG, "status is a null pointer or MPI_STATUS_IGNORE");
    return MPI_SUCCESS;
}

int kith_get_count(const MPI_Status *status, struct datatype *datatype, MPI_Count *count)
{
    int error = check_status(status);
    if (error)
        return error;
    MPI_Count bytes = abi_status_bytes(status), size = datatype->size;
    if (size == 0)
        *count = 0;
    else
        *count = bytes % size ? MPI_UNDEFINED : bytes / size;
    return MPI_SUCCESS;
}

int kith_get_elements(const MPI_Status *status, struct datatype *datatype, MPI_Count *count)
{
    int error = check_status(status);
    if (error)
        return error;
    MPI_Count bytes = datatype->size ? abi_status_bytes(status) : 0;
    MPI_Count scalars = signature_convert(datatype, bytes, IN_BYTES, IN_SCALARS);
    bool whole = signature_convert(datatype, scalars, IN_SCALARS, IN_BYTES) == bytes;
    *count = whole ? scalars : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int kith_status_set_elements(MPI_Status *status, struct datatype *datatype, MPI_Count count)
{
    int error;
    if ((error = check_status(status)) || (error = check_count(count, "count")))
        return error;
    MPI_Count bytes = 0;
    if (datatype->size > 0) {
        MPI_Count whole = count / datatype->elements;
        MPI_Count rest =
            signature_convert(datatype, count % datatype->elements, IN_SCALARS, IN_BYTES);
        if (__builtin_mul_overflow(whole, datatype->size, &bytes) ||
            __builtin_add_overflow(bytes, rest, &bytes))
            return error_raise(MPI_ERR_COUNT, "count is %lld, whose size in bytes overflows",
                               (long long)count);
    }
    abi_status_set(status, bytes, abi_status_cancelled(status));
    return MPI_SUCCESS;
}
