#include "transport/memcheck.h"

#ifdef KITH_HAVE_MEMCHECK
#include <valgrind/memcheck.h>

/* Valgrind visits each byte, and some programs expose their whole address space. */
#define MOST_DEFINED ((size_t)1 << 36)

void memcheck_define(const void *start, size_t bytes)
{
    if (bytes <= MOST_DEFINED)
        VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, bytes);
}
#else
void memcheck_define(const void *start, size_t bytes)
{
    (void)start;
    (void)bytes;
}
#endif
