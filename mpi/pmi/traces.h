/* What is left of a launcher after a wrapper has cleared the environment. */
#ifndef KITH_PMI_TRACES_H
#define KITH_PMI_TRACES_H

#include "locality/reason.h"

/* If an ancestor is one of several ranks of Kith's mpiexec, sets that rank's variables here again.
 * mpiexec then tells whether this process is the rank, or only something that the rank started. */
void traces_recover_job(void);

/* Refuses if this process's ancestors, descriptors or host show that it may be one rank of
 * several. `size_variables` ends in NULL. */
bool traces_check_none(const char *const *size_variables, struct reason *why);

#endif
