#include "io/shared_pointer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coll/coll.h"
#include "io/posix.h"
#include "locality/stdio_guard.h"
#include "runtime/job.h"

#define FOLDER_KEY "kith_pointer_folder"

/* Collective. The folder is the first `length` characters; -1 means that this rank has none. */
static int try_folder(struct file *file, const char *folder, int length, const uint64_t token[2])
{
    char path[PATH_MAX];
    bool named = length >= 0 && snprintf(path, sizeof path, "%.*s/.kith-%016" PRIx64 "-%" PRIx64,
                                         length, folder, token[0], token[1]) < (int)sizeof path;
    bool first = file->comm->rank == 0;
    int descriptor = -1;
    if (named && first)
        descriptor =
            ABOVE_STDIO(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    int error = coll_barrier(file->comm);
    if (named && !first)
        descriptor = ABOVE_STDIO(open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    int64_t lowest = descriptor;
    if (!error)
        error = coll_allreduce_int64(file->comm, &lowest, 1, MPI_MIN);
    if (first && descriptor >= 0)
        unlink(path);
    if (!error && lowest >= 0)
        file->pointer_file = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    return error;
}

static int open_in_common(struct file *file, const struct info *info)
{
    static uint64_t files_opened;
    struct {
        uint64_t token[2];
        uint64_t hinted; /* as wide, so that no undefined padding is sent */
    } plan = {{job.id + (uint64_t)job.rank, files_opened++}, info_get(info, FOLDER_KEY) != NULL};
    int error = coll_bcast(file->comm, &plan, sizeof plan, 0);

    const char *hinted = info_get(info, FOLDER_KEY), *slash = strrchr(file->name, '/');
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && temporary[0] ? temporary : P_tmpdir;
    if (!error && plan.hinted)
        error =
            try_folder(file, hinted, hinted && hinted[0] ? (int)strlen(hinted) : -1, plan.token);
    if (!error && file->pointer_file < 0) {
        int length = slash ? (int)(slash - file->name) : 1;
        error = try_folder(file, slash ? file->name : ".", file->regular ? length : -1, plan.token);
    }
    if (!error && file->pointer_file < 0)
        error = try_folder(file, temporary, (int)strlen(temporary), plan.token);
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
