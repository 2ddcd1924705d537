/* The library's background threads. They block every signal, which belong to the program. */
#ifndef KITH_THREAD_H
#define KITH_THREAD_H

#include <pthread.h>

#include "locality/reason.h"

/* Returns once the thread runs. Profilers that hook threads cannot bear one that starts in
 * MPI_Finalize. */
bool thread_start(void *(*run)(void *), void *argument, pthread_t *thread, struct reason *why);

/* Whether the process certainly has no thread but the caller and these. */
bool thread_is_alone(void);

#endif
