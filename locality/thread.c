#include "locality/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The default follows 'ulimit -s', which users raise to more than a thread can be given. */
enum { STACK_BYTES = 8 << 20 };

struct start {
    void *(*run)(void *);
    void *argument;
    sem_t begun;
};

static atomic_int running;

static void *run_counted(void *raw)
{
    struct start *start = raw;
    void *(*run)(void *) = start->run, *argument = start->argument;
    running++;
    sem_post(&start->begun);
    void *result = run(argument);
    running--;
    return result;
}

static int create(void *(*run)(void *), void *argument, pthread_t *thread)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    /* The program's thread-local data lies on the stack, and may not have fitted. */
    return error == EINVAL ? pthread_create(thread, NULL, run, argument) : error;
}

/* A profiler that hooks pthread_create runs code of its own first in the new thread. That must be
 * over before the program can call MPI_Finalize, where the profiler shuts down. */
static int create_and_await(void *(*run)(void *), void *argument, pthread_t *thread)
{
    struct start start = {.run = run, .argument = argument};
    sem_init(&start.begun, 0, 0);
    int error = create(run_counted, &start, thread);
    if (!error)
        TEMP_FAILURE_RETRY(sem_wait(&start.begun));
    sem_destroy(&start.begun);
    return error;
}

bool thread_is_alone(void)
{
    enum { OTHER_LINKS = 2 }; /* of any folder */
    int own = running;
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && own == running &&
           tasks.st_nlink == (nlink_t)own + 1 + OTHER_LINKS;
}

bool thread_start(void *(*run)(void *), void *argument, pthread_t *thread, struct reason *why)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = create_and_await(run, argument, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !error || refuse(why,
                            "cannot start a thread, for lack of memory or by the limit on "
                            "processes (ulimit -u): %s",
                            strerror(error));
}
