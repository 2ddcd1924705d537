/* Where in the machine the calling thread may run, by hwloc's levels.
 *
 * The topology is loaded on first use, and the binding is read on every call. hwloc's own
 * variables, such as HWLOC_XMLFILE, put a recorded machine in the place of this one. One thread
 * calls at a time. */
#ifndef KITH_TOPOLOGY_H
#define KITH_TOPOLOGY_H

#include "locality/reason.h"

/* From the whole machine down to one hardware thread. */
enum { TOPOLOGY_LEVELS = 9 };

enum {
    TOPOLOGY_SPREAD = -1, /* the thread may run in several of the level's parts */
    TOPOLOGY_ABSENT = -2, /* the machine has no such level */
};

/* Gives, for each level, the part that the thread is bound within. A part is named by its lowest
 * CPU, which is the same in every container, whatever its cpuset. */
bool topology_locate(int parts[TOPOLOGY_LEVELS], struct reason *why);

/* These two need that to have succeeded. The name is hwloc's, such as "NUMANode"; but any spelling
 * that hwloc takes will do, such as "numa" or "socket". -1 if it is none of them. */
const char *topology_level_name(int level);
int topology_level_named(const char *name);

/* How far apart two sets of CPUs are, given as lists such as "0-3,8": 0 if they overlap or either
 * is unknown, else more for each level that lies between them and the part that holds both. */
int topology_distance(const char *cpus, const char *other_cpus);

#endif
