/* The classes of failures on files, agreeing on them, and the handlers that they go to. */
#include <errno.h>

#include "calls/io.h"
#include "coll/coll.h"
#include "io/file.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"

enum { RANK_BITS = 32 };

/* A class travels between ranks as its place here. The first row stands for all others. */
static const struct {
    int class, number;
} classes[] = {
    {MPI_ERR_IO, EIO},
    {MPI_ERR_NO_SUCH_FILE, ENOENT},
    {MPI_ERR_FILE_EXISTS, EEXIST},
    {MPI_ERR_ACCESS, EACCES},
    {MPI_ERR_ACCESS, EPERM},
    {MPI_ERR_READ_ONLY, EROFS},
    {MPI_ERR_NO_SPACE, ENOSPC},
    {MPI_ERR_QUOTA, EDQUOT},
    {MPI_ERR_FILE_IN_USE, EBUSY},
    {MPI_ERR_FILE_IN_USE, ETXTBSY},
    {MPI_ERR_BAD_FILE, ENAMETOOLONG},
    {MPI_ERR_BAD_FILE, ENOTDIR},
    {MPI_ERR_BAD_FILE, EISDIR},
    {MPI_ERR_BAD_FILE, ELOOP},
    {MPI_ERR_NO_MEM, ENOMEM},
    {MPI_ERR_AMODE, 0},
    {MPI_ERR_ARG, 0},
    {MPI_ERR_INFO_VALUE, 0},
    {MPI_ERR_TYPE, 0},
    {MPI_ERR_COUNT, 0},
    {MPI_ERR_CONVERSION, 0},
    {MPI_ERR_UNSUPPORTED_DATAREP, 0},
    {MPI_ERR_UNSUPPORTED_OPERATION, 0},
};

enum { CLASSES = sizeof classes / sizeof *classes };

struct error_scope file_default_scope = {.errhandler = &errors_return};

__attribute__((constructor(103))) static void set_default_scope(void)
{
    file_default_scope.object.handle = (intptr_t)MPI_FILE_NULL;
    error_set_defaults(KIND_FILE, &file_default_scope, NULL);
}

int file_raise_errno(const char *action, const char *name)
{
    size_t row = CLASSES - 1;
    while (row > 0 && classes[row].number != errno)
        row--;
    return error_raise(classes[row].class, "cannot %s \"%.200s\": %s", action, name,
                       strerror(errno));
}

static int64_t encode_failure(int error, int rank)
{
    int64_t row = CLASSES - 1;
    while (row > 0 && classes[row].class != error)
        row--;
    return (row + 1) << RANK_BITS | rank;
}

int file_agree_on(const struct file *file, int error, int64_t value, const char *argument)
{
    int64_t most[] = {error ? encode_failure(error, file->comm->rank) : 0, value, ~value};
    int failure = coll_allreduce_int64(file->comm, most, sizeof most / sizeof *most, MPI_MAX);
    if (error || failure)
        return error ? error : failure;
    if (most[0])
        return error_raise(classes[(most[0] >> RANK_BITS) - 1].class,
                           "the call failed on rank %d of those that share \"%.200s\"",
                           (int)(most[0] & INT_MAX), file->name);
    if (most[1] != ~most[2])
        return error_raise(MPI_ERR_NOT_SAME, "%s is not the same on all ranks", argument);
    return MPI_SUCCESS;
}

int file_agree(const struct file *file, int error)
{
    return file_agree_on(file, error, 0, "nothing");
}

int file_check_writable(const struct file *file)
{
    if (file->amode & MPI_MODE_RDONLY)
        return error_raise(MPI_ERR_READ_ONLY, "fh was opened with MPI_MODE_RDONLY");
    return MPI_SUCCESS;
}

int file_check_not_sequential(const struct file *file)
{
    if (file->amode & MPI_MODE_SEQUENTIAL)
        return error_raise(MPI_ERR_UNSUPPORTED_OPERATION, "fh was opened with MPI_MODE_SEQUENTIAL");
    return MPI_SUCCESS;
}

int file_check_no_split(const struct file *file)
{
    if (file->split_manner)
        return error_raise(MPI_ERR_IO, "fh has a split collective access that has not ended");
    return MPI_SUCCESS;
}

static int find_scope(MPI_File handle, const char *name, struct error_scope **scope)
{
    *scope =
        handle == MPI_FILE_NULL ? &file_default_scope : object_find(KIND_FILE, (intptr_t)handle);
    return check_handle(*scope, KIND_FILE, (intptr_t)handle, name);
}

int kith_file_create_errhandler(MPI_File_errhandler_function *file_errhandler_fn,
                                struct errhandler **errhandler)
{
    return errhandler_create(KIND_FILE, (errhandler_function *)file_errhandler_fn, errhandler);
}

int kith_file_set_errhandler(MPI_File file, MPI_Errhandler errhandler)
{
    struct error_scope *scope;
    int error = find_scope(file, "file", &scope);
    if (error)
        return error;
    struct errhandler *found = object_find(KIND_ERRHANDLER, (intptr_t)errhandler);
    if ((error = check_handle(found, KIND_ERRHANDLER, (intptr_t)errhandler, "errhandler")) ||
        (error = errhandler_set(KIND_FILE, scope, found)))
        error_blame(KIND_FILE, scope);
    return error;
}

int kith_file_get_errhandler(MPI_File file, struct errhandler **errhandler)
{
    struct error_scope *scope;
    int error = find_scope(file, "file", &scope);
    if (!error)
        *errhandler = errhandler_get(scope);
    return error;
}

int kith_file_call_errhandler(MPI_File fh, int errorcode)
{
    struct error_scope *scope;
    int error = find_scope(fh, "fh", &scope);
    return error ? error : errhandler_call(KIND_FILE, scope, errorcode, "MPI_File_call_errhandler");
}
