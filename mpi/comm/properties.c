/* What the user hangs on a communicator: a name, hints, an error handler and attributes. */
#include <limits.h>

#include "calls/comm.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"
#include "runtime/error_codes.h"
#include "runtime/job.h"
#include "runtime/session.h"
#include "runtime/text.h"

int kith_comm_set_name(struct comm *comm, const char *comm_name)
{
    size_t length = strnlen(comm_name, MPI_MAX_OBJECT_NAME - 1);
    while (length && comm_name[length - 1] == ' ')
        length--;
    return text_store(comm_name, length, &comm->name);
}

int kith_comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    const char *name = "MPI_COMM_NULL";
    if (comm != MPI_COMM_NULL) {
        const struct comm *named = object_find(KIND_COMM, (intptr_t)comm);
        int error = check_handle(named, KIND_COMM, (intptr_t)comm, "comm");
        if (error)
            return error;
        name = named->name ? named->name : "";
    }
    *resultlen = text_copy(name, MPI_MAX_OBJECT_NAME, comm_name);
    return MPI_SUCCESS;
}

/* They are kept and reported, but change nothing: matching is as quick without them. */
static const char *const assertions[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                         "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                         "mpi_assert_strict_persistent_collective_ordering"};
enum { ASSERTIONS = sizeof assertions / sizeof *assertions };

int comm_set_hints(struct comm *comm, const struct info *info)
{
    if (!info)
        return MPI_SUCCESS;
    int error = comm->hints ? MPI_SUCCESS : info_new(NULL, &comm->hints);
    bool value;
    for (int i = 0; i < ASSERTIONS && !error; i++)
        if (info_get_bool(info, assertions[i], &value))
            error = info_set_bool(comm->hints, assertions[i], value);
    const char *kinds = memory_kinds_asserted(info);
    return error || !kinds ? error : info_set(comm->hints, MEMORY_ASSERTION_KEY, kinds);
}

int kith_comm_set_info(struct comm *comm, struct info *info)
{
    return comm_set_hints(comm, info);
}

static int list_hints(const struct comm *comm, struct info *used)
{
    int error = info_set(used, MEMORY_KINDS_KEY, session_memory_kinds(comm->group->session));
    /* Open MPI's keys are too short for one of them. */
    for (int i = 0; i < ASSERTIONS && !error; i++)
        if (strlen(assertions[i]) < MPI_MAX_INFO_KEY)
            error = info_set_bool(used, assertions[i], false);
    return error ? error : info_update(used, comm->hints);
}

int kith_comm_get_info(struct comm *comm, struct info **info_used)
{
    struct info *used;
    int error = info_new(NULL, &used);
    return error ? error : info_deliver(list_hints(comm, used), used, info_used);
}

int kith_comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn,
                                struct errhandler **errhandler)
{
    return errhandler_create(KIND_COMM, (errhandler_function *)comm_errhandler_fn, errhandler);
}

int kith_comm_set_errhandler(struct comm *comm, struct errhandler *errhandler)
{
    return errhandler_set(KIND_COMM, &comm->scope, errhandler);
}

int kith_comm_get_errhandler(struct comm *comm, struct errhandler **errhandler)
{
    *errhandler = errhandler_get(&comm->scope);
    return MPI_SUCCESS;
}

int kith_comm_call_errhandler(struct comm *comm, int errorcode)
{
    return errhandler_call(KIND_COMM, &comm->scope, errorcode, "MPI_Comm_call_errhandler");
}

int kith_comm_create_keyval(MPI_Comm_copy_attr_function *comm_copy_attr_fn,
                            MPI_Comm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval,
                            void *extra_state)
{
    return keyval_create(KIND_COMM, (attribute_callback *)comm_copy_attr_fn,
                         (attribute_callback *)comm_delete_attr_fn, extra_state, comm_keyval);
}

int kith_comm_free_keyval(int *comm_keyval)
{
    return keyval_free(KIND_COMM, comm_keyval);
}

int kith_comm_set_attr(struct comm *comm, int comm_keyval, void *attribute_val)
{
    return attributes_set(&comm->attributes, KIND_COMM, comm->scope.object.handle, comm_keyval,
                          attribute_val);
}

int kith_comm_delete_attr(struct comm *comm, int comm_keyval)
{
    return attributes_delete(&comm->attributes, KIND_COMM, comm->scope.object.handle, comm_keyval);
}

/* A copy, since any thread may add a class while the user reads this. */
static const int *last_used_code(void)
{
    static int copy;
    int latest = error_last_class();
    if (copy != latest)
        copy = latest;
    return &copy;
}

/* Every communicator has these. NULL for any other key. */
static const int *predefined_attribute(int key)
{
    static int tag_ub = INT_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE, wtime_is_global = 0;
    return key == MPI_TAG_UB            ? &tag_ub
           : key == MPI_HOST            ? &host
           : key == MPI_IO              ? &io
           : key == MPI_WTIME_IS_GLOBAL ? &wtime_is_global
           : key == MPI_APPNUM          ? &job.appnum
           : key == MPI_UNIVERSE_SIZE   ? &job.universe_size
           : key == MPI_LASTUSEDCODE    ? last_used_code()
                                        : NULL;
}

int kith_comm_get_attr(struct comm *comm, int comm_keyval, void *attribute_val, int *flag)
{
    const int *value = predefined_attribute(comm_keyval);
    if (!value)
        return attributes_get(&comm->attributes, KIND_COMM, comm_keyval, attribute_val, flag);
    int error = check_pointer(attribute_val, "attribute_val");
    if (error)
        return error;
    memcpy(attribute_val, &value, sizeof value);
    *flag = true;
    return MPI_SUCCESS;
}
