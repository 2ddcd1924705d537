/* Open files, and how their failures are named and agreed on. */
#ifndef KITH_FILE_H
#define KITH_FILE_H

#include "comm/comm.h"
#include "io/view.h"
#include "runtime/info.h"

struct file_hints {
    bool collective_buffering;
    int64_t buffer_size;
    int64_t aggregators;
    char *asserted_memory_kinds; /* may be NULL */
};

struct file {
    struct error_scope scope;
    struct comm *comm; /* the file's own duplicate */
    char *name;
    int amode;
    int descriptor;
    int start_folder; /* where a relative name starts, for MPI_MODE_DELETE_ON_CLOSE; or -1 */
    int pointer_file; /* holds the shared pointer; or -1 */
    bool regular;     /* not a device */
    bool on_nfs;
    bool copies; /* the ranks may be reading different files */
    bool atomic;
    struct view view;
    MPI_Offset position; /* the individual pointer, in etypes */
    struct file_hints hints;

    unsigned split_manner; /* of the split collective that has begun, or 0 */
    size_t split_bytes;
};

/* The handler of MPI_FILE_NULL, which new files inherit. */
extern struct error_scope file_default_scope;

/* Raises the class that goes with errno: "cannot ACTION "NAME": reason". Never MPI_SUCCESS. */
int file_raise_errno(const char *action, const char *name);

/* Collective, and a barrier. Returns `error`, or else the class of another rank's. */
int file_agree(const struct file *file, int error);

/* The same, and raises MPI_ERR_NOT_SAME unless all ranks give one `value` for the argument. */
int file_agree_on(const struct file *file, int error, int64_t value, const char *argument);

int file_check_writable(const struct file *file);
int file_check_not_sequential(const struct file *file);
int file_check_no_split(const struct file *file);

/* These enclose the system calls that move bytes between two positions. They take a lock where one
 * is needed, and else leave the engine. */
int file_begin_access(const struct file *file, bool writing, MPI_Offset first, MPI_Offset end);
int file_end_access(const struct file *file, bool writing, int error); /* passes `error` on */

/* Asks a network file system's server. */
int file_size(const struct file *file, MPI_Offset *size);

/* Sets the defaults. */
void file_hints_start(struct file *file);

/* Values that make no sense are ignored, as the standard asks. */
int file_hints_take(struct file *file, const struct info *info);

#endif
