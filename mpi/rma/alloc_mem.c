#include "rma/alloc_mem.h"

#include <stdlib.h>

#include "calls/rma.h"
#include "rma/heap.h"
#include "rma/segment.h"
#include "rma/share_in_place.h"
#include "runtime/check.h"
#include "runtime/job.h"
#include "transport/region_cache.h"

enum {
    LARGEST_SMALL_BLOCK = 128 << 10,
    SHARED_FROM_THE_START = 8 << 20, /* bounds what a fork copies of blocks that are in no window */
};

_Static_assert((int)HEAP_LARGEST_SLAB <= (int)SHARE_STEP, "a slab is shared whole or not at all");

/* It lies at the start of what malloc gave, and the block's whole pages follow. */
struct large_block {
    struct range addresses;
    bool exposed;               /* as in area_expose */
    struct shared_pages shared; /* once it is exposed */
};

static struct heap small_blocks;
static struct ranges large_blocks;

static int allocate_small(size_t bytes, size_t alignment, char **base)
{
    small_blocks.backing =
        small_blocks.bytes < SHARED_FROM_THE_START ? BACKING_SHARED_IF_SPARE : BACKING_PRIVATE;
    return heap_allocate(&small_blocks, align_up(bytes, alignment), base);
}

/* Aligning by hand is several times as fast as posix_memalign. */
static int allocate_large(size_t bytes, size_t alignment, char **base)
{
    size_t page = page_size(), whole = align_up(bytes, page);
    alignment = size_max(alignment, page);
    struct large_block *block = malloc(sizeof *block + alignment + whole);
    if (!block)
        return error_no_memory(bytes);
    block->addresses.start = align_up((uintptr_t)(block + 1), alignment);
    block->addresses.bytes = whole;
    block->exposed = false;
    ranges_add(&large_blocks, &block->addresses);
    *base = (char *)block->addresses.start;
    return MPI_SUCCESS;
}

static struct large_block *find_large(const void *address)
{
    struct range *found = ranges_find(&large_blocks, (uintptr_t)address, 1);
    return found ? container_of(found, struct large_block, addresses) : NULL;
}

static bool free_large(void *base)
{
    struct large_block *block = find_large(base);
    if (!block || block->addresses.start != (uintptr_t)base)
        return false;
    ranges_remove(&large_blocks, &block->addresses);
    region_cache_forget(base, block->addresses.bytes);
    if (!block->exposed || !block->shared.bytes || share_undo(&block->shared))
        free(block);
    return true;
}

int kith_alloc_mem(MPI_Aint size, struct info *info, void *baseptr)
{
    if (size < 0)
        return error_raise(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)size);
    size_t alignment = HEAP_GRAIN;
    int error = check_pointer(baseptr, "baseptr");
    if (error || (info && (error = apply_alignment_hint(info, &alignment))))
        return error;
    size_t bytes = size_max((size_t)size, 1);
    char *base;
    if (bytes <= LARGEST_SMALL_BLOCK && (alignment == HEAP_GRAIN || alignment <= page_size()))
        error = allocate_small(bytes, alignment, &base);
    else
        error = allocate_large(bytes, alignment, &base);
    if (!error)
        memcpy(baseptr, &base, sizeof base);
    return error;
}

int kith_free_mem(void *base)
{
    if (!base || heap_free(&small_blocks, base) || free_large(base))
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_BASE, "base is not from MPI_Alloc_mem, or has been freed");
}

static bool ends_within(const void *base, size_t bytes, uintptr_t block, size_t block_bytes)
{
    return bytes <= block + block_bytes - (uintptr_t)base;
}

bool alloc_mem_holds(const void *base, size_t bytes)
{
    const struct large_block *large = find_large(base);
    if (large)
        return ends_within(base, bytes, large->addresses.start, large->addresses.bytes);
    struct heap_block small = heap_find(&small_blocks, base);
    return small.area && ends_within(base, bytes, (uintptr_t)small.base, small.bytes);
}

struct arena_place alloc_mem_expose(const void *base, size_t bytes)
{
    if (!bytes || !alloc_mem_holds(base, bytes))
        return (struct arena_place){0};
    struct large_block *block = find_large(base);
    if (!block) {
        struct area *slab = heap_find(&small_blocks, base).area;
        area_expose(slab);
        return area_place(slab, base);
    }
    const struct range *addresses = &block->addresses;
    if (!block->exposed)
        share_in_place((char *)addresses->start, addresses->bytes, &block->shared);
    block->exposed = true;
    if (block->shared.bytes < addresses->bytes)
        return (struct arena_place){0};
    return (struct arena_place){block->shared.offset, addresses->bytes, job.id,
                                (uintptr_t)base - addresses->start};
}

void alloc_mem_trim(void)
{
    heap_trim(&small_blocks);
}
