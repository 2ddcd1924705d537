/* mpiexec in the place of a container runtime that a rank starts, directly or from a script.
 *
 * The audit module executes mpiexec under the runtime's name. Apptainer's container then gets Kith
 * mounted, and its own audit module. Docker's and Podman's gets a keeper (typed_run.h). */
#ifndef KITH_MPIEXEC_RUNTIMES_H
#define KITH_MPIEXEC_RUNTIMES_H

#include "environment.h"

#define APPTAINER_PREFIX "APPTAINERENV_"

/* `arguments` are the runtime's, from its name on. */
_Noreturn void runtime_stand_in(char **arguments);

/* A static `docker` loads no module. If the command or its scripts mention that word, this puts
 * mpiexec first on PATH under it. */
void runtime_offer_stand_in(const char *file, char *const *arguments,
                            struct environment *environment);

/* Lets Kith's variables survive `apptainer exec --containall` and `--cleanenv`. `program` is what
 * will be started with them. */
void runtime_outlast_apptainer(struct environment *environment, const char *program);

#endif
