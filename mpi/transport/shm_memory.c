#include "transport/shm_memory.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* Rings for this job's ranks are carved several at a time, which keeps the arena's list short. */
static struct shm_range spare_rings;
static size_t rings_to_come;

/* The one that was reviewed last, in a circle of the links that hold memory for other jobs. */
static struct shm_link *foreign_links;

/* What stands for the memory of a peer that has ended. */
static struct mailbox nobodys_mailbox;
static struct shuttle nobodys_shuttle;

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
        arena_discard(arena, range.offset, range.bytes);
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
    link->in_offset = range.offset;
    link->in_span = span_of(range.offset, range.bytes);
    link->in = ring_after(label, range.bytes);
    find_shuttle(link);
}

static bool is_foreign(const struct shm_link *link)
{
    return link->peer.job != arena_side.me.job;
}

static void add_foreign_link(struct shm_link *link)
{
    if (link->next_foreign)
        return;
    struct shm_link *last = foreign_links ? foreign_links : link;
    link->next_foreign = last->next_foreign;
    last->next_foreign = foreign_links = link;
}

/* The reader may come for its packets after this job has ended, so its job holds what it reads. */
static bool carve_foreign_ring(struct shm_link *link, struct shm_range *range, struct reason *why)
{
    uint64_t own = arena_side.me.job, readers = link->peer.job;
    add_foreign_link(link);
    return carve(arena_side.ring_bytes, range, why) &&
           arena_hold(arena, range->offset, own, readers, why) == ARENA_HELD &&
           arena_hold(arena, arena_side.home.offset, own, readers, why) == ARENA_HELD;
}

static bool carve_ring(struct shm_link *link, struct shm_range *range, struct reason *why)
{
    if (!arena)
        return carve(arena_side.ring_bytes, range, why);
    if (is_foreign(link))
        return carve_foreign_ring(link, range, why);
    size_t page = (size_t)getpagesize(), stride = (arena_side.ring_bytes + page - 1) / page * page;
    if (spare_rings.bytes < stride) {
        size_t count =
            rings_to_come < RINGS_BUDGET / stride ? rings_to_come : RINGS_BUDGET / stride;
        struct shm_range carved;
        if (!carve((count ? count : 1) * stride, &carved, why))
            return false;
        spare_rings = carved;
        rings_to_come -= count;
    }
    *range = (struct shm_range){spare_rings.offset, arena_side.ring_bytes};
    spare_rings.offset += stride;
    spare_rings.bytes -= stride;
    return true;
}

static bool make_ring(struct shm_link *link, struct reason *why)
{
    struct shm_range range;
    struct ring_label *label;
    if (!carve_ring(link, &range, why) || !commit(range.offset, FIRST_RING_BYTES, why) ||
        !(label = map(range, why)))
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
    if ((arena && !arena_enter(arena, setup->me.job, setup->me.rank, why)) ||
        !carve(SHM_POOL_START + (size_t)side->block_count * SHM_BLOCK, &side->home, why) ||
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
    rings_to_come = (size_t)neighbours;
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

/* The offsets of a home that has gone may be another's by now. */
static struct mailbox *find_mailbox(const struct shm_link *link, struct reason *why)
{
    enum arena_hold hold = is_foreign(link) ? arena_hold(arena, link->peer_home.offset,
                                                         link->peer.job, arena_side.me.job, why)
                                            : ARENA_HELD;
    if (hold == ARENA_RANGE_GONE)
        return &nobodys_mailbox;
    return hold == ARENA_HELD ? map(link->peer_home, why) : NULL;
}

struct shm_link *shm_connect(struct process_id peer, struct shm_range home, struct reason *why)
{
    struct shm_link wanted = {
        .link.ops = &shm_link_ops, .side = &arena_side, .peer = peer, .peer_home = home};
    struct shm_link **known = tfind(&wanted, &links, compare_peers);
    if (known)
        return *known;
    wanted.mailbox = find_mailbox(&wanted, why);
    if (!wanted.mailbox)
        return NULL;
    struct shm_link *link = malloc(sizeof *link);
    if (link)
        *link = wanted;
    if (!link || !tsearch(link, &links, compare_peers)) {
        free(link);
        refuse(why, "out of memory");
        return NULL;
    }
    if (is_foreign(link))
        add_foreign_link(link);
    return link;
}

/* A ring that has not been adopted yet is announced in the mailbox. */
static bool has_ended_and_is_read(const struct shm_link *link)
{
    return arena_presence_of(arena, link->peer.job, link->peer.rank) == ARENA_ENDED &&
           !atomic_load(&arena_side.mailbox->notices) && !(link->in_label && ring_peek(&link->in));
}

static void lead_nowhere(struct shm_link *link)
{
    for (uint32_t i = 0; i < arena_side.block_count; i++)
        if (arena_side.blocks[i].holder == link)
            arena_side.blocks[i].holder = NULL;
    int32_t note = shm_peers_note(link);
    if (link->out_label)
        arena_release(arena, link->out_range.offset);
    if (link->in_label) {
        /* The writer added these two holds for this rank. */
        shm_read_forget(link);
        arena_release(arena, link->in_offset);
        arena_release(arena, link->peer_home.offset);
    }
    if (link->mailbox != &nobodys_mailbox)
        arena_release(arena, link->peer_home.offset);
    *link = (struct shm_link){.link = link->link,
                              .mailbox = &nobodys_mailbox,
                              .side = link->side,
                              .shuttle_out = &nobodys_shuttle.halves[0],
                              .shuttle_in = &nobodys_shuttle.halves[1],
                              .peer = link->peer,
                              .last_note = note};
}

void shm_review_foreign_link(void)
{
    struct shm_link *link = foreign_links ? foreign_links->next_foreign : NULL;
    if (!link || !has_ended_and_is_read(link)) {
        foreign_links = link;
        return;
    }
    foreign_links->next_foreign = link->next_foreign;
    if (foreign_links == link)
        foreign_links = NULL;
    lead_nowhere(link);
}

/* Another job may hold these ranges for long, so their pages go back to the kernel now; but a
 * reader there may come late for its last packets. */
static void close_link(void *pointer)
{
    struct shm_link *link = pointer;
    bool consumed = !link->out_label || (ring_passed(&link->out, link->out.position) &&
                                         atomic_load(&link->out_label->watch) != NOTICED);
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
    foreign_links = NULL;
    tdestroy(links, close_link);
    views_close();
    if (all_consumed)
        release(arena_side.home);
}
