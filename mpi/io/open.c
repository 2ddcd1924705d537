/* Opening, closing and deleting files. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "calls/io.h"
#include "coll/coll.h"
#include "comm/context.h"
#include "io/common_file.h"
#include "io/shared_pointer.h"
#include "locality/stdio_guard.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"

/* Programs written for other libraries may name the file system, which makes no difference here. */
static const char *without_prefix(const char *filename)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(filename, prefixes[i], strlen(prefixes[i])) == 0)
            return filename + strlen(prefixes[i]);
    return filename;
}

/* Tells the mode in bits that are the same in every ABI. */
static int check_amode(int amode, int64_t *portable)
{
    const int modes[] = {MPI_MODE_RDONLY,     MPI_MODE_WRONLY,      MPI_MODE_RDWR,
                         MPI_MODE_CREATE,     MPI_MODE_EXCL,        MPI_MODE_APPEND,
                         MPI_MODE_SEQUENTIAL, MPI_MODE_UNIQUE_OPEN, MPI_MODE_DELETE_ON_CLOSE};
    int unknown = amode;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        *portable = *portable << 1 | ((amode & modes[i]) != 0);
        unknown &= ~modes[i];
    }
    const char *fault = NULL;
    if (unknown)
        fault = "has bits that are no file mode";
    else if (__builtin_popcount(amode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR)) != 1)
        fault = "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR";
    else if (amode & MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        fault = "joins MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        fault = "joins MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL";
    return fault ? error_raise(MPI_ERR_AMODE, "amode %s", fault) : MPI_SUCCESS;
}

/* Ignoring a bad value could leave a file open to more users than was meant. */
static int find_permissions(const struct info *info, mode_t *permissions)
{
    enum { OCTAL = 8 };
    const char *text = info_get(info, "file_perm");
    if (!text)
        return MPI_SUCCESS;
    char *end;
    unsigned long mode = strtoul(text, &end, OCTAL);
    if (end == text || end[strspn(end, " \t\r\n")] || mode > ALLPERMS)
        return error_raise(MPI_ERR_INFO_VALUE,
                           "the hint file_perm is \"%.40s\", not an octal mode such as 0600", text);
    *permissions = (mode_t)mode;
    return MPI_SUCCESS;
}

static int open_flags(int amode, bool creator)
{
    int flags = amode & MPI_MODE_RDONLY ? O_RDONLY : amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
    if (creator && amode & MPI_MODE_CREATE)
        flags |= O_CREAT | (amode & MPI_MODE_EXCL ? O_EXCL : 0);
    return flags | O_CLOEXEC;
}

static int open_here(struct file *file, mode_t permissions, struct statx *status)
{
    bool first = file->comm->rank == 0;
    struct statfs system;
    file->descriptor = ABOVE_STDIO(open(file->name, open_flags(file->amode, first), permissions));
    if (file->descriptor < 0 ||
        statx(file->descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) != 0)
        return file_raise_errno("open", file->name);
    if (S_ISDIR(status->stx_mode))
        return error_raise(MPI_ERR_BAD_FILE, "filename is \"%.200s\", a folder", file->name);
    file->regular = S_ISREG(status->stx_mode);
    file->on_nfs = file->regular && fstatfs(file->descriptor, &system) == 0 &&
                   system.f_type == NFS_SUPER_MAGIC;
    file->position = file->amode & MPI_MODE_APPEND ? (MPI_Offset)status->stx_size : 0;
    if (first && file->amode & MPI_MODE_DELETE_ON_CLOSE && file->name[0] != '/' &&
        (file->start_folder = ABOVE_STDIO(open(".", O_PATH | O_CLOEXEC))) < 0)
        return file_raise_errno("open", ".");
    return MPI_SUCCESS;
}

/* Collective. Hosts give one file different device numbers, and hosts made from one image give
 * different files the same inode number; the time of birth tells those apart. Some file systems,
 * such as FUSE's, number inodes anew on each host. There, one name in one folder is the proof. */
static int check_same_file(struct file *file, const struct statx *status)
{
    const struct statx_timestamp *birth = &status->stx_btime;
    int64_t born =
        status->stx_mask & STATX_BTIME ? birth->tv_sec ^ (int64_t)birth->tv_nsec << 32 : 0;
    int64_t inode = (int64_t)status->stx_ino;
    int64_t name = (int64_t)context_hash_text(basename(file->name));
    enum { ANY_REGULAR, BORN, INODE = BORN + 2, NAME = INODE + 2, FACTS = NAME + 2 };
    int64_t most[FACTS] = {file->regular, born, ~born, inode, ~inode, name, ~name};
    int error = coll_allreduce_int64(file->comm, most, FACTS, MPI_MAX), proof = -1;
    if (error || !most[ANY_REGULAR] ||
        (most[BORN] == ~most[BORN + 1] && most[INODE] == ~most[INODE + 1]))
        return error;
    if (most[NAME] == ~most[NAME + 1] && (error = common_file_open_beside(file, &proof)))
        return error;
    file->copies = proof < 0;
    if (proof >= 0)
        close(proof);
    if (file->copies && !(file->amode & MPI_MODE_RDONLY))
        return error_raise(MPI_ERR_NOT_SAME,
                           "\"%.200s\" is not the same file on all ranks; name one on a file "
                           "system that they share, or open each with MPI_COMM_SELF",
                           file->name);
    return MPI_SUCCESS;
}

/* Rank 0 goes first, since it alone creates the file. */
static int open_everywhere(struct file *file, const struct info *info)
{
    bool first = file->comm->rank == 0;
    int64_t mode = 0;
    mode_t permissions = DEFFILEMODE;
    struct statx status = {0};
    int error = check_amode(file->amode, &mode);
    if (!error && file->amode & MPI_MODE_CREATE)
        error = find_permissions(info, &permissions);
    if (!error)
        error = file_hints_take(file, info);
    if ((error = file_agree_on(file, error, mode, "amode")) ||
        (error = file_agree(file, first ? open_here(file, permissions, &status) : MPI_SUCCESS)) ||
        (error = file_agree(file, first ? MPI_SUCCESS : open_here(file, permissions, &status))) ||
        (error = check_same_file(file, &status)))
        return error;
    return shared_pointer_open(file, info);
}

static void destroy(struct file *file)
{
    const int descriptors[] = {file->descriptor, file->start_folder, file->pointer_file};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (file->comm)
        comm_release(file->comm);
    view_release(&file->view);
    errhandler_release(file->scope.errhandler);
    free(file->hints.asserted_memory_kinds);
    free(file->name);
    object_free(KIND_FILE, &file->scope.object);
}

static int prepare(struct file *file, struct comm *comm, const char *filename, int amode)
{
    file->descriptor = file->start_folder = file->pointer_file = -1;
    file->amode = amode;
    errhandler_set(KIND_FILE, &file->scope, file_default_scope.errhandler);
    file->view = view_of_bytes();
    int error = comm_duplicate(comm, &file->comm);
    if (error)
        return error;
    file_hints_start(file);
    file->name = strdup(without_prefix(filename));
    return file->name ? MPI_SUCCESS : error_no_memory(strlen(filename));
}

/* `comm` is a plain handle, so that its error handler does not hear of failures. */
int kith_file_open(MPI_Comm comm, const char *filename, int amode, struct info *info,
                   struct file **fh)
{
    struct comm *parent = object_find(KIND_COMM, (intptr_t)comm);
    int error;
    if ((error = check_handle(parent, KIND_COMM, (intptr_t)comm, "comm")) ||
        (error = comm_check_intra(parent, "comm")))
        return error;
    struct file *file = object_new(KIND_FILE, sizeof *file);
    if (!file)
        return error_no_memory(sizeof *file);
    if ((error = prepare(file, parent, filename, amode)) || (error = open_everywhere(file, info))) {
        destroy(file);
        return error;
    }
    *fh = file;
    return MPI_SUCCESS;
}

/* Another handle on the same file may have deleted it already. */
static int delete_closed(const struct file *file)
{
    if (file->comm->rank == 0 && unlinkat(file->start_folder, file->name, 0) != 0 &&
        errno != ENOENT)
        return file_raise_errno("delete", file->name);
    return MPI_SUCCESS;
}

int kith_file_close(struct file **fh)
{
    struct file *file = *fh;
    int error = file_check_no_split(file);
    if (error)
        return error;
    /* A network file system may report a failed write only now. */
    if (close(file->descriptor) != 0)
        error = file_raise_errno("close", file->name);
    file->descriptor = -1;
    error = file_agree(file, error);
    if (file->amode & MPI_MODE_DELETE_ON_CLOSE)
        error = file_agree(file, error ? error : delete_closed(file));
    if (error)
        error_blame(KIND_FILE, &file->scope);
    destroy(file);
    *fh = NULL;
    return error;
}

int kith_file_delete(const char *filename, struct info *info)
{
    (void)info;
    return unlink(without_prefix(filename)) ? file_raise_errno("delete", filename) : MPI_SUCCESS;
}
