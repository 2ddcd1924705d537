#include "calls/coll.h"
#include "coll/algorithms.h"

/* Reduces the members' operands in their order, starting from the root's and going round. */
static bool reduce_tree(struct run *run, struct frame *frame, const struct team *team,
                        const struct reduction *reduction, const char *in, char *out, int root)
{
    int children = tree_children(team, root);
    bool streams = reduction->kernel && reduction->bytes > RUN_SCRATCH / 2;
    BEGIN_STEPS;
    frame->partial = in;
    frame->buffer = out;
    if (children && team->index != root && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    if (children && !streams && !operand_allocate(run, reduction, &frame->spare))
        return false;
    for (frame->index = 0; frame->index < children; frame->index++) {
        int child = tree_child(team, frame->index);
        if (streams)
            run_receive_reduced(run, team, child, operand_data(reduction, frame->buffer),
                                reduction->kernel, frame->partial);
        else
            run_receive(run, team, child, operand_data(reduction, frame->spare));
        AWAIT(run_settled(run));
        if (!streams)
            operands_combine(reduction, frame->partial, frame->spare, frame->buffer);
        frame->partial = frame->buffer;
    }
    if (team->index == root)
        operand_copy(reduction, out, frame->partial);
    else
        CALL(send_one, team, tree_parent(team, root), operand_data(reduction, frame->partial));
    END_STEPS;
}

/* Member 0 has the result in `result`; the root, another member, needs it in `out`. */
static bool hand_to_root(struct run *run, struct frame *frame, const struct team *team,
                         const struct reduction *reduction, const char *result, char *out, int root)
{
    if (team->index == 0)
        return send_one(run, frame, team, root, operand_data(reduction, result));
    return team->index != root || receive_one(run, frame, team, 0, operand_data(reduction, out));
}

static bool reduce_in_order(struct run *run, struct frame *frame, const struct team *team,
                            const struct reduction *reduction, const char *in, char *out, int root)
{
    BEGIN_STEPS;
    frame->buffer = NULL;
    if (team->index == 0 && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    CALL(reduce_tree, team, reduction, in, frame->buffer, 0);
    CALL(hand_to_root, team, reduction, frame->buffer, out, root);
    END_STEPS;
}

static bool reduce_split(struct run *run, struct frame *frame, const struct team *team,
                         const struct reduction *reduction, const char *in, char *out, int root)
{
    size_t bytes = reduction->bytes;
    BEGIN_STEPS;
    frame->buffer = out;
    if (team->index != root && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    CALL(reduce_scatter_circle, circle_around(team, frame->buffer, bytes, root), reduction->kernel,
         in);
    if (team->spread)
        CALL(gather_circle, circle_around(team, frame->buffer, bytes, root));
    else
        CALL(gather_pieces, team, pieces_even(frame->buffer, bytes, team->size), root);
    END_STEPS;
}

bool reduce_team(struct run *run, struct frame *frame, const struct team *team,
                 const struct reduction *reduction, const char *in, char *out, int root)
{
    if (reduction->kernel && team_pipelines(team, reduction->bytes))
        return reduce_pipelined(run, frame, team, reduction, in, out, root);
    if (team->size > 2 && !team->flat && reduction_splits(reduction, team))
        return reduce_split(run, frame, team, reduction, in, out, root);
    if (root != 0 && !reduction->op->commutative)
        return reduce_in_order(run, frame, team, reduction, in, out, root);
    return reduce_tree(run, frame, team, reduction, in, out, root);
}

static bool reduce_level(struct run *run, struct frame *frame, const struct hierarchy *level,
                         const struct reduction *reduction, const char *in, char *out, int root)
{
    if (!reduction_nests(reduction, level))
        return reduce_team(run, frame, &level->all, reduction, in, out, root);
    const struct team *near = &level->near;
    int index = level->all.index, home = level->homes[root], place = level->places[root];
    BEGIN_STEPS;
    frame->buffer = out;
    if (near->index == 0 && index != root && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    CALL(reduce_team, near, reduction, in, frame->buffer, 0);
    if (near->index == 0)
        CALL(reduce_level, level->above, reduction, frame->buffer, frame->buffer, home);
    if (place != 0 && level->homes[index] == home)
        CALL(hand_to_root, near, reduction, frame->buffer, out, place);
    END_STEPS;
}

bool reduce_group(struct run *run, struct frame *frame, const struct reduction *reduction,
                  char *out, int root)
{
    run->exact = true;
    return reduce_level(run, frame, run->hierarchy, reduction, reduction->in, out, root);
}

bool reduce_across(struct run *run, struct frame *frame, const struct reduction *reduction,
                   char *out)
{
    struct team remote = team_remote(run->comm);
    bool leads = run->comm->rank == 0;
    BEGIN_STEPS;
    frame->buffer = NULL;
    if (leads && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    CALL(reduce_group, reduction, frame->buffer, 0);
    if (leads)
        run_exchange(run, &remote, 0, operand_data(reduction, frame->buffer), 0,
                     operand_data(reduction, out));
    AWAIT(run_settled(run));
    END_STEPS;
}

static bool reduce_intra(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    return reduce_group(run, frame, reduction, reduction->out, reduction->root);
}

static bool reduce_inter(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    struct team remote = team_remote(run->comm);
    run->exact = true;
    if (reduction->root == MPI_ROOT)
        return receive_one(run, frame, &remote, 0, operand_data(reduction, reduction->out));
    bool leads = run->comm->rank == 0;
    BEGIN_STEPS;
    frame->buffer = NULL;
    if (leads && !operand_allocate(run, reduction, &frame->buffer))
        return false;
    CALL(reduce_group, reduction, frame->buffer, 0);
    if (leads)
        CALL(send_one, &remote, reduction->root, operand_data(reduction, frame->buffer));
    END_STEPS;
}

static bool stand_by(struct run *run, struct frame *frame, const void *arguments)
{
    (void)run, (void)frame, (void)arguments;
    return true;
}

static int check_buffers(const void *sendbuf, const void *recvbuf, MPI_Count count,
                         const struct datatype *type, int root, const struct comm *comm)
{
    if (!is_root(root, comm))
        return check_buffer(sendbuf, count, type, "sendbuf");
    if (comm->remote)
        return check_buffer(recvbuf, count, type, "recvbuf");
    return check_operands(sendbuf, recvbuf, count, count, type, comm);
}

int kith_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                struct op *op, int root, struct comm *comm, struct coll_form form)
{
    int error = check_root(root, comm);
    if (error)
        return error;
    if (root == MPI_PROC_NULL)
        return run_collective(comm, form, stand_by, NULL, NULL);
    struct reduction reduction;
    if ((error = reduction_describe(sendbuf, recvbuf, count, datatype, op, &reduction)) ||
        (error = check_buffers(sendbuf, recvbuf, count, datatype, root, comm)))
        return error;
    reduction.root = root;
    return run_collective(comm, form, comm->remote ? reduce_inter : reduce_intra, &reduction_keeper,
                          &reduction);
}
