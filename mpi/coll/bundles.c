/* Gather and scatter of short blocks, in bundles along a binomial tree.
 *
 * The tree's nodes are the parts of the hierarchy's first level, or else the ranks. A part's *head*
 * is the root or its leader, and deals directly with its other members. A bundle holds a subtree's
 * blocks in the hierarchy's order. In a v form each block follows its length, and a long one is
 * left out and goes directly. */
#include "coll/algorithms.h"

typedef uint16_t block_length;

enum {
    LEFT_OUT = UINT16_MAX,
    MOST_IN_SPREAD_BLOCK = 16 << 10, /* beyond this, a message's own cost is the lesser part */
    MOST_IN_SPREAD_BUNDLE = 64 << 20,
};

/* Where this rank stands in the tree. */
struct relay {
    const struct hierarchy *hierarchy;
    struct team parts; /* only its size and index are set */
    int root, home;    /* the root's rank, and its part */
    size_t most;       /* bytes in a bundled block */
    size_t label;      /* bytes before each block */
};

/* The blocks of a bundle that come from one rank, or go to it. */
struct share {
    int rank, blocks;
};

size_t bundle_most_bytes(const struct team *team)
{
    size_t most = size_min(MOST_IN_SPREAD_BUNDLE / (size_t)team->size, MOST_IN_SPREAD_BLOCK);
    return team->spread ? size_max(most, BUNDLE_MOST_BYTES) : BUNDLE_MOST_BYTES;
}

static struct relay relay_of(const struct hierarchy *hierarchy, int root, bool varying)
{
    const struct team *all = &hierarchy->all;
    bool nested = hierarchy->nested;
    return (struct relay){.hierarchy = hierarchy,
                          .parts = {.size = nested ? hierarchy->above->all.size : all->size,
                                    .index = nested ? hierarchy->homes[all->index] : all->index},
                          .root = root,
                          .home = nested ? hierarchy->homes[root] : root,
                          .most = bundle_most_bytes(all),
                          .label = varying ? sizeof(block_length) : 0};
}

static int start_of(const struct relay *relay, int part)
{
    return relay->hierarchy->nested ? relay->hierarchy->starts[part] : part;
}

static int head_of(const struct relay *relay, int part)
{
    return part == relay->home ? relay->root
                               : hierarchy_rank_at(relay->hierarchy, start_of(relay, part));
}

static bool is_head(const struct relay *relay)
{
    return head_of(relay, relay->parts.index) == relay->hierarchy->all.index;
}

static int parent_of(const struct relay *relay)
{
    return head_of(relay,
                   is_head(relay) ? tree_parent(&relay->parts, relay->home) : relay->parts.index);
}

static int blocks_in_subtree(const struct relay *relay, int part)
{
    int end = part + tree_span(&relay->parts, relay->home, part), parts = relay->parts.size;
    int past_end = end > parts ? start_of(relay, end - parts) : 0;
    return start_of(relay, end > parts ? parts : end) - start_of(relay, part) + past_end;
}

static size_t own_blocks(const struct relay *relay)
{
    return is_head(relay) ? (size_t)blocks_in_subtree(relay, relay->parts.index) : 1;
}

static int members_near(const struct relay *relay)
{
    return start_of(relay, relay->parts.index + 1) - start_of(relay, relay->parts.index);
}

/* A head's bundle has a share for each member of its part, and then one for each child. */
static int share_count(const struct relay *relay)
{
    return is_head(relay) ? members_near(relay) + tree_children(&relay->parts, relay->home) : 1;
}

static struct share share_at(const struct relay *relay, int number)
{
    if (!is_head(relay))
        return (struct share){relay->hierarchy->all.index, 1};
    int position = start_of(relay, relay->parts.index) + number;
    if (number < members_near(relay))
        return (struct share){hierarchy_rank_at(relay->hierarchy, position), 1};
    int child = tree_child(&relay->parts, number - members_near(relay));
    return (struct share){head_of(relay, child), blocks_in_subtree(relay, child)};
}

/* Whose block stands at this place in the root's bundle. */
static int rank_in_bundle(const struct relay *relay, int place)
{
    const struct hierarchy *hierarchy = relay->hierarchy;
    return hierarchy_rank_at(hierarchy,
                             team_shift(&hierarchy->all, start_of(relay, relay->home), place));
}

/* Returns the bytes that it took. */
static size_t put_block(const struct relay *relay, struct data block, char *place)
{
    bool fits = block.bytes <= relay->most;
    memcpy(place, &(block_length){fits ? (block_length)block.bytes : LEFT_OUT}, relay->label);
    if (fits && block.bytes)
        data_pack(&block, 0, block.bytes, place + relay->label);
    return relay->label + (fits ? block.bytes : 0);
}

/* The block at `place`, with a null base if it was left out. Unlabelled ones have `even` bytes. */
static struct data find_block(const struct relay *relay, const char *place, size_t even)
{
    block_length length = (block_length)even;
    memcpy(&length, place, relay->label);
    return length == LEFT_OUT ? no_data() : data_of_bytes(place + relay->label, length);
}

static bool unpack_gathered(struct run *run, struct frame *frame, const struct relay *relay,
                            const struct movement *movement, const char *bundle)
{
    const struct team *all = &relay->hierarchy->all;
    BEGIN_STEPS;
    frame->partial = bundle;
    for (frame->index = 0; frame->index < all->size; frame->index++) {
        AWAIT(run_has_room(run));
        int rank = rank_in_bundle(relay, frame->index);
        struct data block = find_block(relay, frame->partial, movement->send.first.bytes);
        struct data place = block_at(&movement->receive, rank);
        frame->partial += relay->label + block.bytes;
        if (rank == all->index)
            run_copy(run, place, movement->send.first);
        else if (block.base)
            run_copy(run, place, block);
        else
            run_receive(run, all, rank, place);
    }
    AWAIT(run_settled(run));
    END_STEPS;
}

bool gather_bundled(struct run *run, struct frame *frame, const struct movement *movement,
                    bool varying)
{
    const struct team *all = &run->hierarchy->all;
    struct relay relay = relay_of(run->hierarchy, movement->root, varying);
    struct data mine = movement->send.first;
    size_t room = varying ? relay.label + relay.most : mine.bytes; /* for each block */
    run->exact = !varying;
    BEGIN_STEPS;
    if (!(frame->buffer = run_allocate(run, own_blocks(&relay) * room)))
        return false;
    frame->bytes = 0;
    for (frame->index = 0; frame->index < share_count(&relay); frame->index++) {
        AWAIT(run_has_room(run));
        struct share share = share_at(&relay, frame->index);
        char *place = frame->buffer + frame->bytes;
        if (share.rank == all->index) {
            frame->bytes += put_block(&relay, mine, place);
            continue;
        }
        run_receive(run, all, share.rank, data_of_bytes(place, (size_t)share.blocks * room));
        if (!varying) {
            frame->bytes += (size_t)share.blocks * room;
            continue;
        }
        AWAIT(run_settled(run));
        frame->bytes += run->received;
    }
    AWAIT(run_settled(run));
    if (all->index == relay.root) {
        CALL(unpack_gathered, &relay, movement, frame->buffer);
        return true;
    }
    CALL(send_one, all, parent_of(&relay), data_of_bytes(frame->buffer, frame->bytes));
    if (mine.bytes > relay.most)
        CALL(send_one, all, relay.root, mine);
    END_STEPS;
}

/* Returns the bundle's length. */
static size_t pack_scattered(const struct relay *relay, const struct blocks *blocks, char *bundle)
{
    size_t bytes = 0;
    for (int place = 0; place < relay->hierarchy->all.size; place++)
        bytes += put_block(relay, block_at(blocks, rank_in_bundle(relay, place)), bundle + bytes);
    return bytes;
}

/* Sets the frame's offsets to those of the shares in its bundle, and `partial` to this rank's. */
static bool find_shares(struct run *run, struct frame *frame, const struct relay *relay)
{
    int count = share_count(relay);
    size_t at = 0, even = relay->label ? 0 : frame->bytes / own_blocks(relay);
    if (!(frame->offsets = run_allocate(run, ((size_t)count + 1) * sizeof *frame->offsets)))
        return false;
    for (int number = 0; number < count; number++) {
        struct share share = share_at(relay, number);
        frame->offsets[number] = at;
        if (share.rank == relay->hierarchy->all.index)
            frame->partial = frame->buffer + at;
        for (int block = 0; block < share.blocks; block++)
            at += relay->label + find_block(relay, frame->buffer + at, even).bytes;
    }
    frame->offsets[count] = at;
    return true;
}

/* The root's part: its own block, and those that no bundle had. */
static bool scatter_the_rest(struct run *run, struct frame *frame, const struct relay *relay,
                             const struct movement *movement, bool all_left_out)
{
    const struct team *all = &relay->hierarchy->all;
    BEGIN_STEPS;
    for (frame->index = 0; frame->index < all->size; frame->index++) {
        AWAIT(run_has_room(run));
        struct data block = block_at(&movement->send, frame->index);
        if (frame->index != all->index && (all_left_out || block.bytes > relay->most))
            run_send(run, all, frame->index, block);
    }
    run_copy(run, movement->receive.first, block_at(&movement->send, all->index));
    AWAIT(run_settled(run));
    END_STEPS;
}

/* The root alone chooses, so that a rank with the wrong count cannot hang the rest: an empty bundle
 * means that all blocks come directly. */
bool scatter_bundled(struct run *run, struct frame *frame, const struct movement *movement,
                     bool varying)
{
    const struct team *all = &run->hierarchy->all;
    struct relay relay = relay_of(run->hierarchy, movement->root, varying);
    size_t room = own_blocks(&relay) * (relay.label + relay.most);
    BEGIN_STEPS;
    if (!(frame->buffer = run_allocate(run, room)))
        return false;
    if (all->index == relay.root) {
        frame->bytes = pack_scattered(&relay, &movement->send, frame->buffer);
    } else {
        run_receive_up_to(run, all, parent_of(&relay), data_of_bytes(frame->buffer, room));
        AWAIT(run_settled(run));
        frame->bytes = run->received;
    }
    if (!find_shares(run, frame, &relay))
        return false;
    for (frame->index = share_count(&relay) - 1; frame->index >= 0; frame->index--) {
        AWAIT(run_has_room(run));
        int to = share_at(&relay, frame->index).rank;
        struct pieces shares = {.base = frame->buffer, .offsets = frame->offsets};
        if (to != all->index)
            run_send(run, all, to, pieces_range(&shares, frame->index, 1));
    }
    AWAIT(run_settled(run));
    if (all->index == relay.root) {
        CALL(scatter_the_rest, &relay, movement, frame->bytes == 0);
        return true;
    }
    struct data mine = find_block(&relay, frame->partial, frame->bytes / own_blocks(&relay));
    if (frame->bytes && mine.base)
        run_copy(run, movement->receive.first, mine);
    else
        CALL(receive_one, all, relay.root, movement->receive.first);
    END_STEPS;
}
