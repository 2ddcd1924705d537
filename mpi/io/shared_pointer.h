/* A file's shared pointer, in etypes.
 *
 * It lives in a second file, under a lock, so that a rank needs neither common memory nor another
 * rank's help to move it. */
#ifndef KITH_SHARED_POINTER_H
#define KITH_SHARED_POINTER_H

#include "io/file.h"

/* Collective. Where the ranks have no writable folder in common this still succeeds, and only the
 * use of the pointer fails. */
int shared_pointer_open(struct file *file, const struct info *info);

int shared_pointer_advance(const struct file *file, MPI_Offset by, MPI_Offset *before);

/* Collective, once no rank is using the pointer. Takes rank 0's value. */
int shared_pointer_reset(const struct file *file, MPI_Offset value);

/* Collective: gives the ranks consecutive ranges, in rank order. */
int shared_pointer_advance_in_order(const struct file *file, MPI_Offset by, MPI_Offset *before);

#endif
