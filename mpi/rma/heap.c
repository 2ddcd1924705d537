#include "rma/heap.h"

#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/hints.h"

enum {
    SMALLEST_SLAB = 64 << 10,
    MOST_EMPTY_BYTES = 32 << 20, /* malloc keeps about as much */
    LIVE = -1,
};

struct slab {
    struct range addresses; /* of its blocks */
    struct area *area;
    struct size_class *size;
    LIST_ENTRY(slab) open;
    struct slab *newer_empty, *older_empty;
    uint32_t block_bytes, capacity, live;
    uint32_t used;       /* no block from this one on has been given out */
    uint32_t first_free; /* `used` ends the list */
    int32_t next_free[]; /* or LIVE */
};

/* Sizes go up in grains to four of them, and then in quarters of a power of two. */
static inline unsigned step_shift(size_t grains)
{
    return grains <= 4 ? 0 : 61 - (unsigned)__builtin_clzll(grains - 1);
}

static inline size_t grains_in(size_t bytes)
{
    return (bytes + HEAP_GRAIN - 1) / HEAP_GRAIN;
}

static inline struct size_class *class_of(struct heap *heap, size_t bytes)
{
    size_t grains = grains_in(bytes), shift = step_shift(grains);
    return &heap->sizes[4 * shift + ((grains - 1) >> shift)];
}

static size_t round_to_class(size_t bytes)
{
    return align_up(bytes, (size_t)HEAP_GRAIN << step_shift(grains_in(bytes)));
}

/* A fork need not copy an empty slab. */
static inline void set_own_bytes(struct slab *slab, size_t bytes)
{
    atomic_store_explicit(&slab->area->pages.own_bytes, bytes, memory_order_relaxed);
}

static inline void add_empty(struct heap *heap, struct slab *slab)
{
    slab->newer_empty = NULL;
    slab->older_empty = heap->newest_empty;
    *(heap->newest_empty ? &heap->newest_empty->newer_empty : &heap->oldest_empty) = slab;
    heap->newest_empty = slab;
    heap->empty_bytes += slab->addresses.bytes;
    set_own_bytes(slab, 0);
}

static inline void remove_empty(struct heap *heap, struct slab *slab)
{
    *(slab->newer_empty ? &slab->newer_empty->older_empty : &heap->newest_empty) =
        slab->older_empty;
    *(slab->older_empty ? &slab->older_empty->newer_empty : &heap->oldest_empty) =
        slab->newer_empty;
    heap->empty_bytes -= slab->addresses.bytes;
    set_own_bytes(slab, slab->addresses.bytes);
}

/* Each is as large as all before it of its size, within bounds. */
COLD static int add_slab(struct heap *heap, size_t bytes)
{
    struct size_class *size = class_of(heap, bytes);
    size_t block_bytes = round_to_class(bytes);
    size_t wanted = size_min(size_max(size->bytes, SMALLEST_SLAB), HEAP_LARGEST_SLAB);
    size_t capacity = size_max(wanted / block_bytes, 1);
    size_t record_bytes = sizeof(struct slab) + capacity * sizeof(int32_t);
    struct slab *slab = malloc(record_bytes);
    if (!slab)
        return error_no_memory(record_bytes);
    struct area *area;
    int error = area_new(capacity * block_bytes, page_size(), heap->backing, &area);
    if (error) {
        free(slab);
        return error;
    }
    *slab = (struct slab){
        .addresses = {.start = (uintptr_t)area->pages.base, .bytes = capacity * block_bytes},
        .area = area,
        .size = size,
        .block_bytes = (uint32_t)block_bytes,
        .capacity = (uint32_t)capacity};
    size->bytes += slab->addresses.bytes;
    heap->bytes += slab->addresses.bytes;
    ranges_add(&heap->slabs, &slab->addresses);
    LIST_INSERT_HEAD(&size->open, slab, open);
    add_empty(heap, slab);
    return MPI_SUCCESS;
}

COLD static void release_empty_slabs(struct heap *heap, size_t kept_bytes)
{
    while (heap->empty_bytes > kept_bytes) {
        struct slab *slab = heap->oldest_empty;
        remove_empty(heap, slab);
        LIST_REMOVE(slab, open);
        ranges_remove(&heap->slabs, &slab->addresses);
        slab->size->bytes -= slab->addresses.bytes;
        heap->bytes -= slab->addresses.bytes;
        area_release(slab->area);
        free(slab);
    }
    memset(heap->recent, 0, sizeof heap->recent);
}

static inline char *block_at(const struct slab *slab, uint32_t index)
{
    return (char *)slab->addresses.start + (size_t)index * slab->block_bytes;
}

int heap_allocate(struct heap *heap, size_t bytes, char **base)
{
    struct size_class *size = class_of(heap, bytes);
    int error;
    if (unlikely(LIST_EMPTY(&size->open)) && (error = add_slab(heap, bytes)))
        return error;
    struct slab *slab = LIST_FIRST(&size->open);
    if (!slab->live)
        remove_empty(heap, slab);
    uint32_t index = slab->first_free;
    slab->first_free = index == slab->used ? ++slab->used : (uint32_t)slab->next_free[index];
    slab->next_free[index] = LIVE;
    if (++slab->live == slab->capacity)
        LIST_REMOVE(slab, open);
    *base = block_at(slab, index);
    return MPI_SUCCESS;
}

/* The slab of the live block that `address` lies in, or NULL. */
static inline struct slab *find_block(struct heap *heap, uintptr_t address, uint32_t *index)
{
    struct slab **recent = &heap->recent[address / SMALLEST_SLAB % HEAP_RECENT_SLABS];
    struct slab *slab = *recent;
    if (!slab || address - slab->addresses.start >= slab->addresses.bytes) {
        struct range *found = ranges_find(&heap->slabs, address, 1);
        if (!found)
            return NULL;
        slab = *recent = container_of(found, struct slab, addresses);
    }
    *index = (uint32_t)(address - slab->addresses.start) / slab->block_bytes;
    return *index < slab->used && slab->next_free[*index] == LIVE ? slab : NULL;
}

bool heap_free(struct heap *heap, const void *base)
{
    uint32_t index;
    struct slab *slab = find_block(heap, (uintptr_t)base, &index);
    if (!slab || base != block_at(slab, index))
        return false;
    slab->next_free[index] = (int32_t)slab->first_free;
    slab->first_free = index;
    if (slab->live == slab->capacity)
        LIST_INSERT_HEAD(&slab->size->open, slab, open);
    if (--slab->live)
        return true;
    add_empty(heap, slab);
    if (unlikely(heap->empty_bytes > MOST_EMPTY_BYTES))
        release_empty_slabs(heap, MOST_EMPTY_BYTES);
    return true;
}

struct heap_block heap_find(struct heap *heap, const void *address)
{
    uint32_t index;
    const struct slab *slab = find_block(heap, (uintptr_t)address, &index);
    return slab ? (struct heap_block){slab->area, block_at(slab, index), slab->block_bytes}
                : (struct heap_block){0};
}

void heap_trim(struct heap *heap)
{
    release_empty_slabs(heap, 0);
}
