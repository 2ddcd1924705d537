#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "error_classes.h"
#include "pmi/channel.h"
#include "pmi/pmi.h"
#include "runtime/engine.h"
#include "runtime/job.h"
#include "runtime/text.h"

enum { TEXT_BYTES = 400 };

/* A copy of what is needed to call a handler, since its object may be gone by then. */
struct verdict {
    enum kind kind;
    intptr_t handle;
    errhandler_function *function;
    errhandler_proxy *proxy;
    bool returns;
};

static _Thread_local struct {
    char description[TEXT_BYTES];
    char message[2 * TEXT_BYTES];
    int code; /* of `message` */
    bool blamed;
    struct verdict verdict;
} failure;

static struct error_scope *defaults[KINDS][2];

struct errhandler errors_are_fatal, errors_abort, errors_return;
struct errhandler *initial_errhandler = &errors_are_fatal;
static bool initial_is_unknown;

static const struct {
    struct errhandler *errhandler;
    const char *name;
} named[] = {{&errors_are_fatal, "mpi_errors_are_fatal"},
             {&errors_abort, "mpi_errors_abort"},
             {&errors_return, "mpi_errors_return"}};
enum { NAMED = sizeof named / sizeof *named };

struct errhandler *errhandler_named(const char *name)
{
    for (int i = 0; i < NAMED; i++)
        if (text_is(name, named[i].name))
            return named[i].errhandler;
    return NULL;
}

const char *errhandler_name(const struct errhandler *errhandler)
{
    for (int i = 0; i < NAMED; i++)
        if (named[i].errhandler == errhandler)
            return named[i].name;
    return NULL;
}

int initial_errhandler_check(void)
{
    if (initial_is_unknown)
        return error_raise(MPI_ERR_OTHER, JOB_ERRHANDLER " is not " ERRHANDLER_NAMES);
    return MPI_SUCCESS;
}

/* Under dlopen or an audit module, the loader allocates thread-local data at its first use. That
 * could be the report that there is no memory. */
__attribute__((constructor)) static void make_room_for_errors(void)
{
    *(volatile int *)&failure.code = MPI_SUCCESS;
}

__attribute__((constructor(102))) static void predefine_errhandlers(void)
{
    object_predefine(KIND_ERRHANDLER, &errors_are_fatal.object, (intptr_t)MPI_ERRORS_ARE_FATAL);
    object_predefine(KIND_ERRHANDLER, &errors_abort.object, (intptr_t)MPI_ERRORS_ABORT);
    object_predefine(KIND_ERRHANDLER, &errors_return.object, (intptr_t)MPI_ERRORS_RETURN);
    const char *name = getenv(JOB_ERRHANDLER);
    if (errhandler_named(name))
        initial_errhandler = errhandler_named(name);
    else
        initial_is_unknown = name && !text_is(name, "");
}

/* References to the predefined handlers are not counted: programs free them unevenly. */
void errhandler_hold(struct errhandler *errhandler)
{
    if (!errhandler->function)
        return;
    threadsafe_enter();
    object_hold(&errhandler->object);
    threadsafe_leave();
}

void errhandler_release(struct errhandler *errhandler)
{
    if (!errhandler->function)
        return;
    threadsafe_enter();
    if (object_drop(&errhandler->object))
        object_free(KIND_ERRHANDLER, &errhandler->object);
    threadsafe_leave();
}

void error_describe(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.description, sizeof failure.description, format, arguments);
    va_end(arguments);
}

/* With no scope, that of the initial handler. */
static struct verdict verdict_of(enum kind kind, const struct error_scope *scope)
{
    const struct errhandler *handler = scope ? scope->errhandler : initial_errhandler;
    return (struct verdict){kind, scope ? scope->object.handle : 0, handler->function,
                            handler->proxy,
                            handler != &errors_are_fatal && handler != &errors_abort};
}

void error_blame(enum kind kind, const struct error_scope *scope)
{
    failure.blamed = true;
    failure.verdict = verdict_of(kind, scope);
}

void error_set_defaults(enum kind kind, struct error_scope *first, struct error_scope *second)
{
    threadsafe_enter();
    defaults[kind][0] = first;
    defaults[kind][1] = second;
    threadsafe_leave();
}

static struct verdict default_verdict(enum kind kind)
{
    if (!defaults[kind][0])
        kind = KIND_COMM;
    struct error_scope *first = defaults[kind][0], *second = defaults[kind][1];
    bool fatal = first && first->errhandler == &errors_are_fatal;
    return verdict_of(kind, fatal && second ? second : first);
}

/* Completes this thread's failure, and says where it goes. */
static struct verdict judge(enum kind kind, const struct error_scope *scope, int code,
                            const char *call)
{
    char rank[32] = "";
    threadsafe_enter();
    struct verdict verdict = failure.blamed ? failure.verdict
                             : scope        ? verdict_of(kind, scope)
                                            : default_verdict(kind);
    if (job.size)
        snprintf(rank, sizeof rank, " on rank %d", job.rank);
    threadsafe_leave();
    snprintf(failure.message, sizeof failure.message, "%s%s: %s", call, rank,
             failure.description[0] ? failure.description : "failed");
    failure.description[0] = '\0';
    failure.blamed = false;
    failure.code = code;
    return verdict;
}

static int call_handler(const struct verdict *verdict, int code)
{
    /* MPI_File is a pointer even where the other handles are ints. */
    MPI_File file = (MPI_File)verdict->handle;
    MPI_Comm other = (MPI_Comm)verdict->handle;
    if (verdict->proxy)
        verdict->proxy(verdict->function, verdict->kind, verdict->handle, &code);
    else
        verdict->function(verdict->kind == KIND_FILE ? (void *)&file : (void *)&other, &code);
    return code;
}

static int act_as_predefined(const struct verdict *verdict, int code)
{
    if (verdict->returns)
        return code;
    const char *class = error_class_name(code);
    if (class)
        fprintf(stderr, "kith: %s (%s)\n", failure.message, class);
    else
        fprintf(stderr, "kith: %s (error code %d)\n", failure.message, code);
    fflush(NULL);
    pmi_abort(code);
}

int error_dispatch(enum kind kind, const struct error_scope *scope, int code, const char *call)
{
    struct verdict verdict = judge(kind, scope, code, call);
    if (!verdict.function)
        return act_as_predefined(&verdict, code);
    engine_leave();
    code = call_handler(&verdict, code);
    engine_enter();
    return code;
}

int error_dispatch_outside(int code, const char *call)
{
    struct verdict verdict = judge(KIND_COMM, NULL, code, call);
    return verdict.function ? call_handler(&verdict, code) : act_as_predefined(&verdict, code);
}

const char *error_class_name(int code)
{
#define NAME_IF_EQUAL(class) \
    if (code == (class))     \
        return #class;
    ERROR_CLASSES(NAME_IF_EQUAL)
    return NULL;
}

const char *error_latest(int code)
{
    return code != MPI_SUCCESS && code == failure.code ? failure.message : NULL;
}

void error_fatal(const char *format, ...)
{
    char text[2 * TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "kith: rank %d: %s\n", job.rank, text);
    fflush(NULL);
    pmi_abort(EXIT_FAILURE);
}

void *allocate_or_abort(size_t bytes)
{
    void *memory = malloc(size_max(bytes, 1));
    if (!memory)
        error_fatal("cannot allocate %zu bytes (MPI_ERR_NO_MEM)", bytes);
    return memory;
}
