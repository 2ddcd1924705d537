/* What the rest of the library asks about memory from MPI_Alloc_mem. */
#ifndef KITH_ALLOC_MEM_H
#define KITH_ALLOC_MEM_H

#include <stdbool.h>
#include <stddef.h>

/* Whether these bytes lie within one block. region_cache_forget is called before the library
 * replaces or frees their pages. */
bool alloc_mem_holds(const void *base, size_t bytes);

#endif
