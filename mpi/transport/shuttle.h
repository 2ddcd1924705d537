/* One cache line that both ends of a link write, to tell each other of packets in their rings.
 *
 * A ring's line crosses between the cores twice for each packet: to the reader that polls it, and
 * back to the writer. A rank that has just read this line has it already, so an answer crosses
 * once. The line also holds copies of the last two packets, if they are tiny. It only ever saves
 * time: every packet is in its ring first, and a reader may ignore the shuttle. All zero to begin
 * with. */
#ifndef KITH_SHUTTLE_H
#define KITH_SHUTTLE_H

#include "transport/ring.h"

enum {
    SHUTTLE_BYTES = 8,
    SHUTTLE_COPIES = 2, /* so that ranks whose messages cross can be one apart */
    SHUTTLE_CODE_BITS = 4,
    SHUTTLE_CODE_MASK = (1 << SHUTTLE_CODE_BITS) - 1,
    SHUTTLE_END_SHIFT = SHUTTLE_COPIES * SHUTTLE_CODE_BITS,
};

/* A copy's place is its packet's position modulo 2. `news` holds the position after the latest
 * packet, and below that a code for each place: 0, or one more than the copy's length. */
struct shuttle_half {
    _Atomic uint64_t news;
    _Atomic uint32_t labels[SHUTTLE_COPIES];
    _Atomic uint64_t payloads[SHUTTLE_COPIES];
};

struct shuttle {
    _Alignas(2 * RING_LINE) struct shuttle_half halves[2];
};

struct shuttle_copy {
    uint64_t payload;
    uint32_t label;
    uint32_t bytes;
};

static inline unsigned shuttle_code_shift(int64_t position)
{
    return (uint64_t)position % SHUTTLE_COPIES * SHUTTLE_CODE_BITS;
}

/* Tells of all packets before `end`. `told` is the writer's record of its news. */
static inline void shuttle_tell(struct shuttle_half *half, uint64_t *told, int64_t end)
{
    *told = (uint64_t)end << SHUTTLE_END_SHIFT;
    /* Release: the packets come before the news of them. */
    atomic_store_explicit(&half->news, *told, memory_order_release);
}

/* The same, with a copy of the latest packet, which has the one line before `end`. */
static inline void shuttle_carry(struct shuttle_half *half, uint64_t *told, int64_t end,
                                 struct shuttle_copy copy)
{
    uint64_t position = (uint64_t)end - 1, place = position % SHUTTLE_COPIES;
    bool follows = *told >> SHUTTLE_END_SHIFT == position;
    uint64_t kept = follows ? *told & (uint64_t)SHUTTLE_CODE_MASK << shuttle_code_shift(end) : 0;
    uint64_t news = (uint64_t)end << SHUTTLE_END_SHIFT | kept;
    /* Each release puts the withdrawal of the old copy before its overwriting. */
    atomic_store_explicit(&half->news, position << SHUTTLE_END_SHIFT | kept, memory_order_release);
    atomic_store_explicit(&half->labels[place], copy.label, memory_order_release);
    atomic_store_explicit(&half->payloads[place], copy.payload, memory_order_release);
    *told = news | (uint64_t)(copy.bytes + 1) << shuttle_code_shift(end - 1);
    atomic_store_explicit(&half->news, *told, memory_order_release);
}

static inline bool shuttle_has_carried(uint64_t told)
{
    return told & ((1 << SHUTTLE_END_SHIFT) - 1);
}

/* 0 unless the packet at `position` has been told of. */
static inline uint64_t shuttle_news(const struct shuttle_half *half, int64_t position)
{
    uint64_t news = atomic_load_explicit(&half->news, memory_order_acquire);
    return news >> SHUTTLE_END_SHIFT > (uint64_t)position ? news : 0;
}

/* Whether there is a copy of that packet. */
static inline bool shuttle_take(const struct shuttle_half *half, uint64_t news, int64_t position,
                                struct shuttle_copy *copy)
{
    uint64_t place = (uint64_t)position % SHUTTLE_COPIES;
    /* Acquire: these come before the second look at the news, which shows any overwriting. */
    copy->label = atomic_load_explicit(&half->labels[place], memory_order_acquire);
    copy->payload = atomic_load_explicit(&half->payloads[place], memory_order_acquire);
    copy->bytes = (uint32_t)(news >> shuttle_code_shift(position) & SHUTTLE_CODE_MASK) - 1;
    return copy->bytes <= SHUTTLE_BYTES &&
           (news >> SHUTTLE_END_SHIFT) - (uint64_t)position <= SHUTTLE_COPIES &&
           atomic_load_explicit(&half->news, memory_order_relaxed) == news;
}

#endif
