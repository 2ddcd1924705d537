/* What the error-handler calls of communicators, windows, files and sessions have in common.
 * `kind` is that of the object which has the handler. */
#ifndef KITH_ERRHANDLER_H
#define KITH_ERRHANDLER_H

#include "runtime/error.h"

/* For MPI_*_create_errhandler. Cast the user's function to errhandler_function *. */
int errhandler_create(enum kind kind, errhandler_function *function, struct errhandler **made);

/* For MPI_*_set_errhandler. Refuses a handler made for another kind. A new scope may have no
 * handler yet. */
int errhandler_set(enum kind kind, struct error_scope *scope, struct errhandler *errhandler);

/* For MPI_*_get_errhandler: a reference that the user frees. */
struct errhandler *errhandler_get(const struct error_scope *scope);

/* For MPI_*_call_errhandler, whose name is `call`. Returns MPI_SUCCESS, if the handler returns.
 * For a session the caller holds the threadsafe lock once, and is outside the engine. */
int errhandler_call(enum kind kind, const struct error_scope *scope, int code, const char *call);

/* For calls that make an object and take its handler as an argument. Gives `scope` that handler,
 * without a reference, so that error_blame can send the call's own failures there.
 * MPI_ERRHANDLER_NULL stands for the fatal handler. */
int errhandler_borrow(enum kind kind, MPI_Errhandler handle, struct error_scope *scope);

#endif
