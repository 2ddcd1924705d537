#include "calls/coll.h"
#include "coll/algorithms.h"
#include "coll/coll.h"

/* Copies the blocks whose number has `bit` set into a bundle, or back. Returns the bundle. */
static struct data shuffle(char *blocks, int count, size_t bytes, int bit, char *bundle,
                           bool bundling)
{
    size_t at = 0;
    for (int first = bit; first < count; first += 2 * bit) {
        size_t length = (size_t)(bit < count - first ? bit : count - first) * bytes;
        char *place = blocks + (size_t)first * bytes;
        memcpy(bundling ? bundle + at : place, bundling ? place : bundle + at, length);
        at += length;
    }
    return data_of_bytes(bundle, at);
}

/* Bruck's algorithm: block k has k places to go, and makes one hop for each bit of k. */
static bool alltoall_bundled(struct run *run, struct frame *frame, const struct team *team,
                             const struct blocks *send, const struct blocks *receive)
{
    size_t bytes = send->first.bytes, total = (size_t)team->size * bytes;
    BEGIN_STEPS;
    if (!(frame->buffer = run_allocate(run, 2 * total)))
        return false;
    frame->spare = frame->buffer + total; /* for two bundles, each of half the blocks at most */
    for (int k = 0; k < team->size; k++) {
        struct data block = block_at(send, team_shift(team, team->index, k));
        data_pack(&block, 0, bytes, frame->buffer + (size_t)k * bytes);
    }
    for (frame->index = 1; frame->index < team->size; frame->index *= 2) {
        struct data sent =
            shuffle(frame->buffer, team->size, bytes, frame->index, frame->spare, true);
        run_exchange(run, team, team_shift(team, team->index, frame->index), sent,
                     team_shift(team, team->index, -frame->index),
                     data_of_bytes(frame->spare + total / 2, sent.bytes));
        AWAIT(run_settled(run));
        shuffle(frame->buffer, team->size, bytes, frame->index, frame->spare + total / 2, false);
    }
    for (int k = 0; k < team->size; k++)
        run_copy(run, block_at(receive, team_shift(team, team->index, -k)),
                 data_of_bytes(frame->buffer + (size_t)k * bytes, bytes));
    END_STEPS;
}

/* A leader's table has a row for each member of its part, and a row has a block for each member of
 * each part. All parts are padded to the size of the largest. */
struct table {
    size_t parts, width, block;
    size_t row, bytes;
};

static struct table table_of(const struct hierarchy *hierarchy, size_t block)
{
    size_t parts = (size_t)hierarchy->above->all.size, width = 0;
    for (size_t part = 0; part < parts; part++)
        width = size_max(width, (size_t)(hierarchy->starts[part + 1] - hierarchy->starts[part]));
    size_t row = parts * width * block;
    return (struct table){parts, width, block, row, width * row};
}

static struct data block_in_row(const struct hierarchy *hierarchy, const struct table *table,
                                const char *row, int rank)
{
    size_t column = (size_t)hierarchy->homes[rank] * table->width + (size_t)hierarchy->places[rank];
    return data_of_bytes(row + column * table->block, table->block);
}

static void transpose(char *to, const char *from, size_t rows, size_t columns, size_t bytes)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            memcpy(to + (column * rows + row) * bytes, from + (row * columns + column) * bytes,
                   bytes);
}

/* A leader's part. Its own row is the first of `rows`, before and after. */
static bool exchange_tables(struct run *run, struct frame *frame, const struct table *table,
                            char *rows)
{
    const struct team *near = &run->hierarchy->near;
    struct pieces members = {.base = rows, .bytes = table->bytes, .step = table->row};
    char *by_part = rows + table->bytes;
    struct blocks tiles = blocks_of_bytes(by_part, table->bytes / table->parts);
    BEGIN_STEPS;
    CALL(gather_pieces, near, members, 0);
    transpose(by_part, rows, table->width, table->parts, table->width * table->block);
    CALL(alltoall_bundled, &run->hierarchy->above->all, &tiles, &tiles);
    transpose(rows, by_part, table->parts * table->width, table->width, table->block);
    CALL(scatter_pieces, near, members, 0);
    END_STEPS;
}

static bool alltoall_through_leaders(struct run *run, struct frame *frame,
                                     const struct table *table, const struct blocks *send,
                                     const struct blocks *receive)
{
    const struct hierarchy *hierarchy = run->hierarchy;
    const struct team *near = &hierarchy->near;
    size_t bytes = near->index == 0 ? 2 * table->bytes : table->row;
    BEGIN_STEPS;
    if (!(frame->buffer = run_allocate(run, bytes)))
        return false;
    memset(frame->buffer, 0, bytes); /* the padding is sent too */
    for (int rank = 0; rank < hierarchy->all.size; rank++)
        run_copy(run, block_in_row(hierarchy, table, frame->buffer, rank), block_at(send, rank));
    if (near->index == 0) {
        CALL(exchange_tables, table, frame->buffer);
    } else {
        CALL(send_one, near, 0, data_of_bytes(frame->buffer, bytes));
        CALL(receive_one, near, 0, data_of_bytes(frame->buffer, bytes));
    }
    for (int rank = 0; rank < hierarchy->all.size; rank++)
        run_copy(run, block_at(receive, rank), block_in_row(hierarchy, table, frame->buffer, rank));
    END_STEPS;
}

static bool alltoall_short(struct run *run, struct frame *frame, const struct blocks *send,
                           const struct blocks *receive)
{
    enum { MOST_TABLE_BYTES = 4 << 20 };
    const struct hierarchy *hierarchy = run->hierarchy;
    run->exact = true;
    if (hierarchy->nested) {
        struct table table = table_of(hierarchy, send->first.bytes);
        bool mostly_padding = table.parts * table.width > 2 * (size_t)hierarchy->all.size;
        if (!mostly_padding && table.bytes <= MOST_TABLE_BYTES)
            return alltoall_through_leaders(run, frame, &table, send, receive);
    }
    return alltoall_bundled(run, frame, &hierarchy->all, send, receive);
}

static void *allocate_largest_block(struct run *run, const struct blocks *blocks, int count)
{
    struct data largest = no_data();
    for (int index = 0; index < count; index++)
        if (block_at(blocks, index).bytes > largest.bytes)
            largest = block_at(blocks, index);
    return run_allocate_beside(run, largest, largest.bytes);
}

/* In round k, the members whose indexes add up to k swap blocks; this takes room for only one. */
static bool alltoall_swapping(struct run *run, struct frame *frame, const struct team *team,
                              const struct blocks *blocks)
{
    BEGIN_STEPS;
    if (!(frame->buffer = allocate_largest_block(run, blocks, team->size)))
        return false;
    for (frame->index = 0; frame->index < team->size; frame->index++) {
        int partner = team_shift(team, frame->index, -team->index);
        struct data block = block_at(blocks, partner);
        if (partner == team->index || (!block.bytes && blocks->kind != BLOCKS_EVEN))
            continue;
        run_copy(run, data_of_bytes(frame->buffer, block.bytes), block);
        run_exchange(run, team, partner, data_of_bytes(frame->buffer, block.bytes), partner, block);
        AWAIT(run_settled(run));
    }
    END_STEPS;
}

static bool is_bundled(const struct team *team, const struct blocks *send)
{
    return team_bundles(team) && send->kind == BLOCKS_EVEN &&
           send->first.bytes <= BUNDLE_MOST_BYTES;
}

static bool alltoall_in_place(struct run *run, struct frame *frame, const void *arguments)
{
    const struct movement *movement = arguments;
    const struct team *all = &run->hierarchy->all;
    if (is_bundled(all, &movement->receive))
        return alltoall_short(run, frame, &movement->receive, &movement->receive);
    return alltoall_swapping(run, frame, all, &movement->receive);
}

static bool alltoall_group(struct run *run, struct frame *frame, const void *arguments)
{
    const struct movement *movement = arguments;
    const struct team *all = &run->hierarchy->all;
    if (is_bundled(all, &movement->send))
        return alltoall_short(run, frame, &movement->send, &movement->receive);
    return exchange_pairwise(run, frame, all, movement, movement->send.kind != BLOCKS_EVEN);
}

static bool alltoall_inter(struct run *run, struct frame *frame, const void *arguments)
{
    const struct movement *movement = arguments;
    struct team remote = team_remote(run->comm);
    return exchange_pairwise(run, frame, &remote, movement, movement->send.kind != BLOCKS_EVEN);
}

static int alltoall(struct comm *comm, struct coll_form form, bool in_place,
                    struct movement *movement)
{
    if (in_place)
        return movement_run(comm, form, alltoall_in_place, movement);
    if (comm->remote)
        return movement_run(comm, form, alltoall_inter, movement);
    int error = check_apart(block_at(&movement->send, comm->rank),
                            block_at(&movement->receive, comm->rank));
    return error ? error : movement_run(comm, form, alltoall_group, movement);
}

int kith_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                  void *recvbuf, MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                  struct coll_form form)
{
    struct movement movement = {0};
    bool in_place = is_in_place(sendbuf, comm);
    int error = blocks_even(recvbuf, recvcount, recvtype, &receive_names, &movement.receive);
    if (!error && !in_place)
        error = blocks_even(sendbuf, sendcount, sendtype, &send_names, &movement.send);
    return error ? error : alltoall(comm, form, in_place, &movement);
}

static int alltoall_varying(const struct block_arrays *send, const struct block_arrays *receive,
                            struct comm *comm, struct coll_form form)
{
    struct movement movement = {0};
    bool in_place = is_in_place(send->buffer, comm);
    int error = blocks_varying(receive, comm->peer_count, &receive_names, &movement.receive);
    if (!error && !in_place)
        error = blocks_varying(send, comm->peer_count, &send_names, &movement.send);
    return error ? error : alltoall(comm, form, in_place, &movement);
}

int kith_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   struct datatype *sendtype, void *recvbuf, struct counts recvcounts,
                   struct counts rdispls, struct datatype *recvtype, struct comm *comm,
                   struct coll_form form)
{
    struct block_arrays send = {sendbuf, sendcounts, sdispls, sendtype, NULL};
    struct block_arrays receive = {recvbuf, recvcounts, rdispls, recvtype, NULL};
    return alltoall_varying(&send, &receive, comm, form);
}

int kith_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   const MPI_Datatype sendtypes[], void *recvbuf, struct counts recvcounts,
                   struct counts rdispls, const MPI_Datatype recvtypes[], struct comm *comm,
                   struct coll_form form)
{
    struct block_arrays send = {sendbuf, sendcounts, sdispls, NULL, sendtypes};
    struct block_arrays receive = {recvbuf, recvcounts, rdispls, NULL, recvtypes};
    int error;
    if ((error = check_present(sendtypes || sendbuf == MPI_IN_PLACE, "sendtypes")) ||
        (error = check_pointer(recvtypes, "recvtypes")))
        return error;
    return alltoall_varying(&send, &receive, comm, form);
}

int coll_alltoall(struct comm *comm, const void *sent, size_t bytes, void *received)
{
    struct movement movement = {.send = blocks_of_bytes(sent, bytes),
                                .receive = blocks_of_bytes(received, bytes)};
    return run_internal(comm, alltoall_group, &movement);
}

int coll_alltoallv(struct comm *comm, const void *sent, const size_t *sent_offsets, void *received,
                   const size_t *received_offsets)
{
    struct pieces out = {.base = (char *)sent, .offsets = sent_offsets};
    struct pieces in = {.base = received, .offsets = received_offsets};
    struct movement movement = {.send = blocks_of_pieces(&out), .receive = blocks_of_pieces(&in)};
    return run_internal(comm, alltoall_group, &movement);
}
