/* What Open MPI 4's library of C++ bindings asks of the C library, so that it runs over Kith. Its
 * mpi.h makes every C++ program load that library, whether or not the program uses the bindings.
 *
 * The bindings write into two of Open MPI's structures. Both are laid out here as in a 64-bit build
 * without --enable-debug. cxx_keyval.c has the rest. */
#include "datatype/op.h"
#include "runtime/engine.h"
#include "runtime/errhandler.h"

typedef void op_caller(void *in, void *inout, int *length, MPI_Datatype *type, void (*user)(void));
typedef void errhandler_caller(void *handle, int *code, const char *text,
                               errhandler_function *user);

/* What an error handler's handle points to. */
struct ompi_errhandler_t {
    int fortran_value;
    int unused[21];
    errhandler_function *for_comm, *for_file, *for_win, *for_fortran;
    errhandler_caller *caller;
};

struct list {
    void *unused[5];
    void *last;
    void *more[2];
};

enum { SORT_COMM = 1, SORT_WIN, SORT_FILE };
enum { THROWING_VALUE = 4, FIRST_MADE_VALUE, MOST_MADE = ABI_SLOTS - FIRST_MADE_VALUE };
enum { PREDEFINED_ERRHANDLER_BYTES = 1024, TABLE_WORDS = 32 };

ABI_EXPORT void ompi_op_set_cxx_callback(MPI_Op handle, MPI_User_function *user);
ABI_EXPORT MPI_Errhandler ompi_errhandler_create(int sort, errhandler_function *user, int language);
ABI_EXPORT int ompi_errhandler_invoke(void *unused, void *handle, int sort, int code,
                                      const char *call);

/* These translate negative codes, which Kith never returns. */
ABI_EXPORT int ompi_errcode_intern_lastused;
ABI_EXPORT void *ompi_errcodes_intern[TABLE_WORDS];

/* Register_datarep appends to this, and nothing reads it. */
ABI_EXPORT struct list ompi_registered_datareps = {.last = ompi_registered_datareps.unused};

ABI_EXPORT union {
    struct ompi_errhandler_t handler;
    _Alignas(32) char bytes[PREDEFINED_ERRHANDLER_BYTES];
} ompi_mpi_errors_throw_exceptions;

static op_caller *call_op;
static struct ompi_errhandler_t made[MOST_MADE];
static enum kind made_for[MOST_MADE];

static void op_in_cxx(void (*function)(void), void *in, void *inout, void *length,
                      MPI_Datatype type)
{
    call_op(in, inout, length, &type, function);
}

/* The operator was made with the bindings' own function, which takes the user's as an argument. */
void ompi_op_set_cxx_callback(MPI_Op handle, MPI_User_function *user)
{
    engine_enter();
    struct op *op = object_find(KIND_OP, (intptr_t)handle);
    if (op) {
        call_op = (op_caller *)(void (*)(void))op->function;
        op->function = user;
        op->proxy = op_in_cxx;
    }
    engine_leave();
}

/* The bindings' three functions all throw the code, and MPI::Init puts them in place. */
static void throw_in_cxx(void *handle, int *code, ...)
{
    errhandler_function *function = ompi_mpi_errors_throw_exceptions.handler.for_comm;
    if (!function)
        error_fatal("ERRORS_THROW_EXCEPTIONS needs MPI::Init; the error was: %s",
                    error_latest(*code));
    function(handle, code);
}

static void give_handle(struct errhandler *errhandler, MPI_Errhandler handle, int fortran_value)
{
    abi_add_predefined(KIND_ERRHANDLER, fortran_value, &handle->fortran_value);
    object_predefine(KIND_ERRHANDLER, &errhandler->object, (intptr_t)handle);
}

__attribute__((constructor(102))) static void predefine_throwing_handler(void)
{
    static struct errhandler throws = {.kind = KINDS, .function = throw_in_cxx};
    give_handle(&throws, &ompi_mpi_errors_throw_exceptions.handler, THROWING_VALUE);
    /* Programs free predefined handlers unevenly. */
    throws.object.references = throws.user_references = INT32_MAX;
}

/* The bindings have one caller for each kind, and store it in every handler of that kind. */
static void errhandler_in_cxx(errhandler_function *function, enum kind kind, intptr_t handle,
                              int *code)
{
    errhandler_caller *caller = NULL;
    threadsafe_enter();
    for (int i = 0; i < MOST_MADE && !caller; i++)
        if (made_for[i] == kind)
            caller = made[i].caller;
    threadsafe_leave();
    if (caller)
        caller(&handle, code, error_latest(*code), function);
}

/* A place that has had a handler keeps to its kind, so that its caller never changes. */
static int free_place(enum kind kind)
{
    for (int i = 0; i < MOST_MADE; i++) {
        bool is_new = !made[i].fortran_value;
        if (is_new || (made_for[i] == kind && !object_find(KIND_ERRHANDLER, (intptr_t)&made[i])))
            return i;
    }
    error_fatal("Open MPI's C++ bindings can have %d error handlers; free some", MOST_MADE);
}

/* The bindings write through the handle, even a null one. So it is an address, as those of the
 * predefined handlers are, and a failure ends the job. */
MPI_Errhandler ompi_errhandler_create(int sort, errhandler_function *user, int language)
{
    (void)language;
    enum kind kind = sort == SORT_COMM ? KIND_COMM : sort == SORT_WIN ? KIND_WIN : KIND_FILE;
    struct errhandler *errhandler;
    threadsafe_enter();
    int place = free_place(kind);
    if (!user || errhandler_create(kind, user, &errhandler))
        error_fatal("Create_errhandler has no %s", user ? "memory" : "function");
    errhandler->proxy = errhandler_in_cxx;
    made_for[place] = kind;
    give_handle(errhandler, &made[place], FIRST_MADE_VALUE + place);
    threadsafe_leave();
    return &made[place];
}

/* The bindings report their own failures on MPI_COMM_WORLD or MPI_FILE_NULL. */
int ompi_errhandler_invoke(void *unused, void *handle, int sort, int code, const char *call)
{
    (void)unused, (void)sort;
    engine_enter();
    code = error_dispatch(handle == MPI_FILE_NULL ? KIND_FILE : KIND_COMM, NULL, code, call);
    engine_leave();
    return code;
}
