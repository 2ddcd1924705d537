/* What a rank may ask of Kith's mpiexec while it runs: new processes, and published names.
 *
 * The calls are made by one thread at a time, between pmi_exchange and pmi_leave. mpiexec answers
 * each at once. A call that fails returns false and fills `why`. */
#ifndef KITH_PMI_SERVICES_H
#define KITH_PMI_SERVICES_H

#include <stddef.h>

#include "locality/reason.h"

struct pmi_program {
    int ranks, appnum;
    const char *folder, *search; /* as mpiexec's -wdir and -path; NULL for none */
    const char *errhandler;      /* the initial one's name */
    const char *hosts;           /* names with commas between, each maybe with ":SLOTS"; or NULL */
    const char *variables;       /* lines of NAME=VALUE, or NULL */
    const char *command;
    char *const *arguments; /* those after the command; NULL ends them, or stands for none */
};

/* Starts a job whose ranks are told `parent_port`, and gives its number. mpiexec is told this
 * process's folder, host name and variables. */
bool pmi_spawn(const struct pmi_program *programs, int count, const char *parent_port, int *number,
               struct reason *why);

/* Refuses once the spawned job has ended, or could not start after all. */
bool pmi_spawned_runs(int number, struct reason *why);

/* Under another launcher, or none, the names stay within this process. */
bool pmi_publish(const char *service, const char *port, struct reason *why);
bool pmi_unpublish(const char *service, const char *port, struct reason *why);
bool pmi_lookup(const char *service, size_t room, char *port, struct reason *why);

#endif
