/* Chooses the back end, and does what is the same for all of them. */
#include "pmi/pmi.h"

#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/stdio_guard.h"
#include "pmi/backend.h"
#include "pmi/channel.h"
#include "pmi/guard.h"
#include "pmi/traces.h"
#include "pmi/watcher.h"

enum { LAST_WORD_PATIENCE = 2 * SECOND };

/* Kith's mpiexec removes the variables of the others, so where both are set it is the outer one. */
static const struct pmi_backend *const launchers[] = {&pmi_version1, &pmi_pmix, &pmi_mpiexec, NULL};

static const char *const size_variables[] = {(JOB_SIZE), "PMI_SIZE", "OMPI_COMM_WORLD_SIZE",
                                             "SLURM_STEP_NUM_TASKS", NULL};

static struct {
    const struct pmi_backend *backend; /* NULL until connected */
    int channel;
    pid_t member; /* this process, until it leaves; its forked children are not ranks */
    int exit_status;
    void (*wake)(void);
    atomic_bool all_left;
} pmi;

int pmi_number(const char *text)
{
    if (!text)
        return -1;
    char *end;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

static const struct pmi_backend *find_launcher(void)
{
    if (pmi_standalone_wanted())
        return &pmi_standalone;
    for (const struct pmi_backend *const *launcher = launchers; *launcher; launcher++)
        for (const char *const *name = (*launcher)->contacts; *name; name++) {
            const char *value = getenv(*name);
            if (value && *value)
                return *launcher;
        }
    return NULL;
}

/* Refuses if the environment shows that this process is one rank of several. */
static bool check_alone(struct reason *why)
{
    const char *advice = getenv("SLURM_STEP_ID")
                             ? "Give srun --mpi=pmix or --mpi=pmi2, and pass all of its variables "
                               "on to the ranks"
                             : "Pass all of the launcher's variables on to the ranks: KITH_JOB_*, "
                               "PMI_* or PMIX_*";
    if (getenv(JOB_JOINED))
        return true;
    if (!pmi_standalone_check_unwanted(why))
        return false;
    bool size_known = false;
    for (const char *const *name = size_variables; *name; name++) {
        int size = pmi_number(getenv(*name));
        if (size > 1)
            return refuse(why, "%s shows a job of %d ranks, but its launcher cannot be reached. %s",
                          *name, size, advice);
        size_known |= size == 1;
    }
    if (!size_known && pmi_number(getenv("PMIX_RANK")) >= 0)
        return refuse(why, "PMIX_RANK shows a PMIx launcher, but PMIX_NAMESPACE is not set. %s",
                      advice);
    if (pmi_mpiexec_left_door())
        return refuse(why,
                      "mpiexec started this process as one of several ranks, but a wrapper "
                      "cleared the environment. Make it pass the " JOB_PREFIX "* variables on");
    /* The first is Kith's mpiexec, whose trace is the door. */
    return size_known || pmi_standalone_size() == 1 || traces_check_none(size_variables + 1, why);
}

static bool connect_to(const struct pmi_backend *backend, struct reason *why)
{
    if (!backend->connect(&pmi.channel, why))
        return false;
    pmi.backend = backend;
    return true;
}

static bool start_alone(struct pmi_job *job, struct reason *why)
{
    return connect_to(&pmi_singleton, why) && pmi_singleton.join(NULL, job, why) == JOINING_DONE;
}

/* A program that this rank starts from now on is a job of its own. */
static void hide_launchers(void)
{
    for (const struct pmi_backend *const *launcher = launchers; *launcher; launcher++)
        for (const char *const *name = (*launcher)->contacts; *name; name++)
            unsetenv(*name);
    unsetenv(pmi_standalone.contacts[0]);
    for (const char *const *name = GUARD_NAMES; *name; name++)
        if (strcmp(getenv(*name) ?: "", GUARD_VALUE) == 0)
            unsetenv(*name);
    setenv(JOB_JOINED, "1", 1);
}

/* Launchers read output through a pipe, for which the C library would keep lines back, and lose
 * them when the rank is killed. */
static void write_by_lines(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    fflush(stdout);
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    pmi.exit_status = status;
}

int pmi_exit_status(void)
{
    return pmi.exit_status;
}

bool pmi_start(const char *shm_group, struct pmi_job *job, struct reason *why)
{
    if (!find_launcher() && !getenv(JOB_SIZE) && pmi_standalone_size() != 1)
        traces_recover_job();
    const struct pmi_backend *launcher = find_launcher();
    if (!launcher)
        return check_alone(why) && start_alone(job, why);
    if (!connect_to(launcher, why))
        return false;
    enum joining joining = launcher->join(shm_group, job, why);
    if (joining == JOINING_FAILED)
        return false;
    hide_launchers();
    if (joining == JOINING_TAKEN) {
        close(pmi.channel);
        return start_alone(job, why);
    }
    write_by_lines();
    pmi.member = getpid();
    on_exit(note_exit, NULL);
    return watcher_start(pmi.channel, launcher, why);
}

bool pmi_share_secret(struct pmi_job *job, struct reason *why)
{
    return pmi.backend->share_secret(job, why);
}

bool pmi_exchange(const void *mine, size_t bytes, void *all, struct reason *why)
{
    return pmi.backend->exchange(mine, bytes, all, why);
}

static bool leave(struct reason *why)
{
    if (!pmi.backend->leave(why))
        return false;
    pmi.all_left = true;
    if (pmi.wake)
        pmi.wake();
    return true;
}

bool pmi_leave_is_timed(void)
{
    return pmi.backend->leave_is_timed && pmi.backend->leave_is_timed();
}

/* No thread is started for this: a profiler that hooks pthread_create has shut down by now. */
void pmi_leave(void (*wake)(void))
{
    pmi.wake = wake;
    pmi.member = 0;
    watcher_leave(leave);
}

bool pmi_all_left(void)
{
    return pmi.all_left;
}

void pmi_finish(void)
{
    watcher_stop();
    pmi.backend->finish();
}

/* Otherwise a peer that trips over this process's end could be blamed in its place. */
static void wait_until_heard(short event)
{
    clock_poll(&(struct pollfd){pmi.channel, event, 0}, 1, clock_running() + LAST_WORD_PATIENCE);
}

/* A destructor runs after the program's exit handlers, which may still call MPI_Finalize. */
__attribute__((destructor)) static void announce_exit(void)
{
    if (pmi.member != getpid() || !pmi.backend->announce_exit)
        return;
    /* The launcher may answer by killing this process. */
    fflush(NULL);
    if (pmi.backend->announce_exit())
        wait_until_heard(POLLIN);
}

_Noreturn void pmi_abort(int code)
{
    int status = channel_abort_status(code);
    watcher_set_status(status);
    fflush(stdout);
    fflush(stderr);
    const struct pmi_backend *launcher = find_launcher();
    struct reason ignored;
    /* Calling rank 0 of a job with no launcher could take minutes. */
    if (!pmi.backend && launcher && launcher != &pmi_standalone)
        STDIO_GUARDED(connect_to(launcher, &ignored));
    if (pmi.backend && pmi.backend->abort(code))
        wait_until_heard(POLLRDHUP);
    _exit(status);
}
