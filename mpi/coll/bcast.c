#include "calls/coll.h"
#include "coll/algorithms.h"
#include "coll/coll.h"

enum {
    MOST_WITHOUT_TREE = 3, /* neighbours; up to here, the root has no grandchildren anyway */
    LEAST_SCATTERED = 128 << 10,
    LEAST_SCATTERED_PIECE = 4 << 10,
    LEAST_SPREAD_PIECE = 64, /* a spread team scatters in few messages */
};

static bool is_scattered(const struct team *team, size_t bytes)
{
    size_t piece = bytes / (size_t)team->size;
    return team->spread ? bytes >= team_least_cut(team) && piece >= LEAST_SPREAD_PIECE
                        : bytes >= LEAST_SCATTERED && piece >= LEAST_SCATTERED_PIECE;
}

/* Scatter, then allgather: no member sends the data more than twice. */
static bool bcast_scattered(struct run *run, struct frame *frame, const struct team *team,
                            struct data whole, int root)
{
    struct circle circle = circle_around(team, whole.base, whole.bytes, root);
    BEGIN_STEPS;
    if (team->spread)
        CALL(scatter_circle, circle);
    else
        CALL(scatter_pieces, team, circle.pieces, root);
    CALL(allgather_circle, circle, root);
    END_STEPS;
}

/* The root's data has so many `bytes`. */
static bool bcast_in_pieces(struct run *run, struct frame *frame, const struct team *team,
                            struct data data, size_t bytes, int root)
{
    BEGIN_STEPS;
    frame->buffer =
        data.type || data.bytes < bytes ? run_allocate_beside(run, data, bytes) : data.base;
    if (!frame->buffer)
        return false;
    if (team->index == root)
        run_copy(run, data_of_bytes(frame->buffer, bytes), data);
    CALL((team_pipelines(team, bytes) ? bcast_pipelined : bcast_scattered), team,
         data_of_bytes(frame->buffer, bytes), root);
    if (team->index != root)
        run_copy(run, data, data_of_bytes(frame->buffer, bytes));
    END_STEPS;
}

/* The root alone chooses the algorithm, so that a rank with the wrong count cannot hang the rest.
 * Down the tree goes either the data, or an empty message and then the data's length. A member that
 * lacks part of the data passes on none. */
static bool bcast_tree(struct run *run, struct frame *frame, const struct team *team,
                       struct data data, int root)
{
    struct data length = data_of_bytes(&frame->bytes, sizeof frame->bytes);
    BEGIN_STEPS;
    frame->bytes = run->error ? 0 : data.bytes;
    if (team->index != root) {
        run_receive_up_to(run, team, tree_parent(team, root), data);
        AWAIT(run_settled(run));
        frame->bytes = run->received <= data.bytes ? run->received : 0;
        if (!run->received)
            CALL(receive_one, team, tree_parent(team, root), length);
        if (!frame->bytes && data.bytes)
            run_note_mismatch(run, 0, data.bytes);
    }
    for (frame->index = tree_children(team, root) - 1; frame->index >= 0; frame->index--) {
        AWAIT(run_has_room(run));
        int child = tree_child(team, frame->index);
        if (frame->bytes && !is_scattered(team, frame->bytes)) {
            run_send(run, team, child, (struct data){data.base, data.type, frame->bytes});
        } else {
            run_send(run, team, child, no_data());
            run_send(run, team, child, length);
        }
    }
    AWAIT(run_settled(run));
    if (is_scattered(team, frame->bytes))
        CALL(bcast_in_pieces, team, data, frame->bytes, root);
    END_STEPS;
}

/* A root that has failed sends nothing, so that no member takes a part for the whole. */
static bool bcast_directly(struct run *run, struct frame *frame, const struct team *team,
                           struct data data, int root)
{
    if (team->index == root) {
        struct data sent = run->error ? no_data() : data;
        struct blocks blocks = blocks_repeating(sent);
        return scatter_directly(run, frame, team, &blocks, sent);
    }
    BEGIN_STEPS;
    run_receive(run, team, root, data);
    AWAIT(run_settled(run));
    if (!run->received && data.bytes)
        run_note_mismatch(run, 0, data.bytes);
    END_STEPS;
}

bool bcast_team(struct run *run, struct frame *frame, const struct team *team, struct data data,
                int root)
{
    if (!team->flat && team->size > (team->spread ? 2 : MOST_WITHOUT_TREE))
        return bcast_tree(run, frame, team, data, root);
    return bcast_directly(run, frame, team, data, root);
}

static bool bcast_level(struct run *run, struct frame *frame, const struct hierarchy *level,
                        struct data data, int root)
{
    if (!level->nested)
        return bcast_team(run, frame, &level->all, data, root);
    int home = level->homes[root], place = level->places[root];
    bool leader_lacks_it = place != 0 && home == level->homes[level->all.index];
    BEGIN_STEPS;
    if (leader_lacks_it)
        CALL(bcast_team, &level->near, data, place);
    if (level->near.index == 0)
        CALL(bcast_level, level->above, data, home);
    if (!leader_lacks_it)
        CALL(bcast_team, &level->near, data, 0);
    END_STEPS;
}

bool bcast_group(struct run *run, struct frame *frame, struct data data, int root)
{
    return bcast_level(run, frame, run->hierarchy, data, root);
}

static bool bcast_intra(struct run *run, struct frame *frame, const void *arguments)
{
    const struct movement *movement = arguments;
    return bcast_group(run, frame, movement->send.first, movement->root);
}

static bool bcast_inter(struct run *run, struct frame *frame, const void *arguments)
{
    const struct movement *movement = arguments;
    struct team remote = team_remote(run->comm);
    if (movement->root == MPI_PROC_NULL)
        return true;
    if (movement->root == MPI_ROOT)
        return send_one(run, frame, &remote, 0, movement->send.first);
    BEGIN_STEPS;
    if (run->comm->rank == 0)
        CALL(receive_one, &remote, movement->root, movement->send.first);
    CALL(bcast_group, movement->send.first, 0);
    END_STEPS;
}

int kith_bcast(void *buffer, MPI_Count count, struct datatype *datatype, int root,
               struct comm *comm, struct coll_form form)
{
    static const struct block_names names = {"buffer", "count", "datatype", NULL, NULL};
    struct movement movement = {.root = root};
    int error = check_root(root, comm);
    if (!error && root != MPI_PROC_NULL)
        error = blocks_single(buffer, count, datatype, &names, &movement.send);
    if (error)
        return error;
    return movement_run(comm, form, comm->remote ? bcast_inter : bcast_intra, &movement);
}

int coll_bcast(struct comm *comm, void *buffer, size_t bytes, int root)
{
    struct movement movement = {blocks_repeating(data_of_bytes(buffer, bytes)), .root = root};
    return run_internal(comm, bcast_intra, &movement);
}
