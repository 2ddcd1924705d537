#include "io/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"
#include "runtime/engine.h"

int posix_write(int descriptor, const char *name, const void *buffer, size_t bytes,
                MPI_Offset position)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t step =
            pwrite(descriptor, (const char *)buffer + done, bytes - done, position + (off_t)done);
        if (step == 0)
            errno = ENOSPC;
        if (step > 0)
            done += (size_t)step;
        else if (errno != EINTR)
            return file_raise_errno("write to", name);
    }
    return MPI_SUCCESS;
}

int posix_read(int descriptor, const char *name, void *buffer, size_t bytes, MPI_Offset position,
               size_t *got)
{
    size_t done = 0;
    while (done < bytes) {
        ssize_t step =
            pread(descriptor, (char *)buffer + done, bytes - done, position + (off_t)done);
        if (step == 0)
            break;
        if (step > 0)
            done += (size_t)step;
        else if (errno != EINTR)
            return file_raise_errno("read", name);
    }
    *got = done;
    return MPI_SUCCESS;
}

int posix_lock(int descriptor, const char *name, short type, MPI_Offset first, MPI_Offset end)
{
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = end - first};
    while (fcntl(descriptor, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR)
            return file_raise_errno("take a lock for", name);
    return MPI_SUCCESS;
}

void posix_unlock(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
}

/* Without a lock, Linux's NFS client widens a write to whole pages, and so overwrites what other
 * hosts have put beside it. Taking a lock also drops what it has cached.
 */
static bool takes_locks(const struct file *file)
{
    return file->atomic || (file->on_nfs && !(file->amode & MPI_MODE_RDONLY));
}

/* The lock keeps other ranks out, and staying in the engine this rank's other threads. */
int file_begin_access(const struct file *file, bool writing, MPI_Offset first, MPI_Offset end)
{
    if (takes_locks(file))
        return posix_lock(file->descriptor, file->name, writing ? F_WRLCK : F_RDLCK, first, end);
    engine_leave();
    return MPI_SUCCESS;
}

int file_end_access(const struct file *file, bool writing, int error)
{
    if (!takes_locks(file)) {
        engine_enter();
        return error;
    }
    /* Unlocking would flush too, but not tell of a failure. */
    if (file->on_nfs && writing && fdatasync(file->descriptor) != 0 && !error)
        error = file_raise_errno("write to", file->name);
    posix_unlock(file->descriptor);
    return error;
}
