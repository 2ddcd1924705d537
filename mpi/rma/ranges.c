/* A treap: a search tree by address, and a heap by a hash of the address. */
#include "rma/ranges.h"

static uint64_t priority_of(const struct range *range)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = range->start * odd;
    return (mixed ^ mixed >> 32) * odd;
}

static struct range **link_towards(struct range *from, const struct range *to)
{
    return to->start < from->start ? &from->below : &from->above;
}

void ranges_add(struct ranges *ranges, struct range *range)
{
    struct range **link = &ranges->root;
    while (*link && priority_of(*link) > priority_of(range))
        link = link_towards(*link, range);
    struct range **below = &range->below, **above = &range->above;
    for (struct range *rest = *link; rest; rest = *link_towards(rest, range)) {
        if (rest->start < range->start) {
            *below = rest;
            below = &rest->above;
        } else {
            *above = rest;
            above = &rest->below;
        }
    }
    *below = *above = NULL;
    *link = range;
}

void ranges_remove(struct ranges *ranges, struct range *range)
{
    struct range **link = &ranges->root;
    while (*link != range)
        link = link_towards(*link, range);
    struct range *below = range->below, *above = range->above;
    while (below && above) {
        struct range **next = priority_of(below) > priority_of(above) ? &below : &above;
        *link = *next;
        link = link_towards(*next, range);
        *next = *link;
    }
    *link = below ? below : above;
}
