/* The sending half of the shm transport: choosing between the ring and the pool. */
#include "transport/shm_memory.h"

/* Where scattered data is packed when the copier has to move it into a block. */
static _Alignas(RING_LINE) char staging[SHM_BLOCK];

enum { LONGEST_PREPARED = 8 << 10 }; /* a longer copy keeps enough misses in flight by itself */

static bool may_stream = true;

void shm_keep_cached(void)
{
    may_stream = false;
}

static size_t at_most(size_t bytes, size_t limit)
{
    return bytes < limit ? bytes : limit;
}

__attribute__((noinline)) static bool prepare_ring(struct shm_link *link, size_t wanted)
{
    struct reason why;
    if ((link->out_label || link->side->make_ring(link, &why)) &&
        (link->out_is_whole ||
         shm_ring_commit(link, at_most(wanted, ring_longest_payload(&link->out)), &why)))
        return true;
    link->side->events->starved(why.text);
    return false;
}

static bool block_is_free(struct block *block)
{
    if (block->holder && ring_passed(&block->holder->out, block->free_at))
        block->holder = NULL;
    return !block->holder;
}

/* Where the kernel refuses a block its pages, the ring has to do. */
static bool block_has_pages(struct shm_side *side, uint32_t number)
{
    struct block *block = &side->blocks[number];
    if (!block->committed)
        block->committed = side->member || shm_block_commit(number);
    return block->committed;
}

enum { BLOCK_SOON = -1, BLOCK_NEVER = -2 };

/* It is worth waiting only for blocks that this link's own peer holds: another peer may be
 * computing, and must not hold this one up. */
static int find_block(const struct shm_link *link)
{
    struct shm_side *side = link->side;
    int verdict = BLOCK_NEVER;
    for (uint32_t tried = 0, number = side->next_block; tried < side->block_count; tried++) {
        if (block_is_free(&side->blocks[number]) && block_has_pages(side, number))
            return (int)number;
        if (side->blocks[number].holder == link)
            verdict = BLOCK_SOON;
        number = number + 1 == side->block_count ? 0 : number + 1;
    }
    return verdict;
}

static bool stall(struct shm_link *link)
{
    /* Only a writer that is about to sleep needs telling; the flag costs both sides a miss. */
    if (!link->member && doorbell_is_armed(own_doorbell))
        atomic_store(&link->out_label->writer_stalled, 1);
    shm_end_stores(link);
    return false;
}

/* Returns the block, with the stores to it begun. */
static char *open_block(const struct shm_link *link, uint32_t number)
{
    const struct shm_side *side = link->side;
    uint64_t offset = side->home.offset + SHM_POOL_START + (uint64_t)number * SHM_BLOCK;
    shm_begin_stores(link, span_of(offset, SHM_BLOCK));
    return shm_block(side->mailbox, number);
}

/* A short payload is not worth the fence that streaming needs. */
static uint32_t choose_manner(struct shm_link *link, size_t bytes)
{
    if (bytes <= SHM_SHORT_BLOCK || !may_stream)
        return COPY_CACHED;
    bool streams = atomic_load_explicit(&link->out_label->wants_streaming, memory_order_relaxed);
    return copier_choose(&link->copier, streams ? COPY_STREAMING : COPY_CACHED);
}

static bool reserve(struct link *base, size_t wanted, struct room *room)
{
    struct shm_link *link = (struct shm_link *)base;
    if (!link->out_is_whole && !prepare_ring(link, wanted))
        return false;

    int block = wanted > link->inline_limit ? find_block(link) : BLOCK_NEVER;
    if (block == BLOCK_SOON)
        return stall(link);
    size_t bytes = at_most(wanted, block >= 0 ? SHM_BLOCK : ring_longest_payload(&link->out));
    shm_begin_stores(link, link->out_span);
    struct ring_line *line = ring_claim(&link->out, block >= 0 ? 1 : ring_lines_for(bytes));
    if (!line)
        return stall(link);
    link->reserved_place = block >= 0 ? (uint32_t)block + 1 : RING_INLINE;
    room->bytes = bytes;
    if (block < 0) {
        room->payload = ring_payload(line);
        return true;
    }
    link->reserved_manner = choose_manner(link, bytes);
    char *start = open_block(link, (uint32_t)block);
    room->payload = link->reserved_manner == COPY_CACHED ? start : staging;
    return true;
}

/* For the packet at the writer's place. */
static void lend_block(struct shm_link *link, uint32_t number, uint32_t manner)
{
    struct shm_side *side = link->side;
    shm_begin_stores(link, link->out_span);
    atomic_store_explicit(&link->out.ring->lines[link->out.index].manner, manner,
                          memory_order_relaxed);
    side->blocks[number].holder = link;
    side->blocks[number].free_at = link->out.position + 1;
    side->next_block = number + 1 == side->block_count ? 0 : number + 1;
}

/* The next payload is likely to be as long, and its lines can come back from their last reader
 * while this rank waits. */
void shm_prepare_block(const struct shm_link *link, size_t bytes)
{
    const char *next = shm_block(link->side->mailbox, link->side->next_block);
    for (size_t at = 0; at < bytes; at += RING_LINE)
        copy_claim_line(next + at);
}

uint32_t shm_fill_short_block(struct shm_link *link, const void *source, size_t bytes)
{
    struct shm_side *side = link->side;
    uint32_t number = side->next_block;
    if (!side->block_count || !block_is_free(&side->blocks[number]) ||
        !block_has_pages(side, number))
        return RING_INLINE;
    copy_bytes(open_block(link, number), source, bytes);
    lend_block(link, number, COPY_CACHED);
    return number + 1;
}

static void fill_block(struct shm_link *link, uint32_t number, const struct room *room,
                       const void *source)
{
    if (source || room->payload == staging)
        copier_fill(link->reserved_manner, open_block(link, number), source ? source : staging,
                    room->bytes);
    lend_block(link, number, link->reserved_manner);
}

static void commit(struct link *base, const void *head, const struct room *room, const void *source)
{
    struct shm_link *link = (struct shm_link *)base;
    uint32_t place = link->reserved_place;
    if (place != RING_INLINE)
        fill_block(link, place - 1, room, source);
    else if (source)
        copy_bytes(room->payload, source, room->bytes);
    memcpy(link->out.ring->lines[link->out.index].head, head, PACKET_HEAD_BYTES);
    ring_publish(&link->out, place == RING_INLINE ? ring_lines_for(room->bytes) : 1, room->bytes,
                 place);
    shm_announce(link);
    if (place != RING_INLINE && link->reserved_manner == COPY_CACHED &&
        room->bytes <= LONGEST_PREPARED)
        shm_prepare_block(link, room->bytes);
}

const struct link_ops shm_link_ops = {.reserve = reserve, .commit = commit, .take = shm_take};

void shm_notify(struct shm_link *link)
{
    uint32_t unwatched = UNWATCHED;
    if (!atomic_compare_exchange_strong(&link->out_label->watch, &unwatched, NOTICED))
        return;
    /* The swap releases the packet and the label. */
    uint64_t notice = notice_of(link), first = atomic_load(&link->mailbox->notices);
    do {
        shm_begin_stores(link, link->out_span);
        atomic_store_explicit(&link->out_label->next_notice, first, memory_order_relaxed);
        shm_begin_stores(link, span_of(link->peer_home.offset, SHM_POOL_START));
    } while (!atomic_compare_exchange_weak(&link->mailbox->notices, &first, notice));
    /* The notice comes before the look at the doorbell. */
    atomic_thread_fence(memory_order_seq_cst);
}
