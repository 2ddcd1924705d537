/* An open file's size, mode, group and hints. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "calls/io.h"
#include "io/file.h"
#include "io/posix.h"
#include "runtime/engine.h"
#include "runtime/session.h"
#include "runtime/text.h"

enum {
    DEFAULT_BUFFER = 1 << 20,
    LARGEST_BUFFER = 1 << 30,
    FEW_AGGREGATORS = 8,
    RANKS_PER_AGGREGATOR = 16, /* once there are more than those few */
};

int file_size(const struct file *file, MPI_Offset *size)
{
    struct statx status;
    if (statx(file->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status) != 0)
        return file_raise_errno("measure", file->name);
    *size = (MPI_Offset)status.stx_size;
    return MPI_SUCCESS;
}

int kith_file_get_size(struct file *fh, MPI_Offset *size)
{
    return file_size(fh, size);
}

static int agree_on_size(const struct file *file, MPI_Offset size)
{
    int error = file_check_writable(file);
    if (!error && !(error = file_check_not_sequential(file)) && size < 0)
        error = error_raise(MPI_ERR_ARG, "size is %lld, which is negative", (long long)size);
    return file_agree_on(file, error, size, "size");
}

int kith_file_set_size(struct file *fh, MPI_Offset size)
{
    int error = agree_on_size(fh, size);
    if (error)
        return error;
    if (fh->comm->rank == 0 && ftruncate(fh->descriptor, size) != 0)
        error = file_raise_errno("resize", fh->name);
    return file_agree(fh, error);
}

int kith_file_preallocate(struct file *fh, MPI_Offset size)
{
    int error = agree_on_size(fh, size);
    if (error)
        return error;
    if (fh->comm->rank == 0 && size > 0 && (errno = posix_fallocate(fh->descriptor, 0, size)))
        error = file_raise_errno("allocate space for", fh->name);
    return file_agree(fh, error);
}

/* Makes a network file system drop the pages that other hosts have changed. While a file is open
 * for writing anywhere on this host, NFS does that only for a lock. */
static int drop_outdated(const struct file *file)
{
    MPI_Offset size;
    if (!file->on_nfs || !(file->amode & MPI_MODE_RDONLY))
        return file_size(file, &size);
    int error = posix_lock(file->descriptor, file->name, F_RDLCK, 0, 1);
    if (!error)
        posix_unlock(file->descriptor);
    return error;
}

int kith_file_sync(struct file *fh)
{
    int error = file_check_no_split(fh);
    engine_leave();
    if (!error && fh->regular && fsync(fh->descriptor) != 0)
        error = file_raise_errno("flush", fh->name);
    engine_enter();
    error = file_agree(fh, error);
    return error ? error : drop_outdated(fh);
}

int kith_file_get_group(struct file *fh, struct group **group)
{
    *group = group_for_user(fh->comm->group);
    return MPI_SUCCESS;
}

int kith_file_get_amode(struct file *fh, int *amode)
{
    *amode = fh->amode;
    return MPI_SUCCESS;
}

int kith_file_set_atomicity(struct file *fh, int flag)
{
    int error = file_agree_on(fh, MPI_SUCCESS, flag != 0, "flag");
    if (!error)
        fh->atomic = flag;
    return error;
}

int kith_file_get_atomicity(struct file *fh, int *flag)
{
    *flag = fh->atomic;
    return MPI_SUCCESS;
}

void file_hints_start(struct file *file)
{
    size_t ranks = (size_t)file->comm->size;
    size_t aggregators = size_min(ranks, size_max(FEW_AGGREGATORS, ranks / RANKS_PER_AGGREGATOR));
    file->hints = (struct file_hints){true, DEFAULT_BUFFER, (int64_t)aggregators, NULL};
}

static void take_number(const struct info *info, const char *key, int64_t most, int64_t *hint)
{
    int64_t value;
    if (info_get_number(info, key, &value) && value > 0)
        *hint = value < most ? value : most;
}

int file_hints_take(struct file *file, const struct info *info)
{
    struct file_hints *hints = &file->hints;
    info_get_bool(info, "collective_buffering", &hints->collective_buffering);
    take_number(info, "cb_buffer_size", LARGEST_BUFFER, &hints->buffer_size);
    take_number(info, "cb_nodes", file->comm->size, &hints->aggregators);
    const char *kinds = memory_kinds_asserted(info);
    return kinds ? text_store(kinds, MPI_MAX_INFO_VAL, &hints->asserted_memory_kinds) : MPI_SUCCESS;
}

int kith_file_set_info(struct file *fh, struct info *info)
{
    return file_hints_take(fh, info);
}

static int report_hints(const struct file *file, struct info *info)
{
    const struct file_hints *hints = &file->hints;
    const char *kinds = session_memory_kinds(file->comm->group->session);
    int error;
    if ((error = info_set_bool(info, "collective_buffering", hints->collective_buffering)) ||
        (error = info_set_number(info, "cb_buffer_size", hints->buffer_size)) ||
        (error = info_set_number(info, "cb_nodes", hints->aggregators)) ||
        (error = info_set(info, MEMORY_KINDS_KEY, kinds)) ||
        (strlen(file->name) < MPI_MAX_INFO_VAL && (error = info_set(info, "filename", file->name))))
        return error;
    kinds = hints->asserted_memory_kinds;
    return kinds ? info_set(info, MEMORY_ASSERTION_KEY, kinds) : MPI_SUCCESS;
}

int kith_file_get_info(struct file *fh, struct info **info_used)
{
    struct info *info;
    int error = info_new(NULL, &info);
    return error ? error : info_deliver(report_hints(fh, info), info, info_used);
}
