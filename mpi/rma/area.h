/* One mapping of zeroed pages that the program gets addresses in: a range of the job's arena, which
 * neighbours can map too, or private memory. Failures raise MPI_ERR_NO_MEM. */
#ifndef KITH_AREA_H
#define KITH_AREA_H

#include "rma/shared_pages.h"

/* A carved range, and a byte in it. Fixed-width, because ranks exchange it. */
struct arena_place {
    uint64_t offset, bytes; /* of the range; an offset of 0 means private memory */
    uint64_t maker;         /* the job that carved it */
    uint64_t start;         /* of the byte, within the range */
};

struct area {
    struct shared_pages pages; /* listed unless they are private */
    uint64_t maker;
    size_t alignment;
    bool is_exposed;  /* see area_expose */
    size_t borrowers; /* 0 if this process made the range */
};

enum backing {
    BACKING_PRIVATE,
    BACKING_SHARED,          /* its users commit what they touch */
    BACKING_SHARED_IF_SPARE, /* else private. It needs no commit. */
};

/* All of it counts as this process's own, for a fork. */
int area_new(size_t bytes, size_t alignment, enum backing backing, struct area **made);

/* Maps the range around a neighbour's place, or counts one more use of it. None of it counts as
 * this process's own. */
int area_borrow(const struct arena_place *place, size_t alignment, struct area **borrowed);

/* Takes NULL too. Its maker's release takes the memory away from the whole job. */
void area_release(struct area *area);

/* For private memory that is about to be in a window: it becomes shared if it can. That is tried
 * only once, since CMA and adapters may write to it from then on. It has at most SHARE_STEP bytes.
 */
void area_expose(struct area *area);

struct arena_place area_place(const struct area *area, const char *address);

int area_commit(const struct area *area, const char *address, size_t bytes);

/* Zeroes whole pages by giving them back to the kernel. False if that is refused. */
bool area_discard(const struct area *area, char *address, size_t bytes);

/* Carves for memory that could also stay private, and that the program may touch without a commit.
 * Gives 0 if it has to stay so. */
uint64_t area_carve_if_possible(size_t bytes, bool only_spare);

#endif
