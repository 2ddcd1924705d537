/* Setting and reading the two file pointers. */
#include "calls/io.h"
#include "io/shared_pointer.h"

static int resolve(const struct file *file, MPI_Offset current, MPI_Offset offset, int whence,
                   MPI_Offset *target)
{
    MPI_Offset base = whence == MPI_SEEK_CUR ? current : 0;
    int error = file_check_not_sequential(file);
    if (error)
        return error;
    if (whence == MPI_SEEK_END) {
        if ((error = file_size(file, &base)))
            return error;
        base = view_end(&file->view, base);
    } else if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR) {
        return error_raise(MPI_ERR_ARG,
                           "whence is %d, not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
    }
    if (__builtin_add_overflow(base, offset, &base) || base < 0)
        return error_raise(MPI_ERR_ARG, "offset is %lld, which leads out of the view",
                           (long long)offset);
    *target = base;
    return MPI_SUCCESS;
}

int kith_file_seek(struct file *fh, MPI_Offset offset, int whence)
{
    return resolve(fh, fh->position, offset, whence, &fh->position);
}

int kith_file_get_position(struct file *fh, MPI_Offset *offset)
{
    int error = file_check_not_sequential(fh);
    if (!error)
        *offset = fh->position;
    return error;
}

int kith_file_seek_shared(struct file *fh, MPI_Offset offset, int whence)
{
    MPI_Offset current, target = 0;
    int error = file_agree_on(fh, MPI_SUCCESS, offset, "offset");
    if (error)
        return error;
    if (!(error = shared_pointer_advance(fh, 0, &current)))
        error = resolve(fh, current, offset, whence, &target);
    error = file_agree_on(fh, error, target, "the place that offset and whence name");
    return error ? error : shared_pointer_reset(fh, target);
}

int kith_file_get_position_shared(struct file *fh, MPI_Offset *offset)
{
    return shared_pointer_advance(fh, 0, offset);
}
