/* What MPICH's own library of C++ bindings asks of the C library, so that it runs over Kith. After
 * making an operator, an error handler or a keyval, it names the function that calls its callback.
 */
#include "datatype/op.h"
#include "runtime/attribute.h"
#include "runtime/engine.h"
#include "runtime/error.h"

typedef void any_function(void);
typedef void op_caller(void *in, void *inout, int length, MPI_Datatype type, any_function *user);
typedef void errhandler_caller(int sort, void *handle, int *code, any_function *user);
typedef int copy_caller(any_function *user, int handle, int keyval, void *extra_state,
                        int value_sort, void *value, void **copy, int *wanted);
typedef int delete_caller(any_function *user, int handle, int keyval, int value_sort, void *value,
                          void *extra_state);

ABI_EXPORT void MPII_Op_set_cxx(MPI_Op handle, op_caller *caller);
ABI_EXPORT void MPII_Errhandler_set_cxx(MPI_Errhandler handle, errhandler_caller *caller);
ABI_EXPORT void MPII_Keyval_set_proxy(int keyval, copy_caller *copy, delete_caller *delete);

enum { SORT_COMM, SORT_FILE, SORT_WIN };
enum { VALUE_IS_POINTER = 0, ERRORS_THROW_EXCEPTIONS = 0x54000002 };

static op_caller *call_op;
static errhandler_caller *call_errhandler;
static struct {
    copy_caller *copy;
    delete_caller *delete;
} keyval_callers[KINDS];

/* To C this handler only returns. The bindings throw when they see the code. */
__attribute__((constructor(102))) static void predefine_throwing_handler(void)
{
    static struct errhandler throws;
    object_predefine(KIND_ERRHANDLER, &throws.object, ERRORS_THROW_EXCEPTIONS);
}

static void op_in_cxx(any_function *function, void *in, void *inout, void *length,
                      MPI_Datatype type)
{
    call_op(in, inout, *(int *)length, type, function);
}

void MPII_Op_set_cxx(MPI_Op handle, op_caller *caller)
{
    engine_enter();
    struct op *op = object_find(KIND_OP, handle);
    call_op = caller;
    if (op)
        op->proxy = op_in_cxx;
    engine_leave();
}

static void errhandler_in_cxx(errhandler_function *function, enum kind kind, intptr_t handle,
                              int *code)
{
    MPI_File file = (MPI_File)handle;
    int other = (int)handle;
    if (kind == KIND_FILE)
        call_errhandler(SORT_FILE, &file, code, (any_function *)function);
    else
        call_errhandler(kind == KIND_WIN ? SORT_WIN : SORT_COMM, &other, code,
                        (any_function *)function);
}

void MPII_Errhandler_set_cxx(MPI_Errhandler handle, errhandler_caller *caller)
{
    threadsafe_enter();
    struct errhandler *errhandler = object_find(KIND_ERRHANDLER, handle);
    call_errhandler = caller;
    if (errhandler)
        errhandler->proxy = errhandler_in_cxx;
    threadsafe_leave();
}

static int copy_in_cxx(const struct attribute_call *call, void **copy, int *wanted)
{
    return keyval_callers[call->kind].copy(call->function, (int)call->handle, call->keyval,
                                           call->extra_state, VALUE_IS_POINTER, call->value, copy,
                                           wanted);
}

static int delete_in_cxx(const struct attribute_call *call)
{
    return keyval_callers[call->kind].delete(call->function, (int)call->handle, call->keyval,
                                             VALUE_IS_POINTER, call->value, call->extra_state);
}

void MPII_Keyval_set_proxy(int keyval, copy_caller *copy, delete_caller *delete)
{
    static const struct keyval_proxy proxy = {.copy = copy_in_cxx, .delete = delete_in_cxx};
    engine_enter();
    enum kind kind = keyval_set_proxy(keyval, &proxy);
    keyval_callers[kind].copy = copy;
    keyval_callers[kind].delete = delete;
    engine_leave();
}
