/* Finding out what this rank is doing, for mpiexec or on the signal of KITH_REPORT_SIGNAL.
 *
 * A thread of the library's asks, and reads nothing of the engine's itself. For a moment it has
 * each call that begins take note of that. Then it wakes the threads that wait, and those that have
 * been in one call all the while state their needs. */
#ifndef KITH_CENSUS_H
#define KITH_CENSUS_H

#include "stuck/needs.h"

/* Before the job starts, once it has, before it ends, and if it goes on after all. */
void census_prepare(void);
int census_start(void);
void census_finish(void);
void census_resume(void);

/* For DUTY_NOTE_CALLS and DUTY_STATE_WAITS. `list` may be NULL. */
void census_note_call(const char *name);
void census_note_wait(needs_lister *list, void *subject);

#endif
