/* The buffers of one call through a module, which may be array sections.
 *
 * A contiguous one is used as it is. For any other, a call whose buffer has a count and a datatype
 * of its own gets a datatype that describes the section. The others get a copy, which a request
 * takes again at each start and gives back when it is reported. */
#ifndef KITH_FORTRAN_SECTIONS_H
#define KITH_FORTRAN_SECTIONS_H

#include "fortran/convert.h"
#include "fortran/descriptor.h"

enum { MOST_SECTIONS = 2 }; /* in one call */

/* All but the first two members start as zero. */
struct sections {
    struct fortran_call call;
    const MPI_Fint *request; /* where the call puts its request, or NULL */
    int error;               /* has been given to the handler */
    int type_count;
    MPI_Datatype types[MOST_SECTIONS];
    struct copy *copies;
};

/* Returns the count for the call, and may replace its datatype. */
MPI_Count sections_describe(struct sections *sections, const struct descriptor *buffer,
                            MPI_Count count, MPI_Fint *datatype);

/* Returns the address for the call. */
void *sections_copy(struct sections *sections, const struct descriptor *buffer, bool written);

void sections_require_contiguous(struct sections *sections, const struct descriptor *buffer,
                                 const char *name);

/* After the call. `ierror` may be NULL. */
void sections_finish(struct sections *sections, MPI_Fint *ierror);

#endif
