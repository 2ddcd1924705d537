/* Temporary files that all ranks of an open file share. One loses its name as soon as every rank
 * has opened it. */
#ifndef KITH_COMMON_FILE_H
#define KITH_COMMON_FILE_H

#include "io/file.h"

/* Collective. `folder` may be NULL. Stores -1 on all ranks unless they all name one folder, and it
 * is writable. */
int common_file_open(const struct file *file, const char *folder, int *descriptor);

/* The same in the folder of `file`. */
int common_file_open_beside(const struct file *file, int *descriptor);

#endif
