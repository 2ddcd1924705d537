/* Keeps the regions of buffers that were used before, since registering costs more than sending.
 *
 * It holds the program's private, anonymous memory while page_watch.h works, and the library's own.
 * The caller copies the rest. Where the watch could miss a change, page_faults.h has to rule that
 * out before each use. */
#ifndef KITH_REGION_CACHE_H
#define KITH_REGION_CACHE_H

#include "locality/reason.h"
#include "transport/region.h"

enum memory_owner {
    MEMORY_OF_PROGRAM,
    MEMORY_OF_LIBRARY, /* which calls region_cache_forget before it unmaps */
};

/* A region that holds the range, with a hold for the caller; or NULL. */
struct region *region_cache_find(const void *base, size_t bytes, enum memory_owner owner);

void region_cache_forget(const void *base, size_t bytes);

/* Unpins what the program has freed. Cheap if it has freed nothing. */
void region_cache_review(void);

/* Drops the region that has been idle longest. False if none is idle. */
bool region_cache_evict(void);

/* Why the program's memory cannot be cached, or NULL if it can or that has not been tried. */
const char *region_cache_obstacle(void);

/* For MPI_Finalize, in which profilers crash if a thread starts. */
void region_cache_start_no_thread(void);

void region_cache_stop(void);

#endif
