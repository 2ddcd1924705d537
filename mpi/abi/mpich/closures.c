/* MPICH 5's operators and error handlers whose callback is given a state, which its C++ bindings
 * are made of. The object holds a pointer to a closure in place of its function.
 *
 * An object can end in the middle of the engine's work, where no code of the user's may run. So the
 * state's destructor runs later: when more closures are made, or in MPI_Finalize. */
#include <stdlib.h>

#include "calls/datatype.h"
#include "comm/comm.h"
#include "datatype/op.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"

typedef void any_function(void);
typedef void destructor(void *state);
typedef void op_callback(void *in, void *inout, MPI_Count length, MPI_Datatype type, void *state);
typedef void handler_callback(int handle, int code, void *state);
typedef void file_handler_callback(MPI_File file, int code, void *state);

ABI_EXPORT int MPIX_Op_create_x(op_callback *function, destructor *destroy, int commute,
                                void *state, MPI_Op *op);
ABI_EXPORT int MPIX_Comm_create_errhandler_x(handler_callback *function, destructor *destroy,
                                             void *state, MPI_Errhandler *errhandler);
ABI_EXPORT int MPIX_Win_create_errhandler_x(handler_callback *function, destructor *destroy,
                                            void *state, MPI_Errhandler *errhandler);
ABI_EXPORT int MPIX_File_create_errhandler_x(file_handler_callback *function, destructor *destroy,
                                             void *state, MPI_Errhandler *errhandler);

struct closure {
    any_function *function;
    destructor *destroy; /* may be NULL */
    void *state;
    enum kind serves; /* KIND_OP, or what the error handler is for */
    int handle;
    struct closure *next;
};

static struct closure *closures;
static size_t made_since_sweep, kept_by_sweep;
static int finalize_keyval = MPI_KEYVAL_INVALID;

static void call_op(any_function *function, void *in, void *inout, void *length, MPI_Datatype type)
{
    const struct closure *closure = (const struct closure *)function;
    ((op_callback *)closure->function)(in, inout, *(MPI_Count *)length, type, closure->state);
}

static void call_handler(errhandler_function *function, enum kind kind, intptr_t handle, int *code)
{
    const struct closure *closure = (const struct closure *)function;
    if (kind == KIND_FILE)
        ((file_handler_callback *)closure->function)((MPI_File)handle, *code, closure->state);
    else
        ((handler_callback *)closure->function)((int)handle, *code, closure->state);
}

/* Destroys the closures whose objects are gone. It leaves the engine for that. */
static void sweep(void)
{
    struct closure *gone = NULL;
    made_since_sweep = kept_by_sweep = 0;
    for (struct closure **link = &closures, *closure; (closure = *link);) {
        if (object_find(closure->serves == KIND_OP ? KIND_OP : KIND_ERRHANDLER, closure->handle)) {
            kept_by_sweep++;
            link = &closure->next;
        } else {
            *link = closure->next;
            closure->next = gone;
            gone = closure;
        }
    }
    engine_leave();
    for (struct closure *next; gone; gone = next) {
        next = gone->next;
        if (gone->destroy)
            gone->destroy(gone->state);
        free(gone);
    }
    engine_enter();
}

static int sweep_in_finalize(MPI_Comm comm, int keyval, void *value, void *extra_state)
{
    (void)comm, (void)keyval, (void)value, (void)extra_state;
    engine_enter();
    sweep();
    int error = keyval_free(KIND_COMM, &finalize_keyval);
    engine_leave();
    return error;
}

/* A program that has only sessions has no MPI_COMM_SELF. */
static int watch_for_finalize(void)
{
    struct comm *self = object_find(KIND_COMM, MPI_COMM_SELF);
    if (!self || finalize_keyval != MPI_KEYVAL_INVALID)
        return MPI_SUCCESS;
    return keyval_create(KIND_COMM, (attribute_callback *)MPI_COMM_NULL_COPY_FN,
                         (attribute_callback *)sweep_in_finalize, NULL, &finalize_keyval)
               ?: attributes_set(&self->attributes, KIND_COMM, MPI_COMM_SELF, finalize_keyval,
                                 NULL);
}

static int make_op(struct closure *closure, int commute)
{
    struct op *op;
    int error = kith_op_create_c((MPI_User_function_c *)closure, commute, &op);
    if (error)
        return error;
    op->proxy = call_op;
    closure->handle = (int)op->object.handle;
    return MPI_SUCCESS;
}

static int make_handler(struct closure *closure)
{
    struct errhandler *errhandler;
    int error = errhandler_create(closure->serves, (errhandler_function *)closure, &errhandler);
    if (error)
        return error;
    errhandler->proxy = call_handler;
    closure->handle = (int)errhandler->object.handle;
    return MPI_SUCCESS;
}

static int add(const struct closure *model, int commute, int *handle)
{
    /* Waiting for as many new closures as the last sweep kept makes the time per closure fixed. */
    if (made_since_sweep++ >= kept_by_sweep)
        sweep();
    struct closure *closure = malloc(sizeof *closure);
    if (!closure)
        return error_no_memory(sizeof *closure);
    *closure = *model;
    int error = closure->serves == KIND_OP ? make_op(closure, commute) : make_handler(closure);
    if (error) {
        free(closure);
        return error;
    }
    closure->next = closures;
    closures = closure;
    *handle = closure->handle;
    return MPI_SUCCESS;
}

static int create(const char *call, enum kind serves, any_function *function, destructor *destroy,
                  void *state, int commute, int *handle)
{
    struct closure model = {function, destroy, state, serves, 0, NULL};
    int error;
    engine_begin_call(call);
    if ((error = check_running()) || (error = check_present(function != NULL, "the function")) ||
        (error = check_pointer(handle, serves == KIND_OP ? "op" : "errhandler")) ||
        (error = watch_for_finalize()) || (error = add(&model, commute, handle)))
        error = error_dispatch(KIND_COMM, NULL, error, call);
    engine_end_call();
    return error;
}

int MPIX_Op_create_x(op_callback *function, destructor *destroy, int commute, void *state,
                     MPI_Op *op)
{
    return create(__func__, KIND_OP, (any_function *)function, destroy, state, commute, op);
}

int MPIX_Comm_create_errhandler_x(handler_callback *function, destructor *destroy, void *state,
                                  MPI_Errhandler *errhandler)
{
    return create(__func__, KIND_COMM, (any_function *)function, destroy, state, 0, errhandler);
}

int MPIX_Win_create_errhandler_x(handler_callback *function, destructor *destroy, void *state,
                                 MPI_Errhandler *errhandler)
{
    return create(__func__, KIND_WIN, (any_function *)function, destroy, state, 0, errhandler);
}

int MPIX_File_create_errhandler_x(file_handler_callback *function, destructor *destroy, void *state,
                                  MPI_Errhandler *errhandler)
{
    return create(__func__, KIND_FILE, (any_function *)function, destroy, state, 0, errhandler);
}
