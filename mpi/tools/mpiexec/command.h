/* Turns a program into what execve needs. All checks happen here, before any rank starts, so that a
 * mistake is named once. */
#ifndef KITH_MPIEXEC_COMMAND_H
#define KITH_MPIEXEC_COMMAND_H

#include "common.h"
#include "options.h"

/* Owns all that it points to. */
struct command {
    int ranks, appnum;
    char *file; /* as seen from `folder` */
    char **arguments;
    char **keeper; /* for a rank in a container, the arguments that `file` really gets; or NULL */
    char *folder;  /* absolute, or NULL for mpiexec's own */
    struct environment environment;
    bool keeps_mpi; /* --abi none */
};

/* For the command line. Dies on a missing program or folder, or a bad setting. */
void command_prepare(const struct options *options, const struct program *program,
                     struct command *command);

/* For a spawn, which gets its parent's variables. Relative paths start at `base`, which is
 * absolute, or NULL for mpiexec's own folder. */
bool command_derive(const struct command *parent, const char *base, const struct program *program,
                    struct command *command, struct failure *failure);

void command_free(struct command *command);

/* Describes `error`, which execve gave for `name`. Returns false. */
bool command_refuse(const char *name, int error, struct failure *failure);

#endif
