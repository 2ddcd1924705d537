/* What of this Kith is mounted into every container, for an image that has none: its libraries, and
 * those that they need besides glibc's, such as hwloc. The audit module decides which get used. */
#ifndef KITH_MPIEXEC_LUGGAGE_H
#define KITH_MPIEXEC_LUGGAGE_H

#include "shell.h"

struct luggage {
    struct line sources, targets; /* on the host, and in the container */
};

struct luggage luggage_pack(void);
void luggage_free(struct luggage *luggage);

#endif
