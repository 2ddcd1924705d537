#include "fortran/kinds.h"

#include <err.h>
#include <stdio.h>

enum { WIDENED_MARK = 1 << 16 }; /* also in fortran_writer/include_files.py */

#define SIZED(constant, type, bytes, parts, flag)     \
    {                                                 \
        constant, #constant, type, bytes, parts, flag \
    }

/* An element has `parts` numbers of `bytes` each. */
static const struct sized_type {
    MPI_Datatype handle;
    const char *name;
    enum element_type type;
    size_t bytes, parts;
    const char *flag;
} sized_types[] = {
    SIZED(MPI_REAL8, OF_REAL, 8, 1, "-freal-8-real-16"),
    SIZED(MPI_DOUBLE_PRECISION, OF_REAL, 8, 1, "-fdefault-real-8 without -fdefault-double-8"),
    SIZED(MPI_INTEGER, OF_INTEGER, 4, 1, "-fdefault-integer-8"),
    SIZED(MPI_REAL, OF_REAL, 4, 1, "-fdefault-real-8 or -freal-4-real-8"),
    SIZED(MPI_LOGICAL, OF_LOGICAL, 4, 1, "-fdefault-integer-8"),
    SIZED(MPI_REAL4, OF_REAL, 4, 1, "-freal-4-real-8"),
    SIZED(MPI_COMPLEX, OF_REAL, 4, 2, "-fdefault-real-8 or -freal-4-real-8"),
    SIZED(MPI_COMPLEX8, OF_REAL, 4, 2, "-freal-4-real-8"),
    SIZED(MPI_COMPLEX16, OF_REAL, 8, 2, "-freal-8-real-16"),
    SIZED(MPI_DOUBLE_COMPLEX, OF_REAL, 8, 2, "-fdefault-real-8 without -fdefault-double-8"),
    SIZED(MPI_2INTEGER, OF_INTEGER, 4, 2, "-fdefault-integer-8"),
    SIZED(MPI_2REAL, OF_REAL, 4, 2, "-fdefault-real-8 or -freal-4-real-8"),
    SIZED(MPI_2DOUBLE_PRECISION, OF_REAL, 8, 2, "-fdefault-real-8 without -fdefault-double-8"),
};

static const struct sized_type *find_sized(MPI_Datatype handle)
{
    for (size_t i = 0; i < sizeof sized_types / sizeof *sized_types; i++)
        if (sized_types[i].handle == handle)
            return &sized_types[i];
    return NULL;
}

bool buffer_is_usual(const struct descriptor *buffer, MPI_Fint datatype)
{
    if (!buffer->base || buffer->rank > 1 ||
        (buffer->rank == 1 && descriptor_stride(buffer, 0) != (ptrdiff_t)buffer->element_bytes))
        return false;
    if (buffer->element_bytes <= sizeof(MPI_Fint))
        return true;
    MPI_Datatype handle = FROM_FORTRAN(MPI_Type, MPI_Datatype, datatype);
    return buffer->element_bytes == sizeof(double) &&
           (handle == MPI_DOUBLE_PRECISION || handle == MPI_REAL8);
}

static bool is_arithmetic(MPI_Op op)
{
    return op == MPI_SUM || op == MPI_PROD || op == MPI_MIN || op == MPI_MAX || op == MPI_MINLOC ||
           op == MPI_MAXLOC;
}

/* 0 if that is not known. A scalar may be the first element of a longer buffer. */
static size_t count_elements(const struct descriptor *buffer)
{
    size_t elements = buffer->rank > 0;
    for (int axis = 0; axis < buffer->rank; axis++)
        elements *= descriptor_count(buffer, axis) > 0 ? (size_t)descriptor_count(buffer, axis) : 0;
    return elements;
}

/* Some programs move each wide number as two narrow ones, which is harmless. They neither compute
 * with the halves, nor stop within a number, nor give the array's own length as the count. */
void kinds_check(struct sections *sections, const struct descriptor *buffer, const char *name,
                 MPI_Count count, MPI_Fint datatype, const MPI_Fint *op)
{
    if (!buffer->base || buffer->element_bytes <= sizeof(MPI_Fint) || count <= 0 || sections->error)
        return;
    size_t parts = buffer->type == OF_COMPLEX ? 2 : 1, bytes = buffer->element_bytes / parts;
    enum element_type type = buffer->type == OF_COMPLEX ? OF_REAL : buffer->type;
    const struct sized_type *sized = find_sized(FROM_FORTRAN(MPI_Type, MPI_Datatype, datatype));
    if (!sized || sized->type != type || sized->bytes >= bytes ||
        fortran_buffer(buffer->base) != buffer->base)
        return;
    size_t numbers = (size_t)count * sized->parts;
    if (!(op && is_arithmetic(FROM_FORTRAN(MPI_Op, MPI_Op, *op))) &&
        numbers * sized->bytes % (bytes * parts) == 0 && numbers != count_elements(buffer) * parts)
        return;
    char text[256];
    snprintf(text, sizeof text,
             "%s is of kind %zu, but %s is of kind %zu, even under %s; give a datatype of the "
             "buffer's size",
             name, bytes, sized->name, sized->bytes, sized->flag);
    sections->error = kith_fortran_fail(sections->call, MPI_ERR_TYPE, text);
}

/* NULL unless the value is a marked one. */
static const struct sized_type *find_marked(MPI_Fint value)
{
    return value > 0 && value & WIDENED_MARK
               ? find_sized(FROM_FORTRAN(MPI_Type, MPI_Datatype, value - WIDENED_MARK))
               : NULL;
}

MPI_Datatype fortran_datatype(MPI_Fint value)
{
    const struct sized_type *marked = find_marked(value);
    if (marked)
        errx(
            EXIT_FAILURE,
            "kith: %s is of kind 4, even under -fdefault-integer-8, and so are all of MPI's "
            "integer arguments. Compile with mpifort, which checks them, or give a datatype by its "
            "size, such as MPI_INTEGER4 or MPI_INTEGER8",
            marked->name);
    return FROM_FORTRAN(MPI_Type, MPI_Datatype, value);
}

MPI_Datatype fortran_datatype_asked_about(MPI_Fint value)
{
    const struct sized_type *marked = find_marked(value);
    return marked ? marked->handle : FROM_FORTRAN(MPI_Type, MPI_Datatype, value);
}
