#include "runtime/threadsafe.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void threadsafe_enter(void)
{
    pthread_mutex_lock(&lock);
}

void threadsafe_leave(void)
{
    pthread_mutex_unlock(&lock);
}

bool threadsafe_try_enter(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}
