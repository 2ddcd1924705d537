#include "io/common_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coll/coll.h"
#include "locality/stdio_guard.h"
#include "runtime/job.h"

/* The folder is the first `length` characters; -1 means that this rank has none. */
static int open_in(struct comm *comm, const char *folder, int length, int *result)
{
    static uint64_t files_opened;
    uint64_t token[2] = {job.id + (uint64_t)job.rank, files_opened++};
    *result = -1;
    int error = coll_bcast(comm, token, sizeof token, 0);
    if (error)
        return error;
    char path[PATH_MAX];
    bool named = length >= 0 && snprintf(path, sizeof path, "%.*s/.kith-%016" PRIx64 "-%" PRIx64,
                                         length, folder, token[0], token[1]) < (int)sizeof path;
    bool first = comm->rank == 0;
    int descriptor = -1;
    if (named && first)
        descriptor =
            ABOVE_STDIO(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    error = coll_barrier(comm);
    if (named && !first)
        descriptor = ABOVE_STDIO(open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    int64_t lowest = descriptor;
    if (!error)
        error = coll_allreduce_int64(comm, &lowest, 1, MPI_MIN);
    if (first && descriptor >= 0)
        unlink(path);
    if (!error && lowest >= 0)
        *result = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    return error;
}

int common_file_open(const struct file *file, const char *folder, int *descriptor)
{
    return open_in(file->comm, folder, folder && folder[0] ? (int)strlen(folder) : -1, descriptor);
}

int common_file_open_beside(const struct file *file, int *descriptor)
{
    const char *slash = strrchr(file->name, '/');
    int length = slash ? (int)(slash - file->name) : 1;
    return open_in(file->comm, slash ? file->name : ".", file->regular ? length : -1, descriptor);
}
