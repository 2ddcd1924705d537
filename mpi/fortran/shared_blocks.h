/* The sentinels of libraries that are loaded apart by dlopen, as Python's extensions are.
 *
 * Each has its own copy of the common blocks, and this library is bound to that of the first. So it
 * puts a second copy, and nothing else, among the process's global symbols. All later libraries are
 * bound to that one. */
#ifndef KITH_FORTRAN_SHARED_BLOCKS_H
#define KITH_FORTRAN_SHARED_BLOCKS_H

#include <stdint.h>

/* Where the second copy lies. It has no bytes if the blocks were global already. */
extern uintptr_t shared_blocks_start, shared_blocks_bytes;

const char *shared_blocks_translate(const char *address);

/* For an address in the second copy, the same place in the first. Any other stays as it is. */
static inline const char *in_own_blocks(const void *address)
{
    return __builtin_expect((uintptr_t)address - shared_blocks_start < shared_blocks_bytes, 0)
               ? shared_blocks_translate(address)
               : address;
}

#endif
