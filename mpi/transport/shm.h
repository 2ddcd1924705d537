/* Links through shared memory: to the neighbours that share this rank's arena, and to itself.
 *
 * Every process has a home in the arena: a mailbox, and a pool of blocks through which it sends
 * bulk data. A writer carves a ring for each peer on first use, so a first send never waits. A
 * reader polls only the rings that it watches; the writer of any other ring, new ones included,
 * leaves a notice in the reader's mailbox.
 *
 * A link to a process of another job holds the rings and the peer's home, until that process has
 * ended and its last packet has been read. It then becomes a link that leads nowhere.
 *
 * shm_region.h makes the same links in an ivshmem region. */
#ifndef KITH_SHM_H
#define KITH_SHM_H

#include "ivshmem/member.h"
#include "locality/arena.h"
#include "transport/copier.h"
#include "transport/doorbell.h"
#include "transport/shuttle.h"

/* A range of the arena, or of a region. Fixed-width, because ranks exchange it. */
struct shm_range {
    uint64_t offset, bytes;
};

struct mailbox {
    _Alignas(2 * RING_LINE) struct doorbell bell;
    _Alignas(2 * RING_LINE) _Atomic uint64_t notices; /* a stack of rings; 0 when empty */
};

enum watch { UNWATCHED, NOTICED, WATCHED };

/* What comes before a ring. It changes seldom, so both sides keep it in cache. */
struct ring_label {
    _Alignas(2 * RING_LINE) _Atomic uint32_t watch;
    _Atomic uint32_t writer_stalled;
    _Atomic int32_t note; /* from the layer above the reader to the one above the writer */
    _Atomic uint32_t wants_streaming; /* the reader's wish: see copier.h */
    uint32_t slot; /* the reader's number for the ring, from 1; 0 until it has one */
    _Atomic uint64_t next_notice;
    struct process_id writer;
    struct shm_range writer_home;
    struct shuttle shuttle; /* used in the ring of the pair's first process */
};

struct shm_link {
    struct link link;
    struct ring_end out, in;
    struct ring_label *out_label, *in_label; /* NULL until that ring exists */
    struct mailbox *mailbox;                 /* the peer's; its pool follows */
    const struct region_member *member;      /* NULL in the arena */
    size_t inline_limit;                     /* larger payloads go through the pool */
    bool out_is_whole;                       /* `out` exists, and all of its pages do */
    uint32_t reserved_place, reserved_manner;
    char *open_block; /* whose packet is being delivered, until it has been taken */
    bool open_block_is_cached;
    bool has_turn;       /* a packet has come since this rank last sent one */
    uint32_t last_heard; /* the poll that last found a packet */
    bool watched;
    struct shm_side *side;
    uint64_t out_span, in_span;                    /* of the rings, in a region */
    struct shuttle_half *shuttle_out, *shuttle_in; /* NULL until both rings exist */
    uint64_t shuttle_span, told;
    struct copier copier;
    struct process_id peer;
    struct shm_range peer_home, out_range;
    uint64_t in_offset;
    int32_t last_note;             /* of a ring that has been given up */
    struct shm_link *next_foreign; /* NULL unless it holds memory for another job's process */
};

/* What the peer has stored in `note`; at first 0. Any thread may ask, and gets an old answer or a
 * new one: the label stays mapped. */
__attribute__((no_sanitize("thread"))) static inline int32_t
shm_peers_note(const struct shm_link *link)
{
    const struct ring_label *label = __atomic_load_n(&link->out_label, __ATOMIC_RELAXED);
    return label ? atomic_load(&label->note) : link->last_note;
}

struct shm_setup {
    struct arena *arena; /* NULL for a rank that will talk only to itself */
    bool arena_lives_on; /* after this job */
    struct process_id me;
    size_t pool_bytes;
    const struct link_events *events;
};

/* Makes this rank's home, which its peers need in order to connect. */
bool shm_start(const struct shm_setup *setup, struct shm_range *home, struct reason *why);
void shm_stop(void);

/* Sizes the rings that this rank will write: as asked, or for 0 by the number of its neighbours. */
void shm_size_rings(size_t bytes, int neighbours);

/* For ranks that take turns on a CPU, and so share its caches whatever a trial would say. */
void shm_keep_cached(void);

struct shm_link *shm_connect(struct process_id peer, struct shm_range home, struct reason *why);

/* Returns whether a packet came. */
bool shm_poll(bool patient);

/* Before sleeping: finds a packet whose notice was missed. */
void shm_arm(void);

/* Stores to a link's memory come between these two, which in the arena do nothing: see member.h. */
static inline void shm_begin_stores(const struct shm_link *link, uint64_t span)
{
    if (__builtin_expect(link->member != NULL, 0))
        member_announce(link->member, span);
}

static inline void shm_end_stores(const struct shm_link *link)
{
    if (__builtin_expect(link->member != NULL, 0))
        member_withdraw(link->member);
}

void shm_notify(struct shm_link *link);

/* Tells the peer of what was just published, and ends the stores. No futex crosses guests. */
static inline void shm_announce(struct shm_link *link)
{
    link->has_turn = false;
    uint32_t watch = atomic_load_explicit(&link->out_label->watch, memory_order_relaxed);
    if (__builtin_expect(watch == UNWATCHED, 0))
        shm_notify(link);
    if (__builtin_expect(link->member != NULL, 0))
        member_withdraw(link->member);
    else
        doorbell_ring(&link->mailbox->bell);
}

/* Messages of a few lines are faster through a block than behind their packet's line, where the
 * prefetchers of a reader that polls take the lines away while they are being written. */
enum { SHM_SHORT_BLOCK = 4 << 10 };

/* Copies at most so much into the next block, for the packet on the line that has been claimed.
 * Returns its place, or RING_INLINE if that block is not free. */
uint32_t shm_fill_short_block(struct shm_link *link, const void *source, size_t bytes);

/* After that packet has been sent. */
void shm_prepare_block(const struct shm_link *link, size_t bytes);

/* Copies the payload of the next packet, which lies in a block. */
void shm_empty_short_block(struct shm_link *link, uint32_t place, void *to, size_t bytes);

void shm_unstall(struct shm_link *link);

/* Frees the next packet, which was read unless the shuttle had a copy of it, and tells a writer
 * that waits for room. */
static inline void shm_consume(struct shm_link *link, uint32_t lines, bool was_read)
{
    link->has_turn = true;
    shm_begin_stores(link, link->in_span);
    if (was_read)
        ring_consume(&link->in, lines);
    else
        ring_pass(&link->in, lines);
    if (__builtin_expect(link->member != NULL, 0))
        member_withdraw(link->member);
    else if (__builtin_expect(
                 atomic_load_explicit(&link->in_label->writer_stalled, memory_order_relaxed), 0))
        shm_unstall(link);
}

#endif
