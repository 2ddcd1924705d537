/* --map-by: in which order ranks take the parts of a host, and how many CPUs each gets. */
#ifndef KITH_MPIEXEC_MAPPING_H
#define KITH_MPIEXEC_MAPPING_H

#include <stdbool.h>

/* A zeroed one fills each host in turn, and leaves the rest to binding. */
struct mapping {
    char *text;                  /* as it was given, less :OVERSUBSCRIBE; or NULL */
    bool by_node;                /* hosts get one rank each in turn */
    int per_host;                /* ppr:COUNT:node, or 0 */
    const struct binding *level; /* whose objects get the ranks, or NULL */
    int per_object;              /* ppr:COUNT:LEVEL, or 0 for one each in turn */
    int cpus;                    /* PE=COUNT, or 0 */
    bool counts_threads;         /* HWTCPUS: those CPUs are hardware threads, not cores */
    bool forbids_oversubscribing;
    char *other_qualifier; /* one that only PRRTE can obey, or NULL */
};

/* Dies on a mistake. */
struct mapping mapping_parse(const char *flag, const char *text);

/* Whether it asks for more than the ranks of each host and a core for each. */
bool mapping_reaches_inside_hosts(const struct mapping *mapping);

#endif
