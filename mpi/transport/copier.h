/* Copying into memory that another core is about to read.
 *
 * Between cores that share a cache, ordinary stores are best. A distant core reads faster from
 * memory than from the writer's cache, so there it pays to bypass that. A hypervisor moves cores
 * many times a second without telling. So every so often the writer fills half of a block in each
 * way, and the reader times both halves and says which way it wants. */
#ifndef KITH_COPIER_H
#define KITH_COPIER_H

#include <stdbool.h>
#include <stdint.h>

#include "transport/copy.h"

/* How a block was filled: a copy_method, or this. */
enum { COPY_TRIAL = COPY_METHODS };

/* One end of a link. All zero to begin with. */
struct copier {
    uint32_t copies;  /* that this end has written */
    uint32_t leaning; /* of its reading: up to COPIER_SURE, the higher the more for streaming */
};

enum { COPIER_TRIAL_PERIOD = 61, COPIER_SURE = 3 };

/* How to fill the next block, for a reader that has this wish. */
static inline uint32_t copier_choose(struct copier *copier, enum copy_method wish)
{
    return ++copier->copies % COPIER_TRIAL_PERIOD ? wish : COPY_TRIAL;
}

/* Ordered before later stores, as memcpy is. */
void copier_fill(uint32_t manner, void *to, const void *from, size_t bytes);

/* Fetches a block that was filled for a trial. Returns the way that was faster. */
enum copy_method copier_time_trial(const void *block, size_t bytes);

/* Returns the reader's wish. One trial, which an interrupt may have spoilt, does not turn it. */
enum copy_method copier_weigh(struct copier *copier, enum copy_method winner);

#endif
