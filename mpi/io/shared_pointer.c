#include "io/shared_pointer.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "coll/coll.h"
#include "io/common_file.h"
#include "io/posix.h"
#include "locality/stdio_guard.h"

#define FOLDER_KEY "kith_pointer_folder"

static int open_in_common(struct file *file, const struct info *info)
{
    const char *hinted = info_get(info, FOLDER_KEY), *temporary = getenv("TMPDIR");
    bool first_is_hinted = hinted != NULL;
    int error = coll_bcast(file->comm, &first_is_hinted, sizeof first_is_hinted, 0);
    if (!error && first_is_hinted)
        error = common_file_open(file, hinted, &file->pointer_file);
    if (!error && file->pointer_file < 0)
        error = common_file_open_beside(file, &file->pointer_file);
    if (!error && file->pointer_file < 0)
        error = common_file_open(file, temporary && temporary[0] ? temporary : P_tmpdir,
                                 &file->pointer_file);
    return error;
}

int shared_pointer_open(struct file *file, const struct info *info)
{
    int error = MPI_SUCCESS;
    if (file->comm->size > 1)
        error = open_in_common(file, info);
    else if ((file->pointer_file = ABOVE_STDIO(memfd_create("kith-file-pointer", MFD_CLOEXEC))) < 0)
        error = file_raise_errno("make the shared pointer of", file->name);
    return error ? error : shared_pointer_reset(file, file->position);
}

/* An empty file stands for 0, so that a pointer which never moves needs no space. */
static int update(const struct file *file, bool relative, MPI_Offset value, MPI_Offset *before)
{
    int descriptor = file->pointer_file;
    MPI_Offset old = 0;
    size_t got;
    int error = posix_lock(descriptor, file->name, F_WRLCK, 0, sizeof old);
    if (error)
        return error;
    error = posix_read(descriptor, file->name, &old, sizeof old, 0, &got);
    if (!error && relative && __builtin_add_overflow(old, value, &value))
        error = error_raise(MPI_ERR_ARG, "the shared pointer would pass the largest offset");
    if (!error && value != old)
        error = posix_write(descriptor, file->name, &value, sizeof value, 0);
    posix_unlock(descriptor);
    *before = old;
    return error;
}

/* The same on all ranks. */
static int check_available(const struct file *file)
{
    if (file->pointer_file < 0)
        return error_raise(MPI_ERR_UNSUPPORTED_OPERATION,
                           "the shared pointer needs a writable folder that all ranks see; name "
                           "one to MPI_File_open in the hint " FOLDER_KEY);
    return MPI_SUCCESS;
}

int shared_pointer_advance(const struct file *file, MPI_Offset by, MPI_Offset *before)
{
    int error = check_available(file);
    return error ? error : update(file, true, by, before);
}

/* A file system that has no locks must still be able to open files and set views. */
int shared_pointer_reset(const struct file *file, MPI_Offset value)
{
    MPI_Offset before;
    int error = MPI_SUCCESS;
    if (file->comm->rank == 0 && file->pointer_file >= 0) {
        error = update(file, false, value, &before);
        if (error && value == 0 && lseek(file->pointer_file, 0, SEEK_END) == 0)
            error = MPI_SUCCESS;
    }
    return file_agree(file, error);
}

/* The last rank learns the sum, so it moves the pointer. */
int shared_pointer_advance_in_order(const struct file *file, MPI_Offset by, MPI_Offset *before)
{
    int error = check_available(file);
    if (error)
        return error;
    struct comm *comm = file->comm;
    if (by > INT64_MAX / comm->size)
        error = error_raise(MPI_ERR_COUNT, "the sum of the ranks' counts may overflow");
    int64_t earlier;
    MPI_Offset start = 0;
    int last = comm->size - 1;
    if ((error = file_agree(file, error)) ||
        (error = coll_exscan_int64(comm, by, MPI_SUM, &earlier)))
        return error;
    if (comm->rank == last)
        error = shared_pointer_advance(file, earlier + by, &start);
    if (!(error = file_agree(file, error)) &&
        !(error = coll_bcast(comm, &start, sizeof start, last)))
        *before = start + earlier;
    return error;
}
