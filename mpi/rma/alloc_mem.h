/* MPI_Alloc_mem: memory that costs what malloc's does, and that neighbours can map once it is in a
 * window.
 *
 * A large block is malloc's, and its pages are replaced by the arena's at its first window. Small
 * blocks lie in slabs, where that would hold up the users of other blocks. So the first slabs lie
 * in the arena from the start. Either kind stays private where the arena has no room. */
#ifndef KITH_ALLOC_MEM_H
#define KITH_ALLOC_MEM_H

#include "rma/area.h"

/* Whether these bytes lie within one block. region_cache_forget is called before the library
 * replaces or frees their pages. */
bool alloc_mem_holds(const void *base, size_t bytes);

/* For all memory that other ranks are about to reach through a window. Gives the place where they
 * can map it, if it lies within one block that could be shared; else all zero. */
struct arena_place alloc_mem_expose(const void *base, size_t bytes);

/* Releases what is kept for later blocks. */
void alloc_mem_trim(void);

#endif
