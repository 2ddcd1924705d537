/* Finds the MPI program in a command: its first word, or the argument of a wrapper such as env. */
#ifndef KITH_LINKAGE_SUBJECT_H
#define KITH_LINKAGE_SUBJECT_H

#include "linkage.h"
#include "loader.h"

struct subject {
    char *path;            /* the MPI program, or else the first word's; NULL if that is missing */
    char *library;         /* the name of the MPI library that it needs, or NULL */
    const struct abi *abi; /* of that library; NULL if Kith has none like it */
    int wrapper_words;     /* those before it in the command */
    bool on_kith;          /* it loads one already */
    bool other_libc;       /* its loader is not glibc's */
    struct loader loader;
};

struct subject subject_find(const struct linkage *linkage, const struct environment *environment);
void subject_free(struct subject *subject);

#endif
