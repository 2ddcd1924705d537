/* Turns Fortran's arguments into C's and back, for the generated procedures.
 *
 * Integers, logicals and statuses have the same bytes in both languages. Running out of memory for
 * a copy of an argument ends the process. */
#ifndef KITH_FORTRAN_CONVERT_H
#define KITH_FORTRAN_CONVERT_H

#include <stdlib.h>

#include "mpi.h"

#include "fortran/hooks.h"
#include "fortran/shared_blocks.h"
#include "sentinels.h"

/* Exports a static function as a weak symbol, which a profiler may override. */
#define FORTRAN_EXPORT(target, name) FORTRAN_EXPORT_AS(target, exported_##name, #name)
#define FORTRAN_EXPORT_AS(target, identifier, symbol)     \
    extern __typeof__(target)(identifier) __asm__(symbol) \
        __attribute__((weak, alias(#target), visibility("default")))

/* The same, under the spellings of gfortran and its flags, and then of all compilers. */
#define FORTRAN_EXPORT_GFORTRANS(target, lower) \
    FORTRAN_EXPORT(target, lower##_);           \
    FORTRAN_EXPORT(target, lower##__);          \
    FORTRAN_EXPORT(target, lower)
#define FORTRAN_EXPORT_SPELLINGS(target, lower, UPPER) \
    FORTRAN_EXPORT_GFORTRANS(target, lower);           \
    FORTRAN_EXPORT_AS(target, exported_##UPPER, #UPPER)

/* Only Open MPI's handles are not their Fortran values. */
#ifdef ABI_HANDLES_ARE_ADDRESSES
#define FROM_FORTRAN(prefix, Handle, value) P##prefix##_f2c(value)
#define TO_FORTRAN(prefix, handle) P##prefix##_c2f(handle)
#else
#define FROM_FORTRAN(prefix, Handle, value) ((Handle)(intptr_t)(value))
#define TO_FORTRAN(prefix, handle) ((MPI_Fint)(intptr_t)(handle))
#endif

#define DECLARE_SENTINELS(symbol, bytes) ABI_EXPORT extern char(symbol)[bytes];
SENTINEL_OBJECTS(DECLARE_SENTINELS)

/* `address` comes from in_own_blocks. */
#define IS_SENTINEL(address, name) IS_AT_##name(address)

/* Each gives C's constant for a special address, such as MPI_IN_PLACE, and any other unchanged. */
void *fortran_buffer(void *buffer);
MPI_Status *fortran_status(void *status);
int *fortran_integers(void *integers);

/* The way back, for a buffer that has been detached. */
void *buffer_to_f08(void *buffer);

/* A string that is padded with blanks, or the first of an array of them. */
struct fortran_text {
    char *start;
    int length;
};

/* Holds any string that a procedure returns without being told how much room there is. */
enum { FORTRAN_TEXT_BYTES = 8192 };

/* The caller frees the result. `trim_start` drops leading blanks too. */
char *text_from_fortran(struct fortran_text text, bool trim_start);
void text_to_fortran(const char *text, struct fortran_text out);

__attribute__((malloc, returns_nonnull)) void *fortran_allocate(size_t bytes);

/* An array that lies in `room`, of FORTRAN_FEW elements, if it fits. */
enum { FORTRAN_FEW = 64 };
void *array_new(void *room, MPI_Count count, size_t element_bytes);
void array_free(void *array, const void *room);

#endif
