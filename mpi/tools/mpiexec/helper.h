/* Starts other programs for mpiexec's own purposes, such as a container runtime's client. */
#ifndef KITH_MPIEXEC_HELPER_H
#define KITH_MPIEXEC_HELPER_H

#include <sys/types.h>

#include "common.h"

enum { HELPER_SILENT = -1 };

/* It reads nothing, has no signal blocked, and writes both streams to `output`. Returns 0 or the
 * error. */
int helper_start(char *const *words, int output, pid_t *pid);

/* Runs one to its end, and gives its status. Dies if it cannot be run. */
int helper_run(char *const *words, int output);

/* The same, for what it writes to standard output, which goes into the empty `text`. */
int helper_ask(char *const *words, struct buffer *text);

/* Leaves a process behind that copies until the input ends. */
void helper_copy(int input, int output);

/* A wait status as a shell gives it. */
int helper_status(int wait_status);

#endif
