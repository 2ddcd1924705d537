/* The libraries that a prefix holds for each ABI. */
#ifndef KITH_LINKAGE_PREFIX_H
#define KITH_LINKAGE_PREFIX_H

#include "abis.h"
#include "tools/mpiexec/shell.h"

/* In any letter case; NULL if there is none. */
const struct abi *abi_named(const char *name);

/* The path of the prefix's library with this name, which the caller frees; or NULL. */
char *abi_find_library(const struct abi *abi, const char *prefix, const char *name);

/* The names of all the prefix's libraries of this ABI, sorted. */
struct line abi_list_libraries(const struct abi *abi, const char *prefix);

/* The ABI of which this is a library's name, or NULL. */
const struct abi *abi_of_library(const char *prefix, const char *name);

#endif
