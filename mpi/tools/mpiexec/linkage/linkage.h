/* Puts Kith under a command (takeover.h), and checks the MPI program in it, if one can be seen.
 *
 * It runs where the program will: in mpiexec for a plain process, and in the agent for one in a
 * container. On the host, a command that is itself a program for Kith is left alone. */
#ifndef KITH_LINKAGE_H
#define KITH_LINKAGE_H

#include "abis.h"
#include "tools/mpiexec/common.h"
#include "tools/mpiexec/environment.h"

struct linkage {
    const char *prefix;
    bool in_image;
    bool several;          /* whether the job has more than one rank */
    const struct abi *abi; /* from --abi, or NULL */
    const char *program;
    char *const *arguments; /* those after the program's name */
    const char *search;     /* folders to look in before PATH, or NULL */
    const char *folder;     /* the working directory, or NULL for this process's */
};

/* Fails if the program could not start on Kith. `warning` gets a text if it may fail later. */
bool linkage_arrange(const struct linkage *linkage, struct environment *environment,
                     struct reason *warning, struct failure *failure);

#endif
