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

/* Any other model may allocate, which a handler must not. */
static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned closings_seen;

static void take_turn(void)
{
    while (atomic_flag_test_and_set(&busy))
        poll(NULL, 0, 1);
}

/* A fault is the program's own if it comes again, with no closing in between. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int error = errno;
    bool was_sent = info->si_code <= 0;
    take_turn();
    if (was_sent || closings_seen == closings) {
        sigaction(signal, &displaced, NULL);
        displaced = first_displaced;
    }
    closings_seen = closings;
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
