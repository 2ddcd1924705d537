#include "transport/region.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static struct region *regions;

struct page_range pages_around(const void *base, size_t bytes)
{
    uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)base;
    return (struct page_range){start / page * page, (start + bytes + page - 1) / page * page};
}

struct region *region_new(const void *base, size_t bytes, int dmabuf, uint64_t dmabuf_offset)
{
    struct region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    int own =
        dmabuf == REGION_NO_DMABUF ? dmabuf : fcntl(dmabuf, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *region = (struct region){.start = (uintptr_t)base,
                              .bytes = bytes,
                              .dmabuf = own,
                              .dmabuf_offset = dmabuf_offset,
                              .refused = dmabuf != REGION_NO_DMABUF && own < 0,
                              .owner = getpid(),
                              .holds = 1,
                              .next = regions};
    if (regions)
        regions->previous = region;
    regions = region;
    return region;
}

/* A forked child that frees memory shares the adapter's descriptor, and would end its parent's
 * registration. */
static void deregister(struct region *region)
{
    if (region->owner != getpid())
        return;
    for (int i = 0; i < REGION_TRANSPORTS; i++) {
        if (region->deregister[i])
            region->deregister[i](region);
        region->deregister[i] = NULL;
    }
}

void region_release(struct region *region)
{
    if (!region || --region->holds > 0)
        return;
    deregister(region);
    if (region->dmabuf != REGION_NO_DMABUF)
        close(region->dmabuf);
    *(region->previous ? &region->previous->next : &regions) = region->next;
    if (region->next)
        region->next->previous = region->previous;
    free(region);
}

bool regions_overlap(const void *base, size_t bytes)
{
    uintptr_t start = (uintptr_t)base;
    for (const struct region *region = regions; region; region = region->next)
        if (region->start < start + bytes && start < region->start + region->bytes)
            return true;
    return false;
}

void regions_deregister_all(void)
{
    for (struct region *region = regions; region; region = region->next)
        deregister(region);
}
