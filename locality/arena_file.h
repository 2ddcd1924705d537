/* The layout of an arena's file. Private to arena.c, which makes and maps it, and to arena_holds.c,
 * which gives out its ranges. */
#ifndef KITH_ARENA_FILE_H
#define KITH_ARENA_FILE_H

#include <unistd.h>

#include "locality/arena.h"

enum { HEADER_BYTES = 4096 };

/* One job's claim on a range. A job may have several on the same. */
struct hold {
    uint64_t offset, bytes;
    uint64_t maker, holder;
    _Atomic uint32_t next; /* 0 ends a list */
};

/* A list in order of offset, whose gaps are the free space. It starts at hold 0, the header's.
 *
 * A lock on the file's first byte guards it, as it does the board. Its owner may be killed at any
 * point, as after a spawn that failed, so each change takes effect through one store. */
struct holds {
    uint32_t capacity, used, first_free;
    struct hold all[];
};

struct arena_header {
    uint32_t magic, version;
    uint64_t id;
    /* The holds follow the header while this is 0. Later it is the offset of their range, plus the
     * logarithm of its size. */
    _Atomic uint64_t holds_place;
};

static inline uint64_t whole_pages(uint64_t bytes)
{
    uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

static inline uint32_t capacity_of(size_t bytes)
{
    return (uint32_t)((bytes - sizeof(struct holds)) / sizeof(struct hold));
}

/* From `ulimit -f`. */
uint64_t arena_size_limit(void);

/* Makes the file at least `end` bytes long, unless that is over `limit`. */
bool arena_reach(struct arena *arena, uint64_t end, uint64_t limit, struct reason *why);

void arena_unmap_holds(struct arena *arena);

#endif
