#include "fortran/convert.h"

#include <err.h>

_Static_assert(FORTRAN_TEXT_BYTES >= MPI_MAX_LIBRARY_VERSION_STRING &&
                   FORTRAN_TEXT_BYTES >= MPI_MAX_PORT_NAME,
               "the longest strings fit");

/* A program's own common blocks replace these. The linker wants no less alignment than theirs. */
#define DEFINE_SENTINELS(symbol, bytes) _Alignas(64) char(symbol)[bytes];
SENTINEL_OBJECTS(DEFINE_SENTINELS)

__attribute__((constructor)) static void show_sentinels_to_c(void)
{
    MPI_F_STATUS_IGNORE = F77_STATUS_IGNORE;
    MPI_F_STATUSES_IGNORE = F77_STATUSES_IGNORE;
    MPI_F08_STATUS_IGNORE = F08_STATUS_IGNORE;
    MPI_F08_STATUSES_IGNORE = F08_STATUSES_IGNORE;
}

void *fortran_buffer(void *buffer)
{
    const char *at = in_own_blocks(buffer);
    return IS_SENTINEL(at, IN_PLACE)           ? MPI_IN_PLACE
           : IS_SENTINEL(at, BOTTOM)           ? MPI_BOTTOM
           : IS_SENTINEL(at, BUFFER_AUTOMATIC) ? MPI_BUFFER_AUTOMATIC
                                               : buffer;
}

/* Programs confuse the two, which are one constant in C. */
MPI_Status *fortran_status(void *status)
{
    const char *at = in_own_blocks(status);
    bool ignored = IS_SENTINEL(at, STATUS_IGNORE) || IS_SENTINEL(at, STATUSES_IGNORE);
    return ignored ? MPI_STATUS_IGNORE : status;
}

int *fortran_integers(void *integers)
{
    const char *at = in_own_blocks(integers);
    return IS_SENTINEL(at, UNWEIGHTED)        ? MPI_UNWEIGHTED
           : IS_SENTINEL(at, WEIGHTS_EMPTY)   ? MPI_WEIGHTS_EMPTY
           : IS_SENTINEL(at, ERRCODES_IGNORE) ? MPI_ERRCODES_IGNORE
                                              : integers;
}

void *buffer_to_f08(void *buffer)
{
    return buffer == MPI_BUFFER_AUTOMATIC ? F08_BUFFER_AUTOMATIC : buffer;
}

char *text_from_fortran(struct fortran_text text, bool trim_start)
{
    const char *start = text.start, *end = start + text.length;
    while (end > start && end[-1] == ' ')
        end--;
    while (trim_start && start < end && *start == ' ')
        start++;
    char *copy = fortran_allocate(end - start + 1);
    *(char *)mempcpy(copy, start, end - start) = '\0';
    return copy;
}

void text_to_fortran(const char *text, struct fortran_text out)
{
    size_t length = strnlen(text, out.length);
    memset(mempcpy(out.start, text, length), ' ', out.length - length);
}

void *fortran_allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory)
        errx(EXIT_FAILURE, "kith: cannot allocate %zu bytes for a Fortran argument", bytes);
    return memory;
}

void *array_new(void *room, MPI_Count count, size_t element_bytes)
{
    return count <= FORTRAN_FEW ? room : fortran_allocate((size_t)count * element_bytes);
}

void array_free(void *array, const void *room)
{
    if (array != room)
        free(array);
}
