#include "runtime/errhandler.h"

#include "calls/errors.h"
#include "runtime/check.h"
#include "runtime/error_codes.h"

static int check_kind(enum kind kind, const struct errhandler *errhandler)
{
    if (errhandler->function && errhandler->kind != kind && errhandler->kind != KINDS)
        return error_raise(MPI_ERR_ERRHANDLER, "errhandler was made for another kind of object");
    return MPI_SUCCESS;
}

int errhandler_create(enum kind kind, errhandler_function *function, struct errhandler **made)
{
    struct errhandler *errhandler = object_new(KIND_ERRHANDLER, sizeof *errhandler);
    if (!errhandler)
        return error_no_memory(sizeof *errhandler);
    errhandler->kind = kind;
    errhandler->function = function;
    errhandler->user_references = 1;
    *made = errhandler;
    return MPI_SUCCESS;
}

int errhandler_set(enum kind kind, struct error_scope *scope, struct errhandler *errhandler)
{
    int error = check_kind(kind, errhandler);
    if (error)
        return error;
    errhandler_hold(errhandler);
    threadsafe_enter();
    if (scope->errhandler)
        errhandler_release(scope->errhandler);
    scope->errhandler = errhandler;
    threadsafe_leave();
    return MPI_SUCCESS;
}

struct errhandler *errhandler_get(const struct error_scope *scope)
{
    errhandler_hold(scope->errhandler);
    threadsafe_enter();
    scope->errhandler->user_references++;
    threadsafe_leave();
    return scope->errhandler;
}

int kith_errhandler_free(struct errhandler **errhandler)
{
    if ((*errhandler)->function && !(*errhandler)->user_references)
        return error_raise(MPI_ERR_ERRHANDLER, "errhandler has already been freed");
    (*errhandler)->user_references--;
    errhandler_release(*errhandler);
    *errhandler = NULL;
    return MPI_SUCCESS;
}

int errhandler_call(enum kind kind, const struct error_scope *scope, int code, const char *call)
{
    threadsafe_enter();
    const char *text = error_code_text(code);
    if (text && text[0])
        error_describe("the program raised an error: %s", text);
    else
        error_describe("the program raised an error");
    threadsafe_leave();
    if (kind != KIND_SESSION) {
        error_dispatch(kind, scope, code, call);
        return MPI_SUCCESS;
    }
    /* Any thread may call a session's, so that call holds the threadsafe lock, not the engine's. */
    error_blame(kind, scope);
    threadsafe_leave();
    error_dispatch_outside(code, call);
    threadsafe_enter();
    return MPI_SUCCESS;
}

int errhandler_borrow(enum kind kind, MPI_Errhandler handle, struct error_scope *scope)
{
    struct errhandler *errhandler = handle == MPI_ERRHANDLER_NULL
                                        ? &errors_are_fatal
                                        : object_find(KIND_ERRHANDLER, (intptr_t)handle);
    int error;
    if ((error = check_handle(errhandler, KIND_ERRHANDLER, (intptr_t)handle, "errhandler")) ||
        (error = check_kind(kind, errhandler)))
        return error;
    scope->errhandler = errhandler;
    return MPI_SUCCESS;
}
