#include "locality/topology.h"

#include "locality/hwloc_library.h"
#include "locality/stdio_guard.h"

static const hwloc_obj_type_t types[] = {HWLOC_OBJ_MACHINE,  HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,
                                         HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                                         HWLOC_OBJ_L1CACHE,  HWLOC_OBJ_CORE,    HWLOC_OBJ_PU};
_Static_assert(sizeof types / sizeof *types == TOPOLOGY_LEVELS, "one type for each level");

static hwloc_topology_t machine;

const char *topology_level_name(int level)
{
    return hwloc.obj_type_string(types[level]);
}

int topology_level_named(const char *name)
{
    hwloc_obj_type_t type;
    if (hwloc.type_sscanf(name, &type, NULL, 0) != 0)
        return -1;
    for (int level = 0; level < TOPOLOGY_LEVELS; level++)
        if (types[level] == type)
            return level;
    return -1;
}

static bool load(struct reason *why)
{
    if (!hwloc_calls_load(why))
        return false;
    hwloc_topology_t topology;
    if (hwloc.topology_init(&topology) != 0)
        return refuse(why, "hwloc cannot start: %m");
    if (hwloc.topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
        hwloc.topology_load(topology) != 0) {
        reason_write(why, "hwloc cannot read the machine's topology: %m");
        hwloc.topology_destroy(topology);
        return false;
    }
    machine = topology;
    return true;
}

static int part_holding(hwloc_obj_type_t type, hwloc_const_cpuset_t binding)
{
    hwloc_obj_t part = hwloc.get_obj_by_depth(machine, hwloc.get_type_depth(machine, type), 0);
    if (!part)
        return TOPOLOGY_ABSENT;
    while (part && !hwloc.bitmap_isincluded(binding, part->cpuset))
        part = part->next_cousin;
    return part ? hwloc.bitmap_first(part->cpuset) : TOPOLOGY_SPREAD;
}

bool topology_locate(int parts[TOPOLOGY_LEVELS], struct reason *why)
{
    if (!machine && !STDIO_GUARDED(load(why)))
        return false;
    hwloc_cpuset_t binding = hwloc.bitmap_alloc();
    bool known =
        binding && STDIO_GUARDED(hwloc.get_cpubind(machine, binding, HWLOC_CPUBIND_THREAD)) == 0;
    if (!known)
        reason_write(why, "hwloc cannot read this thread's binding: %m");
    for (int level = 0; known && level < TOPOLOGY_LEVELS; level++)
        parts[level] = part_holding(types[level], binding);
    hwloc.bitmap_free(binding);
    return known;
}

/* Among several sockets, or the dies of one, the firmware knows which are nearer. */
static int memory_latency(hwloc_const_cpuset_t from, hwloc_const_cpuset_t to)
{
    struct hwloc_distances_s *matrix;
    unsigned count = 1;
    if (hwloc.distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0 ||
        count == 0)
        return 0;
    hwloc_uint64_t least = UINT8_MAX;
    for (unsigned i = 0; i < matrix->nbobjs; i++)
        for (unsigned j = 0; j < matrix->nbobjs; j++)
            if (hwloc.bitmap_intersects(matrix->objs[i]->cpuset, from) &&
                hwloc.bitmap_intersects(matrix->objs[j]->cpuset, to) &&
                matrix->values[i * matrix->nbobjs + j] < least)
                least = matrix->values[i * matrix->nbobjs + j];
    hwloc.distances_release(machine, matrix);
    return (int)least;
}

static int distance_apart(hwloc_cpuset_t from, hwloc_const_cpuset_t to)
{
    int latency = memory_latency(from, to);
    hwloc.bitmap_or(from, from, to);
    int depth = 0;
    for (hwloc_obj_t part = hwloc.get_obj_by_depth(machine, 0, 0); part;) {
        bool holds_both = hwloc.bitmap_isincluded(from, part->cpuset);
        depth = holds_both ? part->depth : depth;
        part = holds_both ? part->first_child : part->next_sibling;
    }
    int levels = hwloc.topology_get_depth(machine) - depth;
    return levels * (UINT8_MAX + 1) + latency;
}

int topology_distance(const char *cpus, const char *other_cpus)
{
    struct reason why;
    if (!*cpus || !*other_cpus || !hwloc_calls_load(&why))
        return 0;
    hwloc_cpuset_t from = hwloc.bitmap_alloc(), to = hwloc.bitmap_alloc();
    int distance = 0;
    if (from && to && hwloc.bitmap_list_sscanf(from, cpus) == 0 &&
        hwloc.bitmap_list_sscanf(to, other_cpus) == 0 && !hwloc.bitmap_intersects(from, to))
        distance = machine || STDIO_GUARDED(load(&why)) ? distance_apart(from, to) : 1;
    hwloc.bitmap_free(from);
    hwloc.bitmap_free(to);
    return distance;
}
