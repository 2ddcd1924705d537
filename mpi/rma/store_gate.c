#include "rma/store_gate.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_flag busy = ATOMIC_FLAG_INIT; /* the gate is closed, or a handler runs */
static unsigned closings;
static sigset_t callers_mask;

/* A handler that the program installed over this one may call this one, after it has been put back
 * itself. Then it is the turn of the action that came before them all. */
static struct sigaction displaced, first_displaced;

/* The latest threads to fault since the last closing. A thread-local flag could allocate, which a
 * handler must not, or else would use up the little static room that dlopen has for such data. */
enum { FAULTS_KEPT = 64 };
static pthread_t faulted[FAULTS_KEPT];
static unsigned faults;

static void take_turn(void)
{
    while (atomic_flag_test_and_set(&busy))
        poll(NULL, 0, 1);
}

static bool faults_again(void)
{
    for (unsigned i = 0; i < faults && i < FAULTS_KEPT; i++)
        if (pthread_equal(faulted[i], pthread_self()))
            return true;
    faulted[faults++ % FAULTS_KEPT] = pthread_self();
    return false;
}

/* A fault is the program's own if it comes again, with no closing in between. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int error = errno;
    bool was_sent = info->si_code <= 0;
    take_turn();
    if (was_sent || faults_again()) {
        sigaction(signal, &displaced, NULL);
        displaced = first_displaced;
    }
    atomic_flag_clear(&busy);
    if (was_sent)
        raise(signal);
    errno = error;
}

void store_gate_close(void)
{
    struct sigaction own = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, before;
    sigfillset(&own.sa_mask);
    pthread_sigmask(SIG_SETMASK, &own.sa_mask, &callers_mask);
    take_turn();
    sigaction(SIGSEGV, &own, &before);
    if (before.sa_sigaction != on_fault)
        displaced = before;
    faults = 0;
    if (++closings == 1)
        first_displaced = before;
}

void store_gate_open(void)
{
    sigset_t mask = callers_mask;
    atomic_flag_clear(&busy);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* The library may be unloaded. */
__attribute__((destructor)) static void remove_handler(void)
{
    struct sigaction now;
    if (closings && sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_sigaction == on_fault)
        sigaction(SIGSEGV, &displaced, NULL);
}
