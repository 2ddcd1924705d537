/* What mpiexec asks Docker or Podman about a container's image. Both die on a failure. */
#ifndef KITH_MPIEXEC_IMAGE_H
#define KITH_MPIEXEC_IMAGE_H

#include "container.h"

/* Pulls it if it is missing. */
void image_fetch(const struct container *container);

/* What the runtime's `run` would start, given these arguments after the image's name: the entry
 * point, and then those or the image's own. */
struct line image_command(const struct container *container, char *const *arguments);

#endif
