/* A ring of cache lines in shared memory, with one writer and one reader. All zero is an empty
 * ring.
 *
 * A packet starts on a line that holds its ready mark, its head and the first 32 bytes of its
 * payload, so a small message costs one cache miss. The mark is the packet's position, counted in
 * lines since the ring was made. A packet never wraps. Its payload follows in the ring, or lies in
 * a block of the writer's pool. */
#ifndef KITH_RING_H
#define KITH_RING_H

#include <stdatomic.h>
#include <string.h>

#include "transport/transport.h"

enum {
    RING_LINE = 64,
    RING_LINE_PAYLOAD = 32,
    RING_LINES_AHEAD = 6,
    RING_INLINE = 0,  /* values of `place`; any other is one more than a block's number */
    RING_SKIP = 0xff, /* no packet: the next one is at the start of the ring */
};

struct ring_line {
    _Atomic uint32_t mark;
    _Atomic uint32_t bytes_and_place; /* atomic, so that what was checked is not loaded again */
    uint64_t head[PACKET_HEAD_BYTES / sizeof(uint64_t)];
    union {
        char payload[RING_LINE_PAYLOAD];
        _Atomic uint32_t manner; /* in which a block was filled: see copier.h */
    };
};

struct ring {
    /* The reader stores this all the time; the writer loads it only when it runs out of room. */
    _Alignas(2 * RING_LINE) _Atomic int64_t consumed;

    _Alignas(2 * RING_LINE) struct ring_line lines[];
};

/* One side's private state. */
struct ring_end {
    struct ring *ring;
    uint32_t capacity; /* in lines */
    uint32_t index;
    int64_t position;
    int64_t consumed; /* the writer's last look at it */
    int64_t taken;    /* the position up to which ring_take_ahead has been */
};

static inline struct ring_end ring_end_at(void *memory, size_t bytes)
{
    return (struct ring_end){.ring = memory,
                             .capacity = (uint32_t)((bytes - sizeof(struct ring)) / RING_LINE)};
}

static inline uint32_t ring_lines_for(size_t inline_bytes)
{
    return (uint32_t)((inline_bytes + (RING_LINE - RING_LINE_PAYLOAD) + RING_LINE - 1) / RING_LINE);
}

/* Several packets must fit, so that the two sides can copy at once. */
static inline size_t ring_longest_payload(const struct ring_end *end)
{
    size_t quarter = (size_t)(end->capacity / 4) * RING_LINE;
    return quarter > LINK_WHOLE_BYTES ? quarter : LINK_WHOLE_BYTES;
}

static inline char *ring_payload(const struct ring_line *line)
{
    return (char *)line + offsetof(struct ring_line, payload);
}

static inline void ring_advance(struct ring_end *end, uint32_t lines)
{
    end->position += lines;
    end->index += lines;
    if (end->index == end->capacity)
        end->index = 0;
}

/* Whether the reader is past `position`. */
static inline bool ring_passed(struct ring_end *writer, int64_t position)
{
    if (__builtin_expect(writer->consumed >= position, 1))
        return true;
    /* Acquire: the reader's loads of what it consumed come before our stores over it. */
    writer->consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);
    return writer->consumed >= position;
}

/* Makes the packet of `lines` at the writer's place visible. */
static inline void ring_publish(struct ring_end *writer, uint32_t lines, size_t bytes,
                                uint32_t place)
{
    struct ring_line *line = &writer->ring->lines[writer->index];
    uint32_t mark = (uint32_t)writer->position + 1;
    ring_advance(writer, lines);
    atomic_store_explicit(&line->bytes_and_place, (uint32_t)bytes << 8 | place,
                          memory_order_relaxed);
    /* Release: the head, the payload and the line above come before the mark. */
    atomic_store_explicit(&line->mark, mark, memory_order_release);
}

/* The first of `lines` free lines in a row, or NULL. At most half the ring may be asked for. */
static inline struct ring_line *ring_claim(struct ring_end *writer, uint32_t lines)
{
    uint32_t left = writer->capacity - writer->index;
    uint32_t skipped = lines > left ? left : 0;
    if (!ring_passed(writer, writer->position + skipped + lines - writer->capacity))
        return NULL;
    if (__builtin_expect(skipped, 0))
        ring_publish(writer, skipped, 0, RING_SKIP);
    return &writer->ring->lines[writer->index];
}

/* For a stream of small packets, after ring_claim: takes several lines back from the reader at
 * once, so that each packet does not wait for its own. A prefetch would pass over lines that are
 * shared. */
static inline void ring_take_ahead(struct ring_end *writer)
{
    if (writer->position < writer->taken)
        return;
    uint32_t left = writer->capacity - writer->index;
    uint32_t lines = left < RING_LINES_AHEAD ? left : RING_LINES_AHEAD;
    writer->taken = writer->position + lines;
    if (writer->consumed < writer->taken - writer->capacity)
        return;
    struct ring_line *first = &writer->ring->lines[writer->index];
    for (uint32_t i = 0; i < lines; i++)
        atomic_store_explicit(&first[i].bytes_and_place, 0, memory_order_relaxed);
}

static inline size_t ring_line_bytes(const struct ring_line *line)
{
    return atomic_load_explicit(&line->bytes_and_place, memory_order_relaxed) >> 8;
}

static inline uint32_t ring_line_place(const struct ring_line *line)
{
    return atomic_load_explicit(&line->bytes_and_place, memory_order_relaxed) & 0xff;
}

/* Whether a packet at the reader's place ends inside the ring, if it has this much payload there.
 */
static inline bool ring_holds(const struct ring_end *reader, size_t inline_bytes)
{
    return ring_lines_for(inline_bytes) <= reader->capacity - reader->index;
}

/* The next packet or skip, or NULL. */
static inline const struct ring_line *ring_peek(const struct ring_end *reader)
{
    const struct ring_line *line = &reader->ring->lines[reader->index];
    /* Acquire: pairs with ring_publish. */
    uint32_t mark = atomic_load_explicit(&line->mark, memory_order_acquire);
    return mark == (uint32_t)reader->position + 1 ? line : NULL;
}

/* Frees the lines of a packet that the reader knows of by other means, and has not touched. */
static inline void ring_pass(struct ring_end *reader, uint32_t lines)
{
    ring_advance(reader, lines);
    /* Release: pairs with ring_passed. */
    atomic_store_explicit(&reader->ring->consumed, reader->position, memory_order_release);
}

/* Each line gets its own mark, so that old payload cannot look like the next lap's. That store also
 * speeds the line's way back: see copy_give_back. */
static inline void ring_consume(struct ring_end *reader, uint32_t lines)
{
    struct ring_line *first = &reader->ring->lines[reader->index];
    uint32_t mark = (uint32_t)reader->position + 1;
    for (uint32_t i = 0; i < lines; i++)
        atomic_store_explicit(&first[i].mark, mark + i, memory_order_relaxed);
    ring_pass(reader, lines);
}

#endif
