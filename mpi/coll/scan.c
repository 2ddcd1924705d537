/* The inclusive and the exclusive scan. In recursive doubling, after the round at distance d, a
 * member's partial result covers the 2d members that end with itself. */
#include "calls/coll.h"
#include "coll/algorithms.h"
#include "coll/coll.h"
#include "datatype/named.h"

enum {
    LEAST_CHAINED_SEGMENT = 16 << 10,
    MOST_CHAINED_SEGMENTS = 4, /* for each member */
};

static void start_round(struct run *run, const struct team *team, int distance, struct data sent,
                        struct data received)
{
    if (distance < team->size - team->index)
        run_send(run, team, team->index + distance, sent);
    if (distance <= team->index)
        run_receive(run, team, team->index - distance, received);
}

static bool scan_doubling(struct run *run, struct frame *frame, const struct team *team,
                          const struct reduction *reduction, const char *in, char *out)
{
    BEGIN_STEPS;
    frame->partial = in;
    if (!operand_allocate(run, reduction, &frame->spare))
        return false;
    for (frame->index = 1; frame->index < team->size; frame->index *= 2) {
        start_round(run, team, frame->index, operand_data(reduction, frame->partial),
                    operand_data(reduction, frame->spare));
        AWAIT(run_settled(run));
        if (frame->index <= team->index) {
            operands_combine(reduction, frame->spare, frame->partial, out);
            frame->partial = out;
        }
    }
    operand_copy(reduction, out, frame->partial);
    END_STEPS;
}

static bool exscan_doubling(struct run *run, struct frame *frame, const struct team *team,
                            const struct reduction *reduction, const char *in, char *out)
{
    BEGIN_STEPS;
    frame->partial = in;
    if (!operand_allocate(run, reduction, &frame->spare) ||
        !operand_allocate(run, reduction, &frame->buffer))
        return false;
    for (frame->index = 1; frame->index < team->size; frame->index *= 2) {
        start_round(run, team, frame->index, operand_data(reduction, frame->partial),
                    operand_data(reduction, frame->spare));
        AWAIT(run_settled(run));
        if (frame->index > team->index)
            continue;
        if (frame->index < (team->size - team->index + 1) / 2) { /* the next round sends it */
            operands_combine(reduction, frame->spare, frame->partial, frame->buffer);
            frame->partial = frame->buffer;
        }
        if (frame->index == 1)
            operand_copy(reduction, out, frame->spare);
        else
            operands_combine(reduction, frame->spare, out, out);
    }
    END_STEPS;
}

/* `spare` holds a segment's result over the members before this one. Leaves in `buffer` that which
 * includes this one. */
static void extend_segment(const struct frame *frame, const struct reduction *reduction,
                           struct data in, char *out, bool exclusive)
{
    struct reduction part = reduction_part(reduction, in.bytes);
    operands_combine(&part, frame->spare, in.base, frame->buffer);
    operand_copy(&part, out, exclusive ? frame->spare : frame->buffer);
}

/* Segments flow from each member to the next, so that each sends the vector only once. */
static bool scan_chained(struct run *run, struct frame *frame, const struct team *team,
                         const struct reduction *reduction, const char *in, char *out,
                         bool exclusive)
{
    int count = (int)size_min(reduction->bytes / LEAST_CHAINED_SEGMENT,
                              (size_t)team->size * MOST_CHAINED_SEGMENTS);
    struct pieces segments = pieces_even(in, reduction->bytes, count);
    struct reduction longest = reduction_part(reduction, segments.step);
    bool first = team->index == 0, last = team->index == team->size - 1;
    BEGIN_STEPS;
    if (!operand_allocate(run, &longest, &frame->spare) ||
        !operand_allocate(run, &longest, &frame->buffer))
        return false;
    for (frame->index = 0; frame->index <= count; frame->index++) {
        if (!first && frame->index < count)
            run_post_receive(
                run, team, team->index - 1,
                data_of_bytes(frame->spare, pieces_range(&segments, frame->index, 1).bytes));
        if (!last && frame->index > 0) {
            struct data own = pieces_range(&segments, frame->index - 1, 1);
            run_send(run, team, team->index + 1,
                     first ? own : data_of_bytes(frame->buffer, own.bytes));
        }
        AWAIT(run_settled(run));
        if (!first && frame->index < count)
            extend_segment(frame, reduction, pieces_range(&segments, frame->index, 1),
                           out + pieces_offset(&segments, frame->index), exclusive);
    }
    if (first && !exclusive)
        operand_copy(reduction, out, in);
    END_STEPS;
}

/* An exclusive scan leaves the first member's `out` alone. */
static bool scan_team(struct run *run, struct frame *frame, const struct team *team,
                      const struct reduction *reduction, const char *in, char *out, bool exclusive)
{
    if (team->spread && team->size > 2 && reduction->kernel &&
        reduction->bytes / LEAST_CHAINED_SEGMENT >= (size_t)team->size)
        return scan_chained(run, frame, team, reduction, in, out, exclusive);
    return (exclusive ? exscan_doubling : scan_doubling)(run, frame, team, reduction, in, out);
}

/* The leaders scan their parts' totals, and each puts what came before into its own operand. */
static bool scan_nested(struct run *run, struct frame *frame, const struct reduction *reduction,
                        bool exclusive)
{
    const struct team *near = &run->hierarchy->near, *leaders = &run->hierarchy->above->all;
    bool leads = near->index == 0, follows_others = leads && leaders->index > 0;
    BEGIN_STEPS;
    frame->buffer = NULL;
    if (leads && (!operand_allocate(run, reduction, &frame->buffer) ||
                  !operand_allocate(run, reduction, &frame->spare)))
        return false;
    CALL(reduce_team, near, reduction, reduction->in, frame->buffer, 0);
    if (leads)
        CALL(scan_team, leaders, reduction, frame->buffer, frame->spare, true);
    if (follows_others)
        operands_combine(reduction, frame->spare, reduction->in, frame->buffer);
    CALL(scan_team, near, reduction, follows_others ? frame->buffer : reduction->in, reduction->out,
         exclusive);
    if (follows_others && exclusive)
        operand_copy(reduction, reduction->out, frame->spare);
    END_STEPS;
}

static bool scan_group(struct run *run, struct frame *frame, const struct reduction *reduction,
                       bool exclusive)
{
    const struct hierarchy *hierarchy = run->hierarchy;
    run->exact = true;
    if (hierarchy->nested && hierarchy->consecutive)
        return scan_nested(run, frame, reduction, exclusive);
    return scan_team(run, frame, &hierarchy->all, reduction, reduction->in, reduction->out,
                     exclusive);
}

static bool scan_steps(struct run *run, struct frame *frame, const void *arguments)
{
    return scan_group(run, frame, arguments, false);
}

static bool exscan_steps(struct run *run, struct frame *frame, const void *arguments)
{
    return scan_group(run, frame, arguments, true);
}

static int scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *type,
                struct op *op, struct comm *comm, struct coll_form form, bool exclusive)
{
    if (comm->remote)
        return error_raise(MPI_ERR_COMM, "comm is an intercommunicator, which has no scans");
    /* Rank 0 of an exclusive scan needs no recvbuf, but fails with the rest if it is sendbuf. */
    MPI_Count result_count = exclusive && comm->rank == 0 && sendbuf != recvbuf ? 0 : count;
    struct reduction reduction;
    int error;
    if ((error = reduction_describe(sendbuf, recvbuf, count, type, op, &reduction)) ||
        (error = check_operands(sendbuf, recvbuf, count, result_count, type, comm)))
        return error;
    return run_collective(comm, form, exclusive ? exscan_steps : scan_steps, &reduction_keeper,
                          &reduction);
}

int kith_scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
              struct op *op, struct comm *comm, struct coll_form form)
{
    return scan(sendbuf, recvbuf, count, datatype, op, comm, form, false);
}

int kith_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                struct op *op, struct comm *comm, struct coll_form form)
{
    return scan(sendbuf, recvbuf, count, datatype, op, comm, form, true);
}

int coll_exscan_int64(struct comm *comm, int64_t value, MPI_Op op, int64_t *result)
{
    struct reduction reduction;
    *result = 0;
    int error = reduction_describe(&value, result, 1, datatype_named(MPI_INT64_T),
                                   object_find(KIND_OP, (intptr_t)op), &reduction);
    return error ? error : run_internal(comm, exscan_steps, &reduction);
}
