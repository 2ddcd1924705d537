#include "supervisor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "descendants.h"
#include "wait_report.h"

enum { READER_PATIENCE_MS = 1000, READER_CHECK_MS = 50 };
enum { CENSUS_MS = 2000, HURRIED_CENSUS_MS = 500 };

static void reap(struct supervisor *supervisor, pid_t which)
{
    struct job *job = &supervisor->job;
    int status;
    pid_t pid;
    while ((pid = waitpid(which, &status, WNOHANG)) > 0)
        for (struct rank *rank = NULL; (rank = job_next_rank(job, rank));)
            if (rank->child == pid && !rank->exit_order) {
                server_catch_up(supervisor->server, rank);
                job_rank_exited(job, rank, status);
            }
    if (which < 0)
        supervisor->childless = pid < 0;
}

/* Returns whether the end is put off until the ranks have said what they wait for. */
static bool take_last_census(struct supervisor *supervisor, int patience_ms)
{
    const struct job *job = &supervisor->job;
    if (job->phase != PHASE_RUNNING || !census_has_subjects(job))
        return false;
    census_open(&supervisor->census, job, patience_ms);
    return true;
}

static void end_by_signal(struct supervisor *supervisor, struct signal_note note)
{
    struct reason message;
    refuse(&message, "the job was ended by signal %d (%s)", note.signal, strsignal(note.signal));
    if (supervisor->job.phase < PHASE_TERMINATING)
        job_decide(&supervisor->job, STATUS_SIGNAL_BASE + note.signal, &message);
    supervisor->hurried = true;
    if (!note.from_keyboard && take_last_census(supervisor, HURRIED_CENSUS_MS))
        supervisor->held_signal = note.signal;
    else
        job_interrupt(&supervisor->job, note.signal,
                      note.from_keyboard ? supervisor->launcher.front.group : 0);
}

static void act_on_signal(struct supervisor *supervisor, struct signal_note note)
{
    if (note.signal == SIGUSR1 || note.signal == SIGUSR2)
        job_forward(&supervisor->job, note.signal);
    else if (note.signal == SIGURG)
        census_open(&supervisor->census, &supervisor->job, CENSUS_MS);
    else
        end_by_signal(supervisor, note);
}

static void read_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo != SIGCHLD) {
        act_on_signal(supervisor, (struct signal_note){.signal = (int)info.ssi_signo});
        return;
    }
    /* Of several children that ended since the last look, the signal names the first. */
    if (info.ssi_pid > 0)
        reap(supervisor, (pid_t)info.ssi_pid);
    reap(supervisor, -1);
}

static bool can_report(void)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0;
}

static void read_note(struct supervisor *supervisor)
{
    struct signal_note note;
    ssize_t bytes = read(supervisor->launcher.front.notes, &note, sizeof note);
    if (bytes == sizeof note)
        act_on_signal(supervisor, note);
    if (bytes != 0)
        return;
    descendants_kill();
    if (can_report())
        fputs("mpiexec: the job was ended because mpiexec was killed\n", stderr);
    _exit(STATUS_FAILURE);
}

static void check_relay(struct job *job, const struct relay *relay)
{
    int error = relay_error(relay);
    struct reason message = {""};
    if (error == EPIPE) {
        job_fail(job, STATUS_SIGNAL_BASE + SIGPIPE, &message);
    } else if (error) {
        refuse(&message, "cannot write the ranks' output: %s", strerror(error));
        job_fail(job, STATUS_FAILURE, &message);
    }
}

static void check_relays(struct supervisor *supervisor)
{
    check_relay(&supervisor->job, supervisor->launcher.output);
    check_relay(&supervisor->job, supervisor->launcher.errors);
}

static void check_clock(struct supervisor *supervisor)
{
    int64_t now = clock_ms();
    if (now >= supervisor->timeout_end) {
        struct reason message;
        refuse(&message, "the job was ended by its timeout of %g s", supervisor->timeout);
        supervisor->held_timeout = take_last_census(supervisor, CENSUS_MS);
        if (supervisor->held_timeout)
            job_decide(&supervisor->job, STATUS_TIMEOUT, &message);
        else
            job_fail(&supervisor->job, STATUS_TIMEOUT, &message);
        supervisor->timeout_end = NEVER;
        supervisor->hurried = true;
    }
    if (now >= supervisor->job.phase_end)
        job_advance(&supervisor->job);
}

/* Once ranks are failing, a report would show only that. */
static void check_census(struct supervisor *supervisor)
{
    struct job *job = &supervisor->job;
    if (!census_advance(&supervisor->census, job))
        return;
    if (job->phase == PHASE_RUNNING)
        wait_report_write(job, &supervisor->census.report);
    if (supervisor->held_signal)
        job_interrupt(job, supervisor->held_signal, 0);
    else if (supervisor->held_timeout)
        job_fail(job, job->status, &job->message);
}

/* Waits for events, until `deadline` at most, and handles them. */
static void step(struct supervisor *supervisor, int64_t deadline)
{
    enum { NOTES, SERVER, SIGNALS, RELAYS, REPORT, SOURCES };
    struct pollfd events[SOURCES] = {
        [NOTES] = {supervisor->launcher.front.notes, POLLIN, 0},
        [SERVER] = {server_descriptor(supervisor->server), POLLIN, 0},
        [SIGNALS] = {supervisor->signals, POLLIN, 0},
        [RELAYS] = {supervisor->relay_news, POLLIN, 0},
        [REPORT] = {supervisor->census.report.used ? STDERR_FILENO : -1, POLLOUT, 0},
    };
    int64_t next_timer = MIN(supervisor->timeout_end, supervisor->job.phase_end);
    deadline = MIN(deadline, census_next_time(&supervisor->census));
    poll_until(events, SOURCES, MIN(deadline, next_timer));
    if (events[NOTES].revents)
        read_note(supervisor);
    if (events[SERVER].revents)
        server_serve(supervisor->server);
    if (events[SIGNALS].revents)
        read_signal(supervisor);
    if (events[RELAYS].revents) {
        eventfd_read(supervisor->relay_news, &(eventfd_t){0});
        check_relays(supervisor);
    }
    if (events[REPORT].revents)
        census_write_some(&supervisor->census);
    check_clock(supervisor);
    check_census(supervisor);
    server_free_ended_worlds(supervisor->server);
}

/* A job that ends well may leave processes behind, as a shell would let it. No other job does. */
static void wait_for_ranks(struct supervisor *supervisor)
{
    struct job *job = &supervisor->job;
    while (job->phase == PHASE_RUNNING ? job->running > 0 || supervisor->census.open
                                       : job->phase != PHASE_OVER && !supervisor->childless)
        step(supervisor, NEVER);
    if (job->phase != PHASE_RUNNING)
        descendants_kill();
    descendants_await_wardens();
}

/* Returns false if it gave up, which it does only when hurried. */
static bool wait_for_reader(struct supervisor *supervisor, int64_t *give_up)
{
    int64_t now = clock_ms();
    if (supervisor->hurried && *give_up == NEVER)
        *give_up = now + READER_PATIENCE_MS;
    if (now >= *give_up)
        return false;
    step(supervisor, now + READER_CHECK_MS);
    return true;
}

/* The other MPI's own words name only a setting that the user never made. */
static const char *guard_remark(const struct supervisor *supervisor)
{
    const struct launcher *launcher = &supervisor->launcher;
    return relay_saw_guard(launcher->output) || relay_saw_guard(launcher->errors)
               ? ". It has an MPI that Kith cannot replace, such as a static one, and each rank "
                 "would have run alone; link it with a shared MPI library, or --abi none runs it "
                 "as it is"
               : "";
}

static void finish_output(struct supervisor *supervisor)
{
    relay_stop(supervisor->launcher.output);
    relay_stop(supervisor->launcher.errors);
    int64_t give_up = NEVER;
    while (!(relay_is_done(supervisor->launcher.output) &&
             relay_is_done(supervisor->launcher.errors)) &&
           wait_for_reader(supervisor, &give_up))
        continue;
    check_relays(supervisor);
    const char *message = supervisor->job.message.text;
    while (supervisor->census.report.used || (*message && !can_report()))
        if (!wait_for_reader(supervisor, &give_up))
            return;
    const char *gap = relay_ended_mid_line(supervisor->launcher.errors) ? "\n" : "";
    if (*message)
        fprintf(stderr, "%smpiexec: %s%s\n", gap, message, guard_remark(supervisor));
}

int supervisor_run(struct supervisor *supervisor)
{
    supervisor->signals =
        signalfd(-1, &supervisor->launcher.front.handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (supervisor->signals < 0)
        die(STATUS_FAILURE, "cannot watch for signals: %m");
    supervisor->timeout_end = NEVER;
    if (supervisor->timeout > 0)
        supervisor->timeout_end = clock_ms() + (int64_t)(supervisor->timeout * MS_PER_SECOND);
    relay_start(supervisor->launcher.output);
    if (supervisor->launcher.errors != supervisor->launcher.output)
        relay_start(supervisor->launcher.errors);
    wait_for_ranks(supervisor);
    finish_output(supervisor);
    return supervisor->job.status;
}
