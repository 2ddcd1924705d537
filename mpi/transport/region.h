/* A range of memory that adapters may read and write.
 *
 * A region is only a description until a link first uses it (transport/remote.h). It is then
 * registered with that link's ports, and stays so until its last holder lets go. Registration pins
 * the pages that are there at that moment, so whoever keeps a region must know that they have not
 * been replaced: region_cache.h does that for ordinary memory. */
#ifndef KITH_REGION_H
#define KITH_REGION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { REGION_MOST_PORTS = 16, REGION_NO_DMABUF = -1 };

enum region_transport { REGION_VERBS, REGION_OFI, REGION_TRANSPORTS };

struct page_range {
    uintptr_t start, end;
};

struct page_range pages_around(const void *base, size_t bytes);

static inline bool pages_hold(struct page_range pages, const void *base, size_t bytes)
{
    return pages.start <= (uintptr_t)base && (uintptr_t)base + bytes <= pages.end;
}

struct region {
    uintptr_t start;
    size_t bytes;
    pid_t owner;
    int dmabuf;
    uint64_t dmabuf_offset;
    bool ordered; /* writes must land in order: the program may be watching them */
    bool refused; /* the memory cannot be registered, so trying again is in vain */
    int holds;

    /* The transports'. */
    void *registrations[REGION_MOST_PORTS];
    void (*deregister[REGION_TRANSPORTS])(struct region *region);

    struct region *next, *previous;
};

/* With REGION_NO_DMABUF, the kernel finds the pages by their address, which for a GPU's memory
 * takes a peer-memory driver. Otherwise they are those of a dma-buf from `dmabuf_offset` on, which
 * must have the same offset in its page as `base`; the region keeps a descriptor of its own.
 * The caller has the one hold. NULL if there is no memory. */
struct region *region_new(const void *base, size_t bytes, int dmabuf, uint64_t dmabuf_offset);

static inline struct region *region_hold(struct region *region)
{
    region->holds++;
    return region;
}

/* Takes NULL too. */
void region_release(struct region *region);

/* Whether an adapter may be using the present pages of some of these bytes. */
bool regions_overlap(const void *base, size_t bytes);

/* Before the adapters are closed. Regions that are still held can be released afterwards. */
void regions_deregister_all(void);

#endif
