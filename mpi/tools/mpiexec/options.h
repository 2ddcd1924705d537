/* mpiexec's command line. */
#ifndef KITH_MPIEXEC_OPTIONS_H
#define KITH_MPIEXEC_OPTIONS_H

#include <stdbool.h>

#include "environment.h"
#include "linkage/abis.h"
#include "mapping.h"
#include "shell.h"

enum { RANKS_MOST = 1 << 16 };

/* One of the parts between colons, or of a spawn. */
struct program {
    int ranks;
    bool counted;       /* by -n; otherwise `ranks` is 1 */
    int appnum;         /* of a spawn */
    char **arguments;   /* ends in NULL */
    const char *folder; /* -wdir, or NULL */
    const char *search; /* -path, or NULL */
    struct environment variables;
    const char *container;          /* --container, or NULL; later programs take it over */
    const char *spawn_folder;       /* of a spawn, where it starts in its container; or NULL */
    const char *container_args;     /* as one text, or NULL; taken over too */
    const char *typed_runtime;      /* see typed_run.h; or NULL */
    struct environment own_globals; /* what -x and -genv set among its flags */
};

struct options {
    struct program *programs;
    int program_count;
    int size;
    int universe_size;             /* or 0 for the default */
    struct environment variables;  /* for all programs */
    struct line exported;          /* the names of `-x NAME` */
    const struct binding *binding; /* NULL for the default */
    bool binding_is_implied;       /* by --map-by */
    bool binding_is_optional;      /* :if-supported */
    const struct abi *abi;         /* NULL lets each program's libraries choose */
    bool keeps_mpi;                /* --abi none */
    double timeout;                /* in seconds, or 0 for none */
    bool tag_output;
    bool dry_run;
    bool as_rank;     /* see keeper.h */
    bool handed_over; /* to a launcher for other hosts, which may choose the size */

    /* Where the ranks go. Each is NULL or 0 unless it was given. */
    char *hosts; /* the values of all -host flags, joined by commas */
    const char *hostfile;
    int ranks_per_host; /* -ppn, or --map-by ppr:COUNT:node */
    struct mapping mapping;
};

/* Exits after --help, --version or a mistake. The result points into `argv`, which is changed. */
void options_parse(char **argv, struct options *options);

/* A number of `things`, from 1 to RANKS_MOST. Dies on anything else, and names `origin`. */
int options_parse_count(const char *origin, const char *value, const char *things);

static inline bool options_has_several(const struct options *options)
{
    return options->size > 1 || options->handed_over || options->as_rank;
}

#endif
