/* Every rank gets the same bits: each part of the result is either computed once and copied, or
 * computed everywhere from the same operands in the same order. */
#include "gpu/allreduce.h"
#include "calls/coll.h"
#include "coll/algorithms.h"
#include "coll/coll.h"
#include "gpu/gpu.h"

/* Recursive doubling needs a power of two. So the first members form pairs, whose odd one plays. */
static int pairs_in(const struct team *team)
{
    return team->size - (1 << (31 - __builtin_clz((unsigned)team->size)));
}

static int partner_at(const struct team *team, int pairs, int distance)
{
    int player = (team->index < 2 * pairs ? team->index / 2 : team->index - pairs) ^ distance;
    return player < pairs ? 2 * player + 1 : player + pairs;
}

static bool allreduce_sitting_out(struct run *run, struct frame *frame, const struct team *team,
                                  const struct reduction *reduction, const char *in)
{
    BEGIN_STEPS;
    CALL(send_one, team, team->index + 1, operand_data(reduction, in));
    CALL(receive_one, team, team->index + 1, operand_data(reduction, reduction->out));
    END_STEPS;
}

static bool allreduce_doubling(struct run *run, struct frame *frame, const struct team *team,
                               const struct reduction *reduction, const char *in)
{
    int pairs = pairs_in(team);
    bool paired = team->index < 2 * pairs;
    if (paired && team->index % 2 == 0)
        return allreduce_sitting_out(run, frame, team, reduction, in);
    char *out = reduction->out;
    BEGIN_STEPS;
    frame->partial = in;
    if (!operand_allocate(run, reduction, &frame->spare))
        return false;
    if (paired) {
        CALL(receive_one, team, team->index - 1, operand_data(reduction, frame->spare));
        operands_combine(reduction, frame->spare, in, out);
        frame->partial = out;
    }
    for (frame->index = 1; frame->index < team->size - pairs; frame->index *= 2) {
        int partner = partner_at(team, pairs, frame->index);
        run_exchange(run, team, partner, operand_data(reduction, frame->partial), partner,
                     operand_data(reduction, frame->spare));
        AWAIT(run_settled(run));
        if (partner_at(team, pairs, frame->index) < team->index)
            operands_combine(reduction, frame->spare, frame->partial, out);
        else
            operands_combine(reduction, frame->partial, frame->spare, out);
        frame->partial = out;
    }
    if (paired)
        CALL(send_one, team, team->index - 1, operand_data(reduction, out));
    END_STEPS;
}

static bool allreduce_split(struct run *run, struct frame *frame, const struct team *team,
                            const struct reduction *reduction, const char *in)
{
    struct circle circle = circle_around(team, reduction->out, reduction->bytes, 0);
    BEGIN_STEPS;
    CALL(reduce_scatter_circle, circle, reduction->kernel, in);
    CALL(allgather_circle, circle, NOBODY);
    END_STEPS;
}

static bool allreduce_flat(struct run *run, struct frame *frame, const struct team *team,
                           const struct reduction *reduction, const char *in)
{
    BEGIN_STEPS;
    CALL(reduce_team, team, reduction, in, reduction->out, 0);
    CALL(bcast_team, team, operand_data(reduction, reduction->out), 0);
    END_STEPS;
}

static bool allreduce_team(struct run *run, struct frame *frame, const struct team *team,
                           const struct reduction *reduction, const char *in)
{
    enum { MOST_FLAT_BYTES = 64 << 10 };
    if (team->size == 1) {
        operand_copy(reduction, reduction->out, in);
        return true;
    }
    if (team->flat && (reduction->bytes <= MOST_FLAT_BYTES || !reduction->kernel))
        return allreduce_flat(run, frame, team, reduction, in);
    if (reduction_splits(reduction, team))
        return allreduce_split(run, frame, team, reduction, in);
    return allreduce_doubling(run, frame, team, reduction, in);
}

static bool allreduce_level(struct run *run, struct frame *frame, const struct hierarchy *level,
                            const struct reduction *reduction, const char *in)
{
    if (!reduction_nests(reduction, level))
        return allreduce_team(run, frame, &level->all, reduction, in);
    BEGIN_STEPS;
    CALL(reduce_team, &level->near, reduction, in, reduction->out, 0);
    if (level->near.index == 0)
        CALL(allreduce_level, level->above, reduction, reduction->out);
    CALL(bcast_team, &level->near, operand_data(reduction, reduction->out), 0);
    END_STEPS;
}

bool allreduce_group(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    run->exact = true;
    return allreduce_level(run, frame, run->hierarchy, reduction, reduction->in);
}

static bool allreduce_inter(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    BEGIN_STEPS;
    CALL(reduce_across, reduction, reduction->out);
    CALL(bcast_group, operand_data(reduction, reduction->out), 0);
    END_STEPS;
}

int kith_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                   struct op *op, struct comm *comm, struct coll_form form)
{
    struct reduction reduction;
    int error;
    if ((error = reduction_describe(sendbuf, recvbuf, count, datatype, op, &reduction)) ||
        (error = check_operands(sendbuf, recvbuf, count, count, datatype, comm)))
        return error;
    run_steps *steps = comm->remote ? allreduce_inter : allreduce_group;
    if ((unlikely(gpu_is_present) || gpu_is_possible()) && !comm->remote)
        steps = gpu_allreduce_choose(&reduction, comm, form.mode == COLL_BLOCKING);
    return run_collective(comm, form, steps, &reduction_keeper, &reduction);
}

int coll_allreduce_int64(struct comm *comm, int64_t *values, size_t count, MPI_Op op)
{
    struct reduction reduction;
    int error = reduction_describe(values, values, (MPI_Count)count,
                                   object_find(KIND_DATATYPE, (intptr_t)MPI_INT64_T),
                                   object_find(KIND_OP, (intptr_t)op), &reduction);
    return error ? error : run_internal(comm, allreduce_group, &reduction);
}
