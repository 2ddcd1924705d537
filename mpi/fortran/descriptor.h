/* The two ways in which gfortran passes an argument of assumed type and rank. */
#ifndef KITH_FORTRAN_DESCRIPTOR_H
#define KITH_FORTRAN_DESCRIPTOR_H

#include "fortran/hooks.h"

enum element_type { OF_INTEGER = 1, OF_LOGICAL, OF_REAL, OF_COMPLEX, OF_DERIVED_TYPE };

/* Marks a descriptor that Kith made. gfortran's version is 0, and it does not always set the span.
 */
enum { VERSION_WITH_SPAN = -1 };

/* gfortran's own, since version 8. */
struct descriptor {
    void *base; /* NULL for an array that is not allocated, and then nothing else is valid */
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    unsigned char rank, type;
    short attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } axes[FORTRAN_MOST_AXES]; /* only `rank` of them exist */
};

/* Not positive for an axis that is empty, or of assumed size. */
static inline ptrdiff_t descriptor_count(const struct descriptor *array, int axis)
{
    return array->axes[axis].upper - array->axes[axis].lower + 1;
}

/* In bytes. */
static inline ptrdiff_t descriptor_stride(const struct descriptor *array, int axis)
{
    bool spanned = array->version == VERSION_WITH_SPAN;
    return array->axes[axis].stride * (spanned ? array->span : (ptrdiff_t)array->element_bytes);
}

/* The standard's, for a procedure that is BIND(C). Only with this does gfortran pass a component of
 * an array, such as cells%mass, in place and not as a temporary copy. */
struct c_descriptor {
    void *base;
    size_t element_bytes;
    int version;
    signed char rank, attribute;
    short type;
    struct {
        ptrdiff_t lower, count, stride; /* the stride is in bytes */
    } axes[];
};

/* Returns `room`. */
const struct descriptor *descriptor_from_c(const struct c_descriptor *array,
                                           struct descriptor *room);

#endif
