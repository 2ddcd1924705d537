#include "rma/area.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "rma/share_in_place.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "transport/region_cache.h"

static void *borrowed_areas; /* a tsearch tree */

static int raise_refusal(const struct reason *why)
{
    return error_raise(MPI_ERR_NO_MEM, "%s", why->text);
}

/* Address space with this alignment, to be mapped over; NULL if there is none. */
static char *reserve(size_t bytes, size_t alignment)
{
    size_t slack = alignment - page_size();
    char *first = mmap(NULL, bytes + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (first == MAP_FAILED)
        return NULL;
    size_t before = align_up((uintptr_t)first, alignment) - (uintptr_t)first;
    if (before)
        munmap(first, before);
    if (before < slack)
        munmap(first + before + bytes, slack - before);
    return first + before;
}

static bool map(struct area *area)
{
    struct shared_pages *pages = &area->pages;
    int flags = pages->offset ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    char *reserved = NULL;
    if (area->alignment > page_size() && !(reserved = reserve(pages->bytes, area->alignment)))
        return false;
    pages->base =
        mmap(reserved, pages->bytes, PROT_READ | PROT_WRITE, flags | (reserved ? MAP_FIXED : 0),
             pages->offset ? job.arena.fd : -1, (off_t)pages->offset);
    if (pages->base == MAP_FAILED) {
        if (reserved)
            munmap(reserved, pages->bytes);
        return false;
    }
    if (pages->offset) {
        shared_pages_lock();
        shared_pages_add(pages);
        shared_pages_unlock();
    }
    return true;
}

static void unmap(struct shared_pages *pages)
{
    if (pages->offset) {
        shared_pages_lock();
        shared_pages_remove(pages);
        shared_pages_unlock();
    }
    region_cache_forget(pages->base, pages->bytes);
    munmap(pages->base, pages->bytes);
}

/* NULL for lack of memory. */
static struct area *map_anew(const struct area *wanted)
{
    struct area *area = malloc(sizeof *area);
    if (area)
        *area = *wanted;
    if (area && map(area))
        return area;
    free(area);
    return NULL;
}

static void release_range(uint64_t offset)
{
    if (offset && shared_pages_are_possible())
        arena_release(&job.arena, offset);
}

uint64_t area_carve_if_possible(size_t bytes, bool only_spare)
{
    struct reason why;
    uint64_t offset;
    if (!shared_pages_are_possible() ||
        !(only_spare ? arena_carve_spare : arena_carve)(&job.arena, bytes, &offset, &why))
        return 0;
    if (!shared_pages_need_commit() || arena_commit(&job.arena, offset, bytes, &why))
        return offset;
    release_range(offset);
    return 0;
}

int area_new(size_t bytes, size_t alignment, enum backing backing, struct area **made)
{
    struct reason why;
    size_t whole = align_up(bytes, page_size());
    uint64_t offset = backing == BACKING_SHARED_IF_SPARE ? area_carve_if_possible(whole, true) : 0;
    if (backing == BACKING_SHARED && !arena_carve(&job.arena, whole, &offset, &why))
        return raise_refusal(&why);
    *made = map_anew(&(struct area){.pages = {.bytes = whole, .offset = offset, .own_bytes = whole},
                                    .maker = job.id,
                                    .alignment = alignment});
    if (*made)
        return MPI_SUCCESS;
    release_range(offset);
    return error_no_memory(bytes);
}

/* Another thread may still be freeing a window whose offsets have gone to a new range. */
static int compare(const void *first, const void *second)
{
    const struct area *a = first, *b = second;
    const uint64_t keys[2][4] = {{a->pages.offset, a->pages.bytes, a->maker, a->alignment},
                                 {b->pages.offset, b->pages.bytes, b->maker, b->alignment}};
    return memcmp(keys[0], keys[1], sizeof *keys);
}

/* A range of this job lasts anyway, but another job may end without freeing its windows. */
static bool is_held(const struct area *area)
{
    return !area->borrowers || area->maker != job.id;
}

static void destroy(struct area *area)
{
    unmap(&area->pages);
    if (is_held(area))
        release_range(area->pages.offset);
    free(area);
}

int area_borrow(const struct arena_place *place, size_t alignment, struct area **borrowed)
{
    struct area wanted = {.pages = {.bytes = place->bytes, .offset = place->offset},
                          .maker = place->maker,
                          .alignment = alignment,
                          .borrowers = 1};
    struct area **known = tfind(&wanted, &borrowed_areas, compare);
    if (known) {
        (*borrowed = *known)->borrowers++;
        return MPI_SUCCESS;
    }
    struct reason why = {"a window's memory belongs to a job that has ended"};
    if (is_held(&wanted) &&
        arena_hold(&job.arena, place->offset, place->maker, job.id, &why) != ARENA_HELD)
        return raise_refusal(&why);
    struct area *area = map_anew(&wanted);
    if (area && tsearch(area, &borrowed_areas, compare)) {
        *borrowed = area;
        return MPI_SUCCESS;
    }
    if (area)
        destroy(area);
    else if (is_held(&wanted))
        release_range(place->offset);
    return error_no_memory(place->bytes);
}

void area_release(struct area *area)
{
    if (!area)
        return;
    if (area->borrowers > 1) {
        area->borrowers--;
        return;
    }
    if (area->borrowers)
        tdelete(area, &borrowed_areas, compare);
    destroy(area);
}

void area_expose(struct area *area)
{
    if (!area->is_exposed && !area->pages.offset) {
        struct shared_pages private = area->pages;
        share_in_place(private.base, private.bytes, &area->pages);
        if (!area->pages.bytes)
            area->pages = private;
    }
    area->is_exposed = true;
}

struct arena_place area_place(const struct area *area, const char *address)
{
    const struct shared_pages *pages = &area->pages;
    return (struct arena_place){pages->offset, pages->bytes, area->maker,
                                (uint64_t)(address - pages->base)};
}

static uint64_t offset_of(const struct area *area, const char *address)
{
    return area->pages.offset + (uint64_t)(address - area->pages.base);
}

int area_commit(const struct area *area, const char *address, size_t bytes)
{
    struct reason why;
    if (area->pages.offset && !arena_commit(&job.arena, offset_of(area, address), bytes, &why))
        return raise_refusal(&why);
    return MPI_SUCCESS;
}

bool area_discard(const struct area *area, char *address, size_t bytes)
{
    region_cache_forget(address, bytes);
    if (!area->pages.offset)
        return madvise(address, bytes, MADV_DONTNEED) == 0;
    return shared_pages_are_possible() &&
           arena_discard(&job.arena, offset_of(area, address), bytes);
}
