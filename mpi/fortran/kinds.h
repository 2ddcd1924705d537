/* Programs whose kinds a flag has widened, such as -fdefault-real-8.
 *
 * As in other MPIs, the datatypes keep their sizes: MPI_REAL has 4 bytes whatever REAL has. Many
 * programs know that and are right, so only a call that is evidently wrong is refused. */
#ifndef KITH_FORTRAN_KINDS_H
#define KITH_FORTRAN_KINDS_H

#include "fortran/sections.h"

/* A quick test for the usual buffers, which are contiguous and which kinds_check would pass. */
bool buffer_is_usual(const struct descriptor *buffer, MPI_Fint datatype);

/* Fails the call if it cuts the buffer's numbers into narrower ones. `op` may be NULL. */
void kinds_check(struct sections *sections, const struct descriptor *buffer, const char *name,
                 MPI_Count count, MPI_Fint datatype, const MPI_Fint *op);

/* Under -fdefault-integer-8 the plain mpif.h, through which no argument's kind can be seen, marks
 * MPI_INTEGER and its like. The first call ends the process at such a datatype. The second is for
 * procedures that only ask about it. */
MPI_Datatype fortran_datatype(MPI_Fint value);
MPI_Datatype fortran_datatype_asked_about(MPI_Fint value);

#endif
