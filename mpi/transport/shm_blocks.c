/* Emptying the blocks of a peer's pool, in the way that suits how each was filled. */
#include "transport/shm_memory.h"

static char *find_block(const struct shm_link *link, uint32_t place, size_t bytes)
{
    uint32_t number = place - 1;
    if (link->member && (number >= (link->peer_home.bytes - SHM_POOL_START) / SHM_BLOCK || !bytes ||
                         bytes > SHM_BLOCK))
        shm_region_damaged("a packet lies outside its sender's pool");
    return shm_block(link->mailbox, number);
}

static void begin_giving_back(const struct shm_link *link, const char *block)
{
    uint64_t offset = link->peer_home.offset + (uint64_t)(block - (const char *)link->mailbox);
    shm_begin_stores(link, span_of(offset, SHM_BLOCK));
}

void shm_empty_short_block(struct shm_link *link, uint32_t place, void *to, size_t bytes)
{
    char *block = find_block(link, place, bytes);
    for (size_t at = 0; at < bytes; at += RING_LINE)
        __builtin_prefetch(block + at);
    copy_bytes(to, block, bytes);
    begin_giving_back(link, block);
    copy_give_back(block, bytes);
}

void shm_take(struct link *base, enum copy_method method, void *to, const void *payload,
              size_t bytes)
{
    struct shm_link *link = (struct shm_link *)base;
    if (payload != link->open_block) {
        copy_bulk(method, to, payload, bytes);
    } else if (link->open_block_is_cached) {
        begin_giving_back(link, link->open_block);
        copy_taking(method, to, link->open_block, bytes);
        shm_end_stores(link);
    } else {
        copy_fetching(method, to, payload, bytes);
    }
    link->open_block = NULL;
}

static void judge_trial(struct shm_link *link, const char *block, size_t bytes)
{
    bool streams = copier_weigh(&link->copier, copier_time_trial(block, bytes)) == COPY_STREAMING;
    _Atomic uint32_t *wish = &link->in_label->wants_streaming;
    if (atomic_load_explicit(wish, memory_order_relaxed) == streams)
        return;
    shm_begin_stores(link, link->in_span);
    atomic_store_explicit(wish, streams, memory_order_relaxed);
    shm_end_stores(link);
}

void shm_deliver_block(struct shm_link *link, const struct ring_line *line, uint32_t place,
                       size_t bytes)
{
    char *block = link->open_block = find_block(link, place, bytes);
    uint32_t manner = atomic_load_explicit(&line->manner, memory_order_relaxed);
    link->open_block_is_cached = manner != COPY_STREAMING;
    __builtin_prefetch(line + 1);
    if (manner == COPY_TRIAL)
        judge_trial(link, block, bytes);
    link->side->events->packet(link->link.owner, line->head, block, bytes);
    if (link->open_block && link->open_block_is_cached) {
        begin_giving_back(link, block);
        copy_give_back(block, bytes);
    }
    link->open_block = NULL;
    shm_consume(link, 1, true);
}
