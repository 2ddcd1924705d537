/* MPI_Alloc_mem: memory that neighbours can map when it becomes a window.
 *
 * A large block has a segment to itself. Small ones are cut in turn from a page, which lasts until
 * all of them have been freed. */
#include "rma/alloc_mem.h"

#include <stdlib.h>

#include "calls/rma.h"
#include "rma/ranges.h"
#include "rma/segment.h"
#include "runtime/check.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"

enum { BLOCK_ALIGNMENT = 64, LARGEST_SMALL_BLOCK = 1024 };

struct chunk {
    struct segment segment;
    size_t used;
    size_t references; /* its blocks, and being the open page */
};

static struct ranges blocks;
static struct chunk *open_page;

/* The result has one reference. */
static int chunk_new(size_t bytes, size_t alignment, struct chunk **made)
{
    struct segment segment = {0};
    uint64_t offset = 0;
    int error = job.arena.id ? segment_carve(bytes, &offset) : MPI_SUCCESS;
    if (error || (error = segment_map(offset, bytes, alignment, &segment)))
        return error;
    struct chunk *chunk = malloc(sizeof *chunk);
    error = chunk ? segment_commit(&segment, 0, segment.bytes) : error_no_memory(sizeof *chunk);
    if (error) {
        segment_destroy(&segment);
        free(chunk);
        return error;
    }
    *chunk = (struct chunk){segment, 0, 1};
    *made = chunk;
    return MPI_SUCCESS;
}

static void chunk_release(struct chunk *chunk)
{
    if (--chunk->references == 0) {
        segment_destroy(&chunk->segment);
        free(chunk);
    }
}

/* Gives a new reference to a chunk whose next `bytes` are free and aligned. */
static int find_chunk(size_t bytes, size_t alignment, struct chunk **chunk)
{
    if (bytes > LARGEST_SMALL_BLOCK || alignment > BLOCK_ALIGNMENT)
        return chunk_new(bytes, alignment, chunk);
    if (open_page && open_page->references == 1)
        open_page->used = 0;
    if (!open_page || open_page->used + bytes > open_page->segment.bytes) {
        struct chunk *full = open_page;
        int error = chunk_new(page_size(), alignment, &open_page);
        if (error)
            return error;
        if (full)
            chunk_release(full);
    }
    open_page->references++;
    *chunk = open_page;
    return MPI_SUCCESS;
}

int kith_alloc_mem(MPI_Aint size, struct info *info, void *baseptr)
{
    if (size < 0)
        return error_raise(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)size);
    size_t bytes = size_max((size_t)size, 1);
    struct chunk *chunk;
    int error = check_pointer(baseptr, "baseptr");
    if (error || (error = find_chunk(bytes, alignment_asked(info, BLOCK_ALIGNMENT), &chunk)))
        return error;
    char *base = chunk->segment.base + chunk->used;
    if ((error = ranges_add(&blocks, (struct range){(uintptr_t)base, bytes, chunk}))) {
        chunk_release(chunk);
        return error;
    }
    chunk->used += align_up(bytes, BLOCK_ALIGNMENT);
    memcpy(baseptr, &base, sizeof base);
    return MPI_SUCCESS;
}

int kith_free_mem(void *base)
{
    if (!base)
        return MPI_SUCCESS;
    struct range *block = ranges_find(&blocks, (uintptr_t)base, 1);
    if (!block || block->start != (uintptr_t)base)
        return error_raise(MPI_ERR_BASE, "base is not from MPI_Alloc_mem, or has been freed");
    chunk_release(block->owner);
    ranges_remove(&blocks, block);
    return MPI_SUCCESS;
}

uint64_t allocation_offset(const void *base, size_t bytes)
{
    const struct range *block = ranges_find(&blocks, (uintptr_t)base, 1);
    if (!block || bytes > block->start + block->bytes - (uintptr_t)base)
        return 0;
    const struct segment *segment = &((const struct chunk *)block->owner)->segment;
    return segment->offset ? segment->offset + (uint64_t)((const char *)base - segment->base) : 0;
}

bool alloc_mem_holds(const void *base, size_t bytes)
{
    const struct range *block = ranges_find(&blocks, (uintptr_t)base, 1);
    return block && bytes <= block->start + block->bytes - (uintptr_t)base;
}

/* The arena has been left by now. */
static void release_open_page(void)
{
    if (open_page && --open_page->references == 0) {
        segment_unmap(&open_page->segment);
        free(open_page);
    }
    open_page = NULL;
}
RELEASE_AT_EXIT(release_open_page)
