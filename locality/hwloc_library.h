/* hwloc, opened on first use. Few programs ask for the topology, and loading hwloc and what it
 * needs takes a tenth of the time in which a small job starts and ends. */
#ifndef KITH_HWLOC_LIBRARY_H
#define KITH_HWLOC_LIBRARY_H

#include <hwloc.h>

#include "locality/reason.h"

#define HWLOC_CALLS(CALL)       \
    CALL(bitmap_alloc)          \
    CALL(bitmap_first)          \
    CALL(bitmap_free)           \
    CALL(bitmap_intersects)     \
    CALL(bitmap_isincluded)     \
    CALL(bitmap_list_sscanf)    \
    CALL(bitmap_or)             \
    CALL(distances_get_by_type) \
    CALL(distances_release)     \
    CALL(get_cpubind)           \
    CALL(get_obj_by_depth)      \
    CALL(get_type_depth)        \
    CALL(obj_type_string)       \
    CALL(topology_destroy)      \
    CALL(topology_get_depth)    \
    CALL(topology_init)         \
    CALL(topology_load)         \
    CALL(topology_set_flags)    \
    CALL(type_sscanf)

#define DECLARE_HWLOC(name) __typeof__(hwloc_##name) *(name);

extern struct hwloc_calls {
    HWLOC_CALLS(DECLARE_HWLOC)
} hwloc;

bool hwloc_calls_load(struct reason *why);

#endif
