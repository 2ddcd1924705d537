#include "transport/shm_memory.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "transport/arena_views.h"

enum {
    RINGS_BUDGET = 1 << 20, /* for all the rings that one rank writes */
    INLINE_LIMIT = 1 << 10, /* beyond it, the copier's choice of method pays */
    FIRST_RING_BYTES = 4 << 10,
    SMALLEST_CHOSEN_RING = 4 << 10,
    LARGEST_CHOSEN_RING = 64 << 10,
};

_Static_assert(sizeof(struct ring_label) + sizeof(struct ring) +
                       (size_t)2 * (LINK_WHOLE_BYTES + RING_LINE) <=
                   SHM_RING_UNIT,
               "a packet may take half of the smallest ring");

struct shm_side arena_side;
static struct arena *arena;
static void *links; /* a tsearch tree */
static bool arena_lives_on, all_consumed;

/* Without an arena, a range is private memory and its offset is its address. */
static bool carve(size_t bytes, struct shm_range *range, struct reason *why)
{
    range->bytes = bytes;
    if (arena)
        return arena_carve(arena, bytes, &range->offset, why);
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    range->offset = (uintptr_t)base;
    return base != MAP_FAILED || refuse(why, "cannot map %zu bytes: %m", bytes);
}

static bool commit(uint64_t offset, size_t bytes, struct reason *why)
{
    return !arena || arena_commit(arena, offset, bytes, why);
}

static void *map(struct shm_range range, struct reason *why)
{
    _Static_assert(SHM_POOL_START + SHM_MOST_BLOCKS * SHM_BLOCK <= VIEW_LONGEST_RANGE,
                   "a home is the longest range");
    return arena ? view_of(arena, range.offset, why) : (void *)(uintptr_t)range.offset;
}

static void release(struct shm_range range)
{
    if (!arena)
        munmap((void *)(uintptr_t)range.offset, range.bytes);
    else if (arena_lives_on)
        arena_release(arena, range.offset, range.bytes);
}

static struct ring_end ring_after(struct ring_label *label, size_t bytes)
{
    return ring_end_at(label + 1, bytes - sizeof *label);
}

static void find_shuttle(struct shm_link *link)
{
    int order = process_id_compare(link->side->me, link->peer);
    if (!link->out_label || !link->in_label || order == 0)
        return;
    struct shuttle *shuttle = &(order < 0 ? link->out_label : link->in_label)->shuttle;
    link->shuttle_span = order < 0 ? link->out_span : link->in_span;
    link->shuttle_out = &shuttle->halves[order < 0];
    link->shuttle_in = &shuttle->halves[order > 0];
}

void shm_ring_write_to(struct shm_link *link, struct ring_label *label, struct shm_range range)
{
    link->out_range = range;
    link->out_span = span_of(range.offset, range.bytes);
    link->out_label = label;
    link->out_is_whole = true;
    link->out = ring_after(label, range.bytes);
    size_t longest = ring_longest_payload(&link->out);
    link->inline_limit = longest < INLINE_LIMIT ? longest : INLINE_LIMIT;
    shm_begin_stores(link, link->out_span);
    label->writer = link->side->me;
    label->writer_home = link->side->home;
    shm_end_stores(link);
    find_shuttle(link);
}

void shm_ring_read_from(struct shm_link *link, struct ring_label *label, struct shm_range range)
{
    link->in_label = label;
    link->in_span = span_of(range.offset, range.bytes);
    link->in = ring_after(label, range.bytes);
    find_shuttle(link);
}

static bool make_ring(struct shm_link *link, struct reason *why)
{
    struct shm_range range;
    struct ring_label *label;
    if (!carve(arena_side.ring_bytes, &range, why) ||
        !commit(range.offset, FIRST_RING_BYTES, why) || !(label = map(range, why)))
        return false;
    shm_ring_write_to(link, label, range);
    link->out_is_whole = range.bytes <= FIRST_RING_BYTES;
    return true;
}

bool shm_ring_commit(struct shm_link *link, size_t inline_bytes, struct reason *why)
{
    /* The reader looks at the line after a packet. */
    size_t lines = link->out.index + ring_lines_for(inline_bytes) + 1;
    if (sizeof(struct ring_label) + sizeof(struct ring) + lines * RING_LINE <= FIRST_RING_BYTES)
        return true;
    link->out_is_whole = commit(link->out_range.offset, link->out_range.bytes, why);
    return link->out_is_whole;
}

static struct shm_link *adopt_ring(struct shm_range range, struct reason *why)
{
    struct ring_label *label = map(range, why);
    struct shm_link *link = label ? shm_connect(label->writer, label->writer_home, why) : NULL;
    if (link)
        shm_ring_read_from(link, label, range);
    return link;
}

uint32_t shm_blocks_in(size_t pool_bytes)
{
    size_t blocks = pool_bytes / SHM_BLOCK;
    return blocks < SHM_MOST_BLOCKS ? (uint32_t)blocks : SHM_MOST_BLOCKS;
}

bool shm_start(const struct shm_setup *setup, struct shm_range *home, struct reason *why)
{
    struct shm_side *side = &arena_side;
    arena = setup->arena;
    arena_lives_on = setup->arena_lives_on;
    *side = (struct shm_side){.events = setup->events,
                              .me = setup->me,
                              .block_count = shm_blocks_in(setup->pool_bytes),
                              .make_ring = make_ring,
                              .adopt_ring = adopt_ring};
    if (!carve(SHM_POOL_START + (size_t)side->block_count * SHM_BLOCK, &side->home, why) ||
        !commit(side->home.offset, SHM_POOL_START, why) || !(side->mailbox = map(side->home, why)))
        return false;
    own_doorbell = &side->mailbox->bell;
    *home = side->home;
    return true;
}

size_t shm_ring_bytes(size_t asked, int rings)
{
    if (asked)
        return (asked + SHM_RING_UNIT - 1) / SHM_RING_UNIT * SHM_RING_UNIT;
    size_t bytes = LARGEST_CHOSEN_RING;
    while (bytes > SMALLEST_CHOSEN_RING && bytes * (size_t)rings > RINGS_BUDGET)
        bytes /= 2;
    return bytes;
}

void shm_size_rings(size_t bytes, int neighbours)
{
    arena_side.ring_bytes = shm_ring_bytes(bytes, neighbours);
}

bool shm_block_commit(uint32_t number)
{
    struct reason why;
    return commit(arena_side.home.offset + SHM_POOL_START + (size_t)number * SHM_BLOCK, SHM_BLOCK,
                  &why);
}

static int compare_peers(const void *a, const void *b)
{
    return process_id_compare(((const struct shm_link *)a)->peer,
                              ((const struct shm_link *)b)->peer);
}

struct shm_link *shm_connect(struct process_id peer, struct shm_range home, struct reason *why)
{
    struct shm_link wanted = {
        .link.ops = &shm_link_ops, .side = &arena_side, .peer = peer, .peer_home = home};
    struct shm_link **known = tfind(&wanted, &links, compare_peers);
    if (known)
        return *known;
    wanted.mailbox = map(home, why);
    if (!wanted.mailbox)
        return NULL;
    struct shm_link *link = malloc(sizeof *link);
    if (link)
        *link = wanted;
    if (link && tsearch(link, &links, compare_peers))
        return link;
    free(link);
    refuse(why, "out of memory");
    return NULL;
}

/* The arena outlives a spawned job, so memory goes back to the kernel; but a reader from another
 * job may come late for its last packets. */
static void close_link(void *pointer)
{
    struct shm_link *link = pointer;
    bool consumed = !link->out_label || ring_passed(&link->out, link->out.position);
    all_consumed &= consumed;
    if (link->out_label && consumed)
        release(link->out_range);
    free(link);
}

void shm_stop(void)
{
    own_doorbell = &private_doorbell;
    shm_read_stop(&arena_side);
    all_consumed = true;
    tdestroy(links, close_link);
    views_close();
    if (all_consumed)
        release(arena_side.home);
}
