/* What the Fortran library needs from the C library, besides MPI's own procedures. The C library
 * exports these, and no program should call them. Each takes the engine itself. */
#ifndef KITH_FORTRAN_HOOKS_H
#define KITH_FORTRAN_HOOKS_H

#include "abi/abi.h"

/* A call of the user's: its name, and the object whose error handler hears of its failure. */
struct fortran_call {
    const char *name;
    enum kind kind;
    intptr_t handle; /* 0 for the default handler */
};

/* Gives an error to that handler, and returns the code as the handler leaves it. */
ABI_EXPORT int kith_fortran_fail(struct fortran_call call, int class, const char *text);

/* These say that the callbacks of something that has just been made are Fortran's. Those of MPI-1's
 * keyvals are `narrow`: they take default integers. */
ABI_EXPORT void kith_fortran_adopt_op(MPI_Op handle);
ABI_EXPORT void kith_fortran_adopt_errhandler(MPI_Errhandler handle);
ABI_EXPORT void kith_fortran_adopt_keyval(int keyval, bool narrow);

/* The attributes of the call's object, as integers. */
ABI_EXPORT int kith_fortran_set_attribute(struct fortran_call call, int keyval, MPI_Aint value);
ABI_EXPORT int kith_fortran_get_attribute(struct fortran_call call, int keyval, MPI_Aint *value,
                                          int *found);

enum fortran_peers { PEERS_ALL, PEERS_SOURCES, PEERS_DESTINATIONS };

/* How many entries the arrays of an all-to-all have. 0 if the call is going to fail. */
ABI_EXPORT int kith_fortran_count_peers(MPI_Comm handle, enum fortran_peers which);

enum { FORTRAN_MOST_AXES = 15 };

/* An array section: blocks of contiguous bytes on a grid whose first axis varies fastest. */
struct section {
    char *base;
    size_t block_bytes;
    int axis_count; /* 0 if it is contiguous */
    struct {
        ptrdiff_t count, stride;
    } axes[FORTRAN_MOST_AXES];
};

/* Makes a committed datatype that covers in the section what `count` of `type` would cover in a
 * contiguous copy of it. Gives MPI_DATATYPE_NULL for arguments that the call itself will refuse or
 * ignore. */
ABI_EXPORT int kith_fortran_section_type(struct fortran_call call, const struct section *section,
                                         MPI_Count count, MPI_Datatype type, MPI_Datatype *made);

/* Fails, as kith_fortran_fail does, if the CPU may not copy the section: it is in a GPU's memory.
 */
ABI_EXPORT int kith_fortran_check_copyable(struct fortran_call call, const struct section *section);

enum request_event { REQUEST_STARTING, REQUEST_REPORTED, REQUEST_FREED };

/* Runs inside the engine. A request may be reported more than once. */
typedef void request_watcher(void *state, enum request_event event);

/* For the request of a collective, which has just been made. */
ABI_EXPORT void kith_fortran_watch_request(MPI_Request handle, request_watcher *watcher,
                                           void *state);

#endif
