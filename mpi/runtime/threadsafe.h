/* The lock of the calls that any thread may make at any time, whatever the thread level.
 *
 * Those calls never enter the engine, whose lock is mostly not taken. This one is always taken, and
 * guards all that they share with other calls: the user's info objects, error handlers and who has
 * which, added error codes, the handles of sessions, MPI_T, and the settings until the job starts.
 *
 * It may be taken inside the engine, and again by its holder. The holder does not enter the engine,
 * wait, or call the user's code. */
#ifndef KITH_THREADSAFE_H
#define KITH_THREADSAFE_H

#include <stdbool.h>

void threadsafe_enter(void);
void threadsafe_leave(void);

/* For the end of a process, where the holder may be a thread that a fork left behind. */
bool threadsafe_try_enter(void);

#endif
