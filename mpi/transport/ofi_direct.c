/* Large messages as tagged ones between the two ranks' own buffers, one piece after another. The
 * provider registers the memory, and uses the adapter's own rendezvous. */
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

#include "locality/proof.h"
#include "transport/ofi_monitor.h"

enum { MOST_DIRECT_RECEIVES = 256 };

struct ofi_move {
    struct ofi_operation operation;
    struct direct_move rest;
    uint32_t tag; /* every provider has that many bits of tag */
    bool receiving;
    struct ofi_move *next, **link_to_it;
    struct region *region; /* on a monitored endpoint */
};

static size_t piece_of(const struct ofi_move *move)
{
    size_t most = move->operation.link->most_piece;
    return move->rest.bytes < most ? move->rest.bytes : most;
}

static ssize_t post_piece(struct ofi_operation *operation)
{
    struct ofi_move *move = (struct ofi_move *)operation;
    struct fid_ep *handle = operation->endpoint->handle;
    if (move->receiving)
        return fi_trecv(handle, move->rest.buffer, piece_of(move), NULL, FI_ADDR_UNSPEC, move->tag,
                        0, operation);
    return fi_tsend(handle, move->rest.buffer, piece_of(move), NULL, operation->link->address,
                    move->tag, operation);
}

static size_t *counter_of(const struct ofi_move *move)
{
    struct ofi_endpoint *endpoint = move->operation.endpoint;
    return move->receiving ? &endpoint->direct_receives : &endpoint->sending;
}

static void end_move(struct ofi_move *move)
{
    region_release(move->region);
    --*counter_of(move);
    *move->link_to_it = move->next;
    if (move->next)
        move->next->link_to_it = move->link_to_it;
    free(move);
}

static void complete_piece(struct ofi_operation *operation, size_t bytes, int error)
{
    struct ofi_move *move = (struct ofi_move *)operation;
    struct ofi_link *link = operation->link;
    size_t piece = piece_of(move);
    if (error || link->dead || (move->receiving && bytes != piece)) {
        end_move(move);
        ofi_link_lose(link, error ? libfabric.strerror(error) : "a message arrived cut short");
        return;
    }
    move->rest.buffer += piece;
    move->rest.bytes -= piece;
    struct direct_move rest = move->rest;
    if (rest.bytes)
        ofi_post(operation);
    else
        end_move(move);
    rest.advanced(rest.owner, rest.bytes);
}

static struct ofi_move *begin_move(struct ofi_link *link, struct direct_move whole, uint32_t tag,
                                   bool receiving)
{
    struct ofi_endpoint *endpoint = link->endpoint;
    struct region *region =
        endpoint->monitored ? ofi_monitor_region(whole.buffer, whole.bytes) : NULL;
    struct ofi_move *move = region || !endpoint->monitored ? malloc(sizeof *move) : NULL;
    if (!move) {
        region_release(region);
        return NULL;
    }
    *move = (struct ofi_move){
        {.post = post_piece, .complete = complete_piece, .endpoint = endpoint, .link = link},
        whole,
        tag,
        receiving,
        endpoint->moves,
        &endpoint->moves,
        region};
    if (move->next)
        move->next->link_to_it = &move->next;
    endpoint->moves = move;
    ++*counter_of(move);
    return move;
}

static bool is_in_use(const struct ofi_endpoint *endpoint, uint32_t tag)
{
    for (const struct ofi_move *move = endpoint->moves; move; move = move->next)
        if (move->receiving && move->tag == tag)
            return true;
    return false;
}

/* Tags are hard to guess, so that a stray message of another job finds no buffer. */
static uint32_t new_tag(const struct ofi_endpoint *endpoint)
{
    static uint32_t last;
    if (!last)
        proof_random(&last, sizeof last);
    while (is_in_use(endpoint, ++last))
        ;
    return last;
}

/* A tag is given out only once its receive is posted: a large message that came before that could
 * block those behind it. */
static bool receive(struct link *base, struct direct_move whole, uint32_t *tag)
{
    struct ofi_link *link = (struct ofi_link *)base;
    size_t under_way = link->endpoint->direct_receives;
    if (under_way >= MOST_DIRECT_RECEIVES || under_way >= link->choice->info->rx_attr->size / 2)
        return false;
    struct ofi_move *move = begin_move(link, whole, new_tag(link->endpoint), true);
    if (!move)
        return false;
    if (ofi_try_posting(&move->operation) != 0) {
        end_move(move);
        return false;
    }
    *tag = move->tag;
    return true;
}

static void send_whole(struct link *base, struct direct_move whole, uint32_t tag)
{
    struct ofi_link *link = (struct ofi_link *)base;
    struct ofi_move *move = begin_move(link, whole, tag, false);
    if (move)
        ofi_post(&move->operation);
    else
        link->events->starved("out of memory");
}

const struct direct_ops ofi_direct_ops = {receive, send_whole};

bool ofi_moves_hold(const struct ofi_endpoint *endpoint, const void *base, size_t bytes)
{
    for (const struct ofi_move *move = endpoint->moves; move; move = move->next)
        if (move->region &&
            pages_hold(pages_around((void *)move->region->start, move->region->bytes), base, bytes))
            return true;
    return false;
}

void ofi_discard_moves(struct ofi_endpoint *endpoint)
{
    for (struct ofi_move *move = endpoint->moves, *next; move; move = next) {
        next = move->next;
        end_move(move);
    }
}
