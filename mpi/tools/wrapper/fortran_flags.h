/* The flags of gfortran that widen the default kinds, which MPI's arguments and datatypes do not
 * follow. */
#ifndef KITH_FORTRAN_FLAGS_H
#define KITH_FORTRAN_FLAGS_H

#include <stdbool.h>

/* All zero at first. */
struct fortran_flags {
    bool widens_kinds;
    bool forbids_descriptors; /* by asking for a standard that has no assumed rank */
    const char *integer_note; /* what a failure to compile may be due to; or NULL */
    int depth;                /* of response files */
};

/* These take one argument, and several with blanks between. They follow response files. */
void fortran_flags_read(struct fortran_flags *flags, const char *argument);
void fortran_flags_read_line(struct fortran_flags *flags, const char *line);

/* gfortran's own message would not name the flag. So if there is a note, this returns in a child,
 * and the parent prints the note if that child fails. */
void fortran_flags_explain_failure(const struct fortran_flags *flags);

#endif
