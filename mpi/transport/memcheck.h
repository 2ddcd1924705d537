/* What Valgrind's memcheck cannot know, since it sees one process's stores only. Outside Valgrind,
 * or in a build without its headers, this does nothing. */
#ifndef KITH_MEMCHECK_H
#define KITH_MEMCHECK_H

#include <stddef.h>

/* Has these bytes count as defined, as when another process may store to them. */
void memcheck_define(const void *start, size_t bytes);

#endif
