#include "rma/segment.h"

#include "p2p/host.h"
#include "rma/alloc_mem.h"
#include "rma/heap.h"
#include "runtime/error.h"
#include "runtime/info.h"
#include "runtime/lifetime.h"
#include "transport/region_cache.h"

enum { LARGEST_ALIGNMENT = 1 << 30 };

/* Their free blocks are kept zeroed. */
static struct heap shared_heap = {.backing = BACKING_SHARED};
static struct heap private_heap = {.backing = BACKING_PRIVATE};

int apply_alignment_hint(const struct info *info, size_t *alignment)
{
    const char *key = "mpi_minimum_memory_alignment", *text = info_get(info, key);
    int64_t asked = 0;
    if (text && (!info_get_number(info, key, &asked) || asked < 0 || asked > LARGEST_ALIGNMENT ||
                 (asked & (asked - 1)) != 0))
        return error_raise(MPI_ERR_INFO_VALUE,
                           "the info key '%s' is '%.100s', not a power of two up to %d", key, text,
                           LARGEST_ALIGNMENT);
    *alignment = size_max(*alignment, (size_t)asked);
    return MPI_SUCCESS;
}

static bool suits_heap(size_t bytes, size_t alignment)
{
    return bytes <= HEAP_LARGEST && alignment <= page_size();
}

static bool is_whole_pages(const struct heap_block *block)
{
    return block->bytes % page_size() == 0;
}

static int take_from_heap(struct heap *heap, size_t bytes, struct segment *segment)
{
    char *base;
    int error = heap_allocate(heap, bytes, &base);
    if (error)
        return error;
    struct heap_block block = heap_find(heap, base);
    /* It will be zeroed by stores, whatever the other ranks get to commit. */
    if (!is_whole_pages(&block) && (error = area_commit(block.area, base, bytes)))
        heap_free(heap, base);
    else
        *segment = (struct segment){.base = base, .bytes = bytes, .area = block.area, .heap = heap};
    return error;
}

static void return_to_heap(const struct segment *segment)
{
    struct heap_block block = heap_find(segment->heap, segment->base);
    if (!is_whole_pages(&block) || !area_discard(block.area, block.base, block.bytes))
        memset(segment->base, 0, segment->bytes);
    heap_free(segment->heap, segment->base);
}

static int make(size_t bytes, size_t alignment, bool shared, struct segment *segment)
{
    if (suits_heap(bytes, alignment))
        return take_from_heap(shared ? &shared_heap : &private_heap, align_up(bytes, alignment),
                              segment);
    struct area *area;
    int error = area_new(bytes, alignment, shared ? BACKING_SHARED : BACKING_PRIVATE, &area);
    if (!error)
        *segment = (struct segment){.base = area->pages.base, .bytes = bytes, .area = area};
    return error;
}

int segment_new(size_t bytes, size_t alignment, bool shared, struct segment *segment)
{
    if (make(bytes, alignment, shared, segment) == MPI_SUCCESS)
        return MPI_SUCCESS;
    segments_trim();
    return make(bytes, alignment, shared, segment);
}

int segment_join(const struct arena_place *place, size_t bytes, size_t alignment,
                 struct segment *segment)
{
    struct area *area;
    int error = area_borrow(place, size_max(alignment, page_size()), &area);
    if (error)
        return error;
    *segment =
        (struct segment){.base = area->pages.base + place->start, .bytes = bytes, .area = area};
    return MPI_SUCCESS;
}

int segment_in_region(uint64_t offset, size_t bytes, struct segment *segment)
{
    char *base = host_address(offset, bytes);
    if (!base)
        return error_raise(MPI_ERR_INTERN, "the window was placed outside the ivshmem region");
    *segment = (struct segment){.base = base,
                                .bytes = bytes,
                                .region_offset = offset,
                                .in_region = {.base = base, .bytes = bytes}};
    shared_pages_lock();
    shared_pages_add(&segment->in_region);
    shared_pages_unlock();
    return MPI_SUCCESS;
}

int segment_commit(const struct segment *segment, size_t start, size_t bytes)
{
    return segment->area ? area_commit(segment->area, segment->base + start, bytes) : MPI_SUCCESS;
}

void segment_set_own(struct segment *segment, size_t start, size_t bytes)
{
    struct shared_pages *pages = segment->area ? &segment->area->pages : &segment->in_region;
    bool is_slab = segment->area && segment->bytes <= HEAP_LARGEST;
    shared_pages_lock();
    pages->own_start = is_slab ? 0 : start;
    pages->own_bytes = is_slab ? pages->bytes : bytes;
    shared_pages_unlock();
}

void segment_destroy(struct segment *segment)
{
    if (segment->region_offset) {
        shared_pages_lock();
        shared_pages_remove(&segment->in_region);
        shared_pages_unlock();
        region_cache_forget(segment->base, segment->bytes);
        host_release(segment->region_offset, segment->bytes);
    } else if (segment->heap) {
        return_to_heap(segment);
    } else {
        area_release(segment->area);
    }
    *segment = (struct segment){0};
}

void segments_trim(void)
{
    heap_trim(&shared_heap);
    heap_trim(&private_heap);
    alloc_mem_trim();
}
RELEASE_AT_EXIT(segments_trim)
