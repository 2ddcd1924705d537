/* The homes and rings of the shm transport, in the arena or a region. Private to the transport. */
#ifndef KITH_SHM_MEMORY_H
#define KITH_SHM_MEMORY_H

#include "transport/shm.h"

enum {
    SHM_POOL_START = 4096, /* in a home */
    SHM_BLOCK = 32 << 10,
    SHM_MOST_BLOCKS = 64,
    SHM_RING_UNIT = 1 << 10,
};

/* A block is free again once the reader has consumed the packet that pointed to it. */
struct block {
    struct shm_link *holder;
    int64_t free_at;
    bool committed;
};

/* This rank's side of all its links in one source of memory. */
struct shm_side {
    struct mailbox *mailbox;
    const struct link_events *events;
    const struct region_member *member; /* NULL in the arena */

    /* The links whose rings lead here: all of them by slot, and the watched ones. A slot
     * that has been given up is NULL. */
    struct shm_link **heard, **watched;
    uint32_t heard_count, watched_count, free_slots;
    uint32_t polls, next_swept;

    struct process_id me;
    struct shm_range home;
    size_t ring_bytes;
    uint32_t block_count, next_block;
    struct block blocks[SHM_MOST_BLOCKS];

    /* Makes the ring to a link's peer. */
    bool (*make_ring)(struct shm_link *link, struct reason *why);
    /* Maps a ring that a peer made, and returns that peer's link. */
    struct shm_link *(*adopt_ring)(struct shm_range range, struct reason *why);
};

extern struct shm_side arena_side, region_side;
extern const struct link_ops shm_link_ops;

static inline char *shm_block(struct mailbox *home, uint32_t number)
{
    return (char *)home + SHM_POOL_START + (size_t)number * SHM_BLOCK;
}

/* Hands up the packet on `line`, whose payload lies in a block, and frees it. */
void shm_deliver_block(struct shm_link *link, const struct ring_line *line, uint32_t place,
                       size_t bytes);

/* The `take` of link_ops. */
void shm_take(struct link *base, enum copy_method method, void *to, const void *payload,
              size_t bytes);

/* Gives pages to one of this rank's blocks in the arena. */
bool shm_block_commit(uint32_t number);

/* A ring in the arena starts with one page, since many carry only a few packets. This gives it the
 * rest if the next packet needs that. */
bool shm_ring_commit(struct shm_link *link, size_t inline_bytes, struct reason *why);

uint32_t shm_blocks_in(size_t pool_bytes);

/* As asked, or for 0 by the number of rings. */
size_t shm_ring_bytes(size_t asked, int rings);

/* Each starts a link's use of a ring that lies at `label`. */
void shm_ring_write_to(struct shm_link *link, struct ring_label *label, struct shm_range range);
void shm_ring_read_from(struct shm_link *link, struct ring_label *label, struct shm_range range);

/* What was read from the region makes no sense. Ends the process. */
__attribute__((cold)) _Noreturn void shm_region_damaged(const char *what);

/* A notice names a ring: by its reader's slot (odd), or if it is new by its range, whose size fits
 * under the page-aligned offset (even). */
static inline uint64_t notice_of(const struct shm_link *writer)
{
    uint64_t slot = writer->out_label->slot;
    return slot ? slot * 2 + 1
                : writer->out_range.offset + writer->out_range.bytes / SHM_RING_UNIT * 2;
}

static inline uint32_t notice_slot(uint64_t notice)
{
    return notice % 2 ? (uint32_t)(notice / 2) : 0;
}

static inline struct shm_range notice_range(uint64_t notice)
{
    const uint64_t smallest_page = 4096;
    uint64_t size = notice % smallest_page;
    return (struct shm_range){notice - size, size / 2 * SHM_RING_UNIT};
}

/* Looks at the next link to another job, and releases its memory if the peer has ended. Not for use
 * while packets are being delivered. */
void shm_review_foreign_link(void);

/* Stops reading a link's ring, whose writer has ended. */
void shm_read_forget(struct shm_link *link);

/* Forgets the rings that were being read. */
void shm_read_stop(struct shm_side *side);

#endif
