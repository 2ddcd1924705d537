/* Opening, closing and deleting files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "calls/io.h"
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

static mode_t permissions(const struct info *info)
{
    enum { OCTAL = 8 };
    const char *text = info_get(info, "file_perm");
    char *end = NULL;
    unsigned long mode = text ? strtoul(text, &end, OCTAL) : 0;
    bool valid = text && end != text && !end[strspn(end, " \t\r\n")] && mode <= ALLPERMS;
    return valid ? (mode_t)mode : DEFFILEMODE;
}

static int open_flags(int amode, bool creator)
{
    int flags = amode & MPI_MODE_RDONLY ? O_RDONLY : amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
    if (creator && amode & MPI_MODE_CREATE)
        flags |= O_CREAT | (amode & MPI_MODE_EXCL ? O_EXCL : 0);
    return flags | O_CLOEXEC;
}

static int open_here(struct file *file, const struct info *info)
{
    bool first = file->comm->rank == 0;
    struct stat status;
    file->descriptor =
        ABOVE_STDIO(open(file->name, open_flags(file->amode, first), permissions(info)));
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return file_raise_errno("open", file->name);
    if (S_ISDIR(status.st_mode))
        return error_raise(MPI_ERR_BAD_FILE, "filename is \"%.200s\", a folder", file->name);
    file->regular = S_ISREG(status.st_mode);
    file->position = file->amode & MPI_MODE_APPEND ? status.st_size : 0;
    if (first && file->amode & MPI_MODE_DELETE_ON_CLOSE && file->name[0] != '/' &&
        (file->start_folder = ABOVE_STDIO(open(".", O_PATH | O_CLOEXEC))) < 0)
        return file_raise_errno("open", ".");
    return MPI_SUCCESS;
}

/* Rank 0 goes first, since it alone creates the file. */
static int open_everywhere(struct file *file, const struct info *info)
{
    bool first = file->comm->rank == 0;
    int64_t mode = 0;
    int error = check_amode(file->amode, &mode);
    if (!error)
        error = file_hints_take(file, info);
    if ((error = file_agree_on(file, error, mode, "amode")) ||
        (error = file_agree(file, first ? open_here(file, info) : MPI_SUCCESS)) ||
        (error = file_agree(file, first ? MPI_SUCCESS : open_here(file, info))))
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
