/* Asks glibc's loader what a program would load, as ldd does. The program itself does not run. */
#ifndef KITH_LINKAGE_LOADER_H
#define KITH_LINKAGE_LOADER_H

#include "tools/mpiexec/environment.h"
#include "tools/mpiexec/shell.h"

/* Which symbols to look up. */
enum lookup { LOOKUP_NONE, LOOKUP_AT_START, LOOKUP_ALL };

/* Each pair of lists has one length. */
struct trace {
    struct line names, paths;     /* of the libraries; the path is empty if none was found */
    struct line missing, wanters; /* symbols, and the files that want them */
};

struct loader {
    char *path;         /* NULL if there is none that can be asked */
    const char *folder; /* the working directory, or NULL for this process's */
    const char *later;  /* a library that the program may open, to be traced too; or NULL */
};

/* The loader that `file` names, or else that of /bin/sh; NULL if neither has one. The caller frees
 * it. */
char *loader_of(const char *file);

bool loader_is_glibc(const char *path);

/* Empty if the loader cannot run. */
struct trace loader_trace(const struct loader *loader, const char *file,
                          const struct environment *environment, enum lookup lookup);
void trace_free(struct trace *trace);

/* Whether this is the name of one of glibc's own libraries. */
bool library_is_glibc(const char *name);

#endif
