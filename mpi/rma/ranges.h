/* Sets of address ranges that do not overlap, searched in logarithmic time. A range lies in its
 * owner's memory, so that adding one allocates nothing and cannot fail. */
#ifndef KITH_RANGES_H
#define KITH_RANGES_H

#include <stddef.h>
#include <stdint.h>

struct range {
    uintptr_t start;
    size_t bytes; /* not 0 */
    struct range *below, *above;
};

/* All zero is an empty set. */
struct ranges {
    struct range *root; /* any one of them */
};

/* Some range that overlaps these bytes, or NULL. */
static inline struct range *ranges_find(const struct ranges *ranges, uintptr_t start, size_t bytes)
{
    struct range *range = ranges->root;
    while (range && start - range->start >= range->bytes && range->start - start >= bytes)
        range = start < range->start ? range->below : range->above;
    return range;
}

/* `range` overlaps none of the set. */
void ranges_add(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, struct range *range);

#endif
