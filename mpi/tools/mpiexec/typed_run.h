/* `docker run` and `podman run`, typed as the command of a job of several ranks.
 *
 * A daemon starts such a container, and gives it neither the rank's variables nor its descriptors.
 * So the command is read, and run as --container would, with the runtime's own meaning of the entry
 * point, the working directory and --rm. */
#ifndef KITH_MPIEXEC_TYPED_RUN_H
#define KITH_MPIEXEC_TYPED_RUN_H

#include "options.h"

/* Gives each such program its container, and the image's name as its first argument. Dies on a
 * command that starts a process in a container in any other way. */
void typed_run_translate(struct options *options);

#endif
