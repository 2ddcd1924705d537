/* Which CPUs each rank gets, out of those that mpiexec itself may use. */
#ifndef KITH_MPIEXEC_BINDING_H
#define KITH_MPIEXEC_BINDING_H

#include <sched.h>

#include "options.h"

#define BINDING_NAMES "none, hwthread, core, l1cache, l2cache, l3cache, numa, socket, package"

/* Room for the most CPUs that Linux can be built for. */
struct cpu_mask {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

struct binding;

/* NULL if `name` is not a level. */
const struct binding *binding_find(const char *name);

const char *binding_name(const struct binding *binding);

int binding_cpu_count(void);

/* One mask for each rank, or NULL if they stay unbound. Dies on a flag that it cannot obey. */
struct cpu_mask *binding_plan(const struct options *options);

#endif
