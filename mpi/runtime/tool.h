/* What the parts of the tool interface, MPI_T, share.
 *
 * Any thread may use it, whether or not MPI is running and whatever MPI's thread level, so it takes
 * the threadsafe lock and stays outside the engine. Its calls return MPI_T_ERR codes and call no
 * error handler. */
#ifndef KITH_TOOL_H
#define KITH_TOOL_H

#include "locality/reason.h"
#include "runtime/object.h"

/* Whether MPI_T_init_thread has been called more often than MPI_T_finalize. */
bool tool_ready(void);

/* Takes the lock if the interface is ready, and says whether it is. */
bool tool_enter(void);

/* Drops the lock, and returns `code`. */
static inline int tool_leave(int code)
{
    threadsafe_leave();
    return code;
}

/* MPI_SUCCESS if the interface is ready and `index` is below `count`. */
int tool_check_index(int index, int count);

/* For the calls that count and look up variables and categories. `name_at` gives their names. */
int tool_give_count(int count, int *result);
int tool_find_name(const char *name, int count, const char *(*name_at)(int index), int *index);

/* Most outputs of the calls that describe things are optional. */
#define STORE_IF_WANTED(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

int cvars_count(void);
int pvars_count(void);

/* Reads the settings, unless the job has. Prints the reason for a failure. */
bool cvars_load(void);

/* For the start of the job: reads the settings for the last time, and refuses later writes. */
bool cvars_freeze(struct reason *why);

/* For the end of the job, before its channels go: keeps what they have counted. */
void pvars_freeze(void);

/* For a job that starts its routes again. */
void pvars_thaw(void);

#endif
