#include "coll/reduction.h"

#include "gpu/gpu.h"
#include "gpu/order.h"

int reduction_keep(void *arguments)
{
    struct reduction *reduction = arguments;
    object_hold(&reduction->type->object);
    object_hold(&reduction->op->object);
    return MPI_SUCCESS;
}

void reduction_drop(void *arguments)
{
    struct reduction *reduction = arguments;
    datatype_release(reduction->type);
    op_release(reduction->op);
}

void reduction_order(const void *arguments)
{
    const struct reduction *reduction = arguments;
    gpu_order(operand_data(reduction, reduction->in));
    if (reduction->out != reduction->in)
        gpu_order(operand_data(reduction, reduction->out));
}

const struct run_keeper reduction_keeper = {sizeof(struct reduction), reduction_keep,
                                            reduction_drop, reduction_order};

bool operand_allocate_on_host(struct run *run, const struct reduction *reduction, char **operand)
{
    if (reduction->kernel || !reduction->bytes)
        return (*operand = run_allocate(run, reduction->bytes)) != NULL;

    char *memory = run_allocate(run, datatype_room(reduction->type, reduction->count));
    if (!memory)
        return false;
    *operand = datatype_origin(reduction->type, reduction->count, memory);
    return true;
}

bool operand_allocate(struct run *run, const struct reduction *reduction, char **operand)
{
    if (!gpu_is_possible() || !gpu_has_kernel(reduction->kernel))
        return operand_allocate_on_host(run, reduction, operand);
    *operand = run_allocate_beside(run, operand_data(reduction, reduction->in), reduction->bytes);
    return *operand != NULL;
}

void operand_copy(const struct reduction *reduction, char *to, const char *from)
{
    if (to == from)
        return;
    struct data target = operand_data(reduction, to), source = operand_data(reduction, from);
    data_copy(&target, &source);
}

void operands_combine(const struct reduction *reduction, const char *left, const char *right,
                      char *out)
{
    if (!reduction->bytes)
        return;
    if (reduction->kernel && gpu_is_possible() &&
        (gpu_ask(left, NULL, 1) || gpu_ask(right, NULL, 1) || gpu_ask(out, NULL, 1))) {
        gpu_combine(reduction->kernel, left, right, out, reduction->bytes);
    } else if (reduction->kernel) {
        reduction->kernel(left, right, out, reduction->bytes);
    } else if (out == left) {
        op_apply(reduction->op, left, (char *)right, reduction->count, reduction->type);
        operand_copy(reduction, out, right);
    } else {
        operand_copy(reduction, out, right);
        op_apply(reduction->op, left, out, reduction->count, reduction->type);
    }
}
