/* The zeroed memory that the ranks of a neighbourhood share for one window. It lies in the job's
 * arena or in the host's ivshmem region, or is private if a rank has no neighbour in the window.
 * Failures raise MPI_ERR_NO_MEM. */
#ifndef KITH_SEGMENT_H
#define KITH_SEGMENT_H

#include "rma/area.h"

struct heap;
struct info;

/* All zero is no segment. */
struct segment {
    char *base;
    size_t bytes;
    struct area *area;             /* NULL in the region */
    struct heap *heap;             /* if this rank took it from one */
    uint64_t region_offset;        /* 0 for other memory */
    struct shared_pages in_region; /* with that */
};

/* Raises `alignment` to mpi_minimum_memory_alignment, if `info` has that key. A value that cannot
 * be obeyed is MPI_ERR_INFO_VALUE. */
int apply_alignment_hint(const struct info *info, size_t *alignment);

int segment_new(size_t bytes, size_t alignment, bool shared, struct segment *segment);

/* For the neighbours, who give the same size and alignment, and the area_place of its base. */
int segment_join(const struct arena_place *place, size_t bytes, size_t alignment,
                 struct segment *segment);

/* Takes what some rank has from host_claim. */
int segment_in_region(uint64_t offset, size_t bytes, struct segment *segment);

/* Part of a segment may be touched once some process has committed it. */
int segment_commit(const struct segment *segment, size_t start, size_t bytes);

/* The part of which a forked child gets a copy. In a small segment it may get more. */
void segment_set_own(struct segment *segment, size_t start, size_t bytes);

/* In the rank that made or claimed it, this takes the memory away from all the others. */
void segment_destroy(struct segment *segment);

/* Releases what is kept for later segments and for MPI_Alloc_mem. */
void segments_trim(void);

#endif
