#include "calls/coll.h"
#include "coll/algorithms.h"
#include "coll/coll.h"

enum {
    MOST_WITHOUT_PACKING = 3, /* members */
    MOST_PACKED_BLOCK = 4096, /* bytes, on average, among neighbours */
};

/* What is sent counts where it is known, so that a short receive buffer upsets no other rank. */
static size_t bytes_from(const struct movement *movement, int rank)
{
    return movement->receive.kind == BLOCKS_EVEN ? movement->send.first.bytes
                                                 : block_at(&movement->receive, rank).bytes;
}

static bool is_small(const struct movement *movement, int size)
{
    size_t total = 0;
    for (int rank = 0; rank < size; rank++)
        total += bytes_from(movement, rank);
    return total <= (size_t)size * MOST_PACKED_BLOCK;
}

/* Where the blocks start, if they lie in the receive buffer as they would be packed; else NULL. */
static char *find_packed(const struct hierarchy *hierarchy, const struct movement *movement,
                         const size_t *offsets)
{
    char *base = NULL;
    for (int position = 0; position < hierarchy->all.size; position++) {
        struct data block = block_at(&movement->receive, hierarchy_rank_at(hierarchy, position));
        if (offsets[position] == 0)
            base = block.base;
        if (block.type || block.bytes != offsets[position + 1] - offsets[position] ||
            (block.bytes && block.base != address_plus(base, (MPI_Count)offsets[position])))
            return NULL;
    }
    return base;
}

/* Short blocks travel best through the host's memory, and long ones where they lie. */
static char *find_room(struct run *run, const struct movement *movement, const size_t *offsets)
{
    int size = run->hierarchy->all.size;
    if (offsets[size] <= (size_t)size * MOST_PACKED_BLOCK)
        return run_allocate(run, offsets[size]);
    char *base = find_packed(run->hierarchy, movement, offsets);
    return base ? base : run_allocate_beside(run, movement->send.first, offsets[size]);
}

/* Blocks are packed neighbourhood by neighbourhood. */
static bool pack_own_block(struct run *run, struct frame *frame, const struct movement *movement)
{
    const struct hierarchy *hierarchy = run->hierarchy;
    int size = hierarchy->all.size, own = 0;
    size_t *offsets = run_allocate(run, hierarchy_offset_count(hierarchy) * sizeof *offsets);
    if (!offsets)
        return false;
    offsets[0] = 0;
    for (int position = 0; position < size; position++) {
        int rank = hierarchy_rank_at(hierarchy, position);
        offsets[position + 1] = offsets[position] + bytes_from(movement, rank);
        if (rank == hierarchy->all.index)
            own = position;
    }
    hierarchy_extend_offsets(hierarchy, offsets);
    frame->offsets = offsets;
    if (!(frame->buffer = find_room(run, movement, offsets)))
        return false;
    struct pieces pieces = {.base = frame->buffer, .offsets = offsets};
    run_copy(run, pieces_range(&pieces, own, 1), movement->send.first);
    return true;
}

static bool allgather_level(struct run *run, struct frame *frame, const struct hierarchy *level,
                            struct pieces pieces)
{
    const struct team *all = &level->all, *near = level->nested ? &level->near : all;
    if (!level->nested && !all->flat)
        return allgather_pieces(run, frame, all, pieces, NOBODY);
    int start = level->nested ? level->starts[level->homes[all->index]] : 0;
    BEGIN_STEPS;
    CALL(gather_pieces, near, pieces_from(pieces, start), 0);
    if (level->nested && near->index == 0)
        CALL(allgather_level, level->above, pieces_from(pieces, all->size + 1));
    CALL(bcast_team, near, pieces_range(&pieces, 0, all->size), 0);
    END_STEPS;
}

static struct pieces packed(const struct frame *frame)
{
    return (struct pieces){.base = frame->buffer, .offsets = frame->offsets};
}

static bool allgather_packed(struct run *run, struct frame *frame, const struct movement *movement)
{
    const struct hierarchy *hierarchy = run->hierarchy;
    run->exact = true;
    BEGIN_STEPS;
    if (!pack_own_block(run, frame, movement))
        return false;
    CALL(allgather_level, hierarchy, packed(frame));
    struct pieces pieces = packed(frame);
    for (int position = 0; position < hierarchy->all.size; position++)
        run_copy(run, block_at(&movement->receive, hierarchy_rank_at(hierarchy, position)),
                 pieces_range(&pieces, position, 1));
    END_STEPS;
}

static bool allgather_group(struct run *run, struct frame *frame, const void *arguments)
{
    const struct team *all = &run->hierarchy->all;
    bool forwards = run->hierarchy->nested || all->size > MOST_WITHOUT_PACKING;
    if (forwards && (all->spread || is_small(arguments, all->size)))
        return allgather_packed(run, frame, arguments);
    return exchange_pairwise(run, frame, all, arguments, false);
}

static bool allgather_inter(struct run *run, struct frame *frame, const void *arguments)
{
    struct team remote = team_remote(run->comm);
    return exchange_pairwise(run, frame, &remote, arguments, false);
}

/* movement->receive is set already. */
static int allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                     struct comm *comm, struct coll_form form, struct movement *movement)
{
    int error = comm->remote
                    ? blocks_single(sendbuf, sendcount, sendtype, &send_names, &movement->send)
                    : blocks_own(sendbuf, sendcount, sendtype, &send_names,
                                 block_at(&movement->receive, comm->rank), &movement->send);
    if (error)
        return error;
    return movement_run(comm, form, comm->remote ? allgather_inter : allgather_group, movement);
}

int kith_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                   void *recvbuf, MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                   struct coll_form form)
{
    struct movement movement;
    int error = blocks_even(recvbuf, recvcount, recvtype, &receive_names, &movement.receive);
    return error ? error : allgather(sendbuf, sendcount, sendtype, comm, form, &movement);
}

int kith_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                    void *recvbuf, struct counts recvcounts, struct counts displs,
                    struct datatype *recvtype, struct comm *comm, struct coll_form form)
{
    struct block_arrays arrays = {recvbuf, recvcounts, displs, recvtype, NULL};
    struct movement movement;
    int error = blocks_varying(&arrays, comm->peer_count, &receive_names, &movement.receive);
    return error ? error : allgather(sendbuf, sendcount, sendtype, comm, form, &movement);
}

int coll_allgather(struct comm *comm, const void *mine, size_t bytes, void *all)
{
    struct movement movement = {.send = blocks_repeating(data_of_bytes(mine, bytes)),
                                .receive = blocks_of_bytes(all, bytes)};
    return run_internal(comm, allgather_group, &movement);
}
