/* Info objects, for the parts that read hints or report them. They work whether or not MPI is
 * running. Wherever an info is only read, NULL stands for an empty one.
 *
 * Any thread may change an info that the user has a handle of, so such a one is touched only under
 * the threadsafe lock. Calls that take hints work on a copy. A step on one key takes logarithmic
 * time. */
#ifndef KITH_INFO_H
#define KITH_INFO_H

#include "runtime/object.h"

struct info {
    struct object object;
    int count;  /* of its keys */
    int length; /* of `places` */
    int room;
    struct info_place *places; /* in the order in which their keys were first set */
    void *by_key;              /* a tsearch tree */
};

/* A new object with the entries of `from`; info_new(NULL, &info) makes an empty one. */
int info_new(const struct info *from, struct info **info);

/* Takes NULL too. */
void info_free(struct info *info);

/* The value, which lasts until the info changes, or NULL. */
const char *info_get(const struct info *info, const char *key);

/* These return false, and leave `value` alone, if the key is absent or its value is of another
 * sort. Letter case and blanks around the value do not matter. */
bool info_get_bool(const struct info *info, const char *key, bool *value);
bool info_get_number(const struct info *info, const char *key, int64_t *value);

void info_clear(struct info *info);
int info_set(struct info *info, const char *key, const char *value);
int info_set_bool(struct info *info, const char *key, bool value);
int info_set_number(struct info *info, const char *key, int64_t value);

/* Sets every entry of `from`. */
int info_update(struct info *info, const struct info *from);

/* Ends the making of an info for the user: hands `info` over, or after an error frees it. Returns
 * `error`. */
int info_deliver(int error, struct info *info, struct info **result);

/* Gives the caller a copy of the user's info, to free; or NULL, also after a failure. */
int info_copy_argument(MPI_Info handle, struct info **copy);

/* The same for one that may be MPI_INFO_NULL. */
static inline int info_copy_hints(MPI_Info handle, struct info **copy)
{
    *copy = NULL;
    return handle == MPI_INFO_NULL ? MPI_SUCCESS : info_copy_argument(handle, copy);
}

#endif
