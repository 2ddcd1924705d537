/* How a failure travels from where it is found to the user.
 *
 * Functions return MPI_SUCCESS or an error class. The one that finds the fault describes it with
 * error_raise, and the entry point gives the class to an error handler. Kith's error codes are the
 * classes themselves, since programs compare them; the description stays with the calling thread,
 * for the fatal handler and MPI_Error_string. */
#ifndef KITH_ERROR_H
#define KITH_ERROR_H

#include "runtime/object.h"

/* A user's handler is called with a pointer to a handle of `kind`. */
typedef void errhandler_function(void *handle, int *code, ...);

/* Calls a handler that is written in another language. */
typedef void errhandler_proxy(errhandler_function *function, enum kind kind, intptr_t handle,
                              int *code);

struct errhandler {
    struct object object;
    enum kind kind;                /* of a handler with a function; KINDS if it serves all */
    errhandler_function *function; /* NULL in the predefined ones */
    errhandler_proxy *proxy;       /* NULL for a C function */
    uint32_t user_references;      /* the part of the object's references that the user may free */
};

/* Valid at all times. */
extern struct errhandler errors_are_fatal, errors_abort, errors_return;

/* The one that the launcher or the parent chose. The predefined communicators start with it, and it
 * hears of failures while they do not exist. */
extern struct errhandler *initial_errhandler;

/* Raises an error if the launcher gave a name that no handler has. */
int initial_errhandler_check(void);

/* Between the predefined handlers and the values of INITIAL_ERRHANDLER_KEY. NULL for any other. */
struct errhandler *errhandler_named(const char *name);
const char *errhandler_name(const struct errhandler *errhandler);

#define INITIAL_ERRHANDLER_KEY "mpi_initial_errhandler"
#define ERRHANDLER_NAMES "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return"

/* The first member of each communicator, window, file and session. */
struct error_scope {
    struct object object;
    struct errhandler *errhandler; /* holds a reference; changes under the threadsafe lock */
};

COLD PRINTF_LIKE(1) void error_describe(const char *format, ...);

/* Yields `class`. The text says what is wrong with which argument; the call and the rank are put
 * in front of it later. */
#define error_raise(class, ...) (error_describe(__VA_ARGS__), (class))

#define error_no_memory(bytes) \
    error_raise(MPI_ERR_NO_MEM, "cannot allocate %zu bytes", (size_t)(bytes))

/* Sends the failure of the current call to this scope's handler, whatever the call's arguments. */
void error_blame(enum kind kind, const struct error_scope *scope);

/* Where failures go that have no valid object. For communicators `first` is MPI_COMM_SELF, and
 * `second` MPI_COMM_WORLD, which is asked while the first handler is the fatal one: programs
 * written before MPI 4 set only that. Either may be NULL. */
void error_set_defaults(enum kind kind, struct error_scope *first, struct error_scope *second);

/* Calls the handler of `scope`, or the default one. Returns `code`, as the handler leaves it. */
COLD int error_dispatch(enum kind kind, const struct error_scope *scope, int code,
                        const char *call);

/* The same, with no scope, for a caller that is outside the engine and holds no lock. */
COLD int error_dispatch_outside(int code, const char *call);

/* "MPI_ERR_COUNT", or NULL for what is not a predefined class. */
const char *error_class_name(int code);

/* "MPI_Send on rank 3: count is -1, ...", if this thread's latest failure had `code`; else NULL. */
const char *error_latest(int code);

/* For faults that no call can report, such as a lost connection. Ends the job. */
COLD PRINTF_LIKE(1) _Noreturn void error_fatal(const char *format, ...);

/* malloc for the middle of a protocol, where there is no way back: ends the job rather than fail.
 */
__attribute__((malloc, returns_nonnull)) void *allocate_or_abort(size_t bytes);

void errhandler_hold(struct errhandler *errhandler);
void errhandler_release(struct errhandler *errhandler);

#endif
