/* Small blocks, cut from mappings: a mapping for each would be slow, and vm.max_map_count allows
 * only 65,530.
 *
 * A slab is one mapping that holds blocks of one size. There are four sizes to each power of two.
 * Nothing is stored in the blocks, so those that nobody touches cost no memory. */
#ifndef KITH_HEAP_H
#define KITH_HEAP_H

#include "rma/area.h"
#include "rma/ranges.h"

enum {
    HEAP_GRAIN = 64, /* the least size and alignment: blocks share no cache line */
    HEAP_LARGEST = 1 << 20,
    HEAP_LARGEST_SLAB = 4 << 20,
    HEAP_SIZES = 52,
    HEAP_RECENT_SLABS = 256,
};

struct slab;

/* All zero but for `backing` is an empty heap. */
struct heap {
    enum backing backing; /* of its next slab */
    size_t bytes;         /* of all its slabs */
    struct ranges slabs;
    struct slab *recent[HEAP_RECENT_SLABS]; /* a cache of those, by a hash of an address */
    struct size_class {
        LIST_HEAD(, slab) open; /* those that have a free block */
        size_t bytes;           /* of all its slabs */
    } sizes[HEAP_SIZES];
    struct slab *newest_empty, *oldest_empty;
    size_t empty_bytes;
};

struct heap_block {
    struct area *area; /* NULL for no block */
    char *base;
    size_t bytes; /* at least as many as were asked for */
};

/* `bytes` is from 1 to HEAP_LARGEST. A block is aligned to the largest power of two that divides
 * it, up to a page. It holds zeros, or what its last user left. Raises MPI_ERR_NO_MEM. */
int heap_allocate(struct heap *heap, size_t bytes, char **base);

/* False unless `base` is the start of a live block. */
bool heap_free(struct heap *heap, const void *base);

/* The live block that `address` lies in. */
struct heap_block heap_find(struct heap *heap, const void *address);

/* Releases the empty slabs, some of which a heap keeps for its next blocks. */
void heap_trim(struct heap *heap);

#endif
