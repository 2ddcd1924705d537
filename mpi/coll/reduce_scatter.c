#include <stdlib.h>

#include "calls/coll.h"
#include "coll/algorithms.h"

struct scattered_reduction {
    struct reduction reduction; /* of the whole vector */
    MPI_Count own_count;
    struct counts counts; /* with no values, every rank gets own_count */
    int size;
};

static int scattered_keep(void *arguments)
{
    struct scattered_reduction *scattered = arguments;
    if (scattered->counts.values) {
        size_t bytes = (size_t)scattered->size * scattered->counts.width;
        void *copy = malloc(bytes);
        if (!copy)
            return error_no_memory(bytes);
        scattered->counts.values = memcpy(copy, scattered->counts.values, bytes);
    }
    return reduction_keep(arguments);
}

static void scattered_drop(void *arguments)
{
    struct scattered_reduction *scattered = arguments;
    free((void *)scattered->counts.values);
    reduction_drop(arguments);
}

static struct data own_result(const struct scattered_reduction *scattered)
{
    struct reduction own = scattered->reduction;
    own.count = scattered->own_count;
    own.bytes = (size_t)own.count * (size_t)own.type->size;
    return operand_data(&own, own.out);
}

static size_t bytes_for(const struct scattered_reduction *scattered, int rank)
{
    MPI_Count count =
        scattered->counts.values ? counts_at(scattered->counts, rank) : scattered->own_count;
    return (size_t)(count * scattered->reduction.type->size);
}

/* The shares are in the order of `hierarchy`. */
static bool find_offsets(struct run *run, struct frame *frame, const struct hierarchy *hierarchy,
                         const struct scattered_reduction *scattered)
{
    size_t *offsets = run_allocate(run, hierarchy_offset_count(hierarchy) * sizeof *offsets);
    if (!offsets)
        return false;
    offsets[0] = 0;
    for (int position = 0; position < scattered->size; position++)
        offsets[position + 1] =
            offsets[position] + bytes_for(scattered, hierarchy_rank_at(hierarchy, position));
    hierarchy_extend_offsets(hierarchy, offsets);
    frame->offsets = offsets;
    return true;
}

static struct pieces shares_of(const struct frame *frame)
{
    return (struct pieces){.base = frame->buffer, .offsets = frame->offsets};
}

static struct data share_of(const struct frame *frame, const struct hierarchy *hierarchy, int rank)
{
    struct pieces shares = shares_of(frame);
    int position = hierarchy->nested
                       ? hierarchy->starts[hierarchy->homes[rank]] + hierarchy->places[rank]
                       : rank;
    return pieces_range(&shares, position, 1);
}

/* Returns this rank's operand, with its shares in the hierarchy's order. */
static const char *put_in_order(struct run *run, const struct frame *frame, const char *in)
{
    const struct hierarchy *hierarchy = run->hierarchy;
    if (!hierarchy->nested || hierarchy->consecutive)
        return in;
    for (int rank = 0; rank < hierarchy->all.size; rank++) {
        struct data share = share_of(frame, hierarchy, rank);
        run_copy(run, share, data_of_bytes(in, share.bytes));
        in = address_plus(in, (MPI_Count)share.bytes);
    }
    return frame->buffer;
}

static bool reduce_scatter_level(struct run *run, struct frame *frame,
                                 const struct hierarchy *level, const struct reduction *reduction,
                                 const char *in, struct pieces work)
{
    const struct team *all = &level->all;
    if (!level->nested)
        return reduce_scatter_circle(run, frame, (struct circle){all, work, 0}, reduction->kernel,
                                     in);
    BEGIN_STEPS;
    CALL(reduce_team, &level->near, reduction, in, work.base, 0);
    if (level->near.index == 0)
        CALL(reduce_scatter_level, level->above, reduction, work.base,
             pieces_from(work, all->size + 1));
    CALL(scatter_pieces, &level->near, pieces_from(work, level->starts[level->homes[all->index]]),
         0);
    END_STEPS;
}

static bool reduce_scatter_halving(struct run *run, struct frame *frame,
                                   const struct scattered_reduction *scattered)
{
    const struct reduction *reduction = &scattered->reduction;
    const struct hierarchy *hierarchy = run->hierarchy;
    BEGIN_STEPS;
    if (!find_offsets(run, frame, hierarchy, scattered) ||
        !operand_allocate(run, reduction, &frame->buffer))
        return false;
    frame->partial = put_in_order(run, frame, reduction->in);
    CALL(reduce_scatter_level, hierarchy, reduction, frame->partial, shares_of(frame));
    run_copy(run, own_result(scattered), share_of(frame, hierarchy, hierarchy->all.index));
    END_STEPS;
}

/* `shares` matter only at rank 0. */
static bool deal(struct run *run, struct frame *frame, struct pieces shares, struct data own)
{
    struct movement movement = {blocks_of_pieces(&shares), blocks_repeating(own), .root = 0};
    return scatterv_group(run, frame, &movement);
}

/* Rank 0's part: `result` is the whole vector. */
static bool share_out(struct run *run, struct frame *frame,
                      const struct scattered_reduction *scattered, struct data result)
{
    struct hierarchy by_rank = {.all = run->hierarchy->all};
    BEGIN_STEPS;
    frame->buffer = result.type ? run_allocate(run, result.bytes) : result.base;
    if ((result.type && !frame->buffer) || !find_offsets(run, frame, &by_rank, scattered))
        return false;
    run_copy(run, data_of_bytes(frame->buffer, result.bytes), result);
    CALL(deal, shares_of(frame), own_result(scattered));
    END_STEPS;
}

static bool reduce_scatter_steps(struct run *run, struct frame *frame, const void *arguments)
{
    const struct scattered_reduction *scattered = arguments;
    const struct reduction *reduction = &scattered->reduction;
    run->exact = true;
    if (reduction->kernel && !run->comm->remote)
        return reduce_scatter_halving(run, frame, scattered);
    bool leads = run->comm->rank == 0;
    BEGIN_STEPS;
    frame->buffer = NULL;
    if (leads && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    if (run->comm->remote)
        CALL(reduce_across, reduction, frame->buffer);
    else
        CALL(reduce_group, reduction, frame->buffer, 0);
    if (leads)
        CALL(share_out, scattered, operand_data(reduction, frame->buffer));
    else
        CALL(deal, (struct pieces){0}, own_result(scattered));
    END_STEPS;
}

static int reduce_scatter(const void *sendbuf, void *recvbuf, MPI_Count total,
                          struct datatype *type, struct op *op, struct comm *comm,
                          struct coll_form form, struct scattered_reduction *scattered)
{
    static const struct run_keeper keeper = {sizeof *scattered, scattered_keep, scattered_drop,
                                             reduction_order};
    int error;
    if ((error = reduction_describe(sendbuf, recvbuf, total, type, op, &scattered->reduction)) ||
        (error = check_operands(sendbuf, recvbuf, total, scattered->own_count, type, comm)))
        return error;
    return run_collective(comm, form, reduce_scatter_steps, &keeper, scattered);
}

int kith_reduce_scatter(const void *sendbuf, void *recvbuf, struct counts recvcounts,
                        struct datatype *datatype, struct op *op, struct comm *comm,
                        struct coll_form form)
{
    int error = check_pointer(recvcounts.values, "recvcounts");
    if (error)
        return error;
    MPI_Count total = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        MPI_Count count = counts_at(recvcounts, rank);
        if (count < 0)
            return error_raise(MPI_ERR_COUNT, "recvcounts[%d] is %lld, which is negative", rank,
                               (long long)count);
        if (__builtin_add_overflow(total, count, &total))
            return error_raise(MPI_ERR_COUNT, "the sum of recvcounts overflows");
    }
    struct scattered_reduction scattered = {
        .own_count = counts_at(recvcounts, comm->rank), .counts = recvcounts, .size = comm->size};
    return reduce_scatter(sendbuf, recvbuf, total, datatype, op, comm, form, &scattered);
}

int kith_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                              struct datatype *datatype, struct op *op, struct comm *comm,
                              struct coll_form form)
{
    MPI_Count total;
    if (__builtin_mul_overflow(recvcount, comm->size, &total))
        return error_raise(MPI_ERR_COUNT, "recvcount times the number of ranks overflows");
    struct scattered_reduction scattered = {.own_count = recvcount, .size = comm->size};
    return reduce_scatter(sendbuf, recvbuf, total, datatype, op, comm, form, &scattered);
}
