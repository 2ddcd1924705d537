/* The ABIs that Kith offers, and the names of their libraries. Nothing here allocates, since the
 * audit module uses it too. */
#ifndef KITH_LINKAGE_ABIS_H
#define KITH_LINKAGE_ABIS_H

#include <stdbool.h>

#define ABI_NAMES "mpich, openmpi, standard, none"
#define LIBRARY_PREFIX "libmpi" /* of every library that Kith has */

struct abi {
    const char *name;
    const char *folder;  /* under the prefix */
    const char *library; /* the one with the C interface */
    const char *alias;   /* Debian's name for it */
    const char *mark;    /* is in its name and its companions', such as Fortran's, in that folder */
};

enum { ABI_STANDARD, ABI_MPICH, ABI_OPENMPI, ABI_COUNT };
extern const struct abi abis[ABI_COUNT];

/* Whether a file of this name in the ABI's folder would be one of its libraries. */
bool abi_admits(const struct abi *abi, const char *name);

/* Whether this name is that of the library with the C interface. */
bool abi_is_main_library(const struct abi *abi, const char *name);

/* Whether this file is the library with the C interface of some Kith. `path` may be NULL. */
bool library_is_kith(const char *path);

#endif
