/* The variables by which every process of a job gets Kith, whatever starts it: LD_AUDIT, which
 * names the audit module (audit/audit.h), and those that stop any MPI which that cannot replace
 * (pmi/guard.h). */
#ifndef KITH_LINKAGE_TAKEOVER_H
#define KITH_LINKAGE_TAKEOVER_H

#include <string.h>

#include "tools/mpiexec/environment.h"

/* Under a prefix. The folder holds a `docker` that is mpiexec. */
#define AUDIT_MODULE "/lib/kith/libkith-audit.so"
#define STAND_IN_FOLDER "/libexec/kith-runtimes"

/* In a container: the host's prefix, and the libraries that Kith needs. */
#define MOUNTED_PREFIX "/.kith"
#define MOUNTED_NEEDS MOUNTED_PREFIX "/needs"

/* Whether the loader can take the module from this prefix. */
bool takeover_is_possible(const char *prefix);

void takeover_add_module(struct environment *environment, const char *prefix);
void takeover_add_guards(struct environment *environment);
bool takeover_has_guards(const struct environment *environment);

/* Removes what any mpiexec has added. */
void takeover_remove(struct environment *environment);

/* Whether this output shows that a guard has stopped another MPI. */
bool takeover_guard_shows_in(const char *output, size_t bytes);

static inline bool is_container_runtime(const char *path)
{
    const char *name = basename(path);
    return strcmp(name, "docker") == 0 || strcmp(name, "podman") == 0 ||
           strcmp(name, "apptainer") == 0 || strcmp(name, "singularity") == 0;
}

#endif
