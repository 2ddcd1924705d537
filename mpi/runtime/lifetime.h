/* When the library runs: from the first MPI_Init or MPI_Session_init until all of them have been
 * finalized.
 *
 * The job starts once. Without sessions it finishes in MPI_Finalize, and a session that comes later
 * resumes it without the launcher. Another session may follow the last one, so in a process that
 * has had one the job finishes at exit. */
#ifndef KITH_LIFETIME_H
#define KITH_LIFETIME_H

#include <stdbool.h>

/* `threaded` says whether this user's threads may overlap in MPI. */
int lifetime_join_world(bool threaded);
int lifetime_join_session(void);

/* Before lifetime_leave and whatever waits on the way there: if the job is about to end, ranks that
 * wait for this one are told. */
void lifetime_stop_calling(void);
void lifetime_leave(void);

/* Has `release` run when the process exits or the library is unloaded, unless MPI is still in use,
 * so that a leak checker finds nothing of Kith's. These run in any order. Each leaves a state that
 * is valid, and keeps whatever leads to an object that the program has not freed. */
#define RELEASE_AT_EXIT(release)                                    \
    __attribute__((destructor)) static void release##_at_exit(void) \
    {                                                               \
        lifetime_run_if_idle(release);                              \
    }
void lifetime_run_if_idle(void (*release)(void));

/* "MPI_THREAD_SINGLE" and so on, or NULL for what is no level. */
const char *thread_level_name(int level);

#endif
