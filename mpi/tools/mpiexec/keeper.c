#include "keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "binding.h"
#include "bridge.h"
#include "command.h"
#include "image.h"
#include "pmi/backend.h"
#include "warden.h"

#define JOB_COMPLAINT JOB_PREFIX "COMPLAINT" /* an eventfd that can be read once */

enum { COMPLAINT_PATIENCE_S = 5 };

struct keeper {
    const struct program *program;
    const char *name; /* of what runs in the container */
    struct warden warden;
    bool bridged;
    int rank, complaint;
    int agent;
    off_t log_shown;
};

void keeper_share_complaint(struct environment *environment)
{
    static int complaint = -1;
    if (complaint < 0 && (complaint = eventfd(1, EFD_NONBLOCK)) < 0)
        die(STATUS_FAILURE, "cannot set up the containers: %m");
    environment_set_number(environment, JOB_COMPLAINT, complaint);
}

struct environment keeper_variables(const struct options *options, const struct program *program)
{
    static const char *const told[] = {JOB_RANK, JOB_SIZE, JOB_WORLD, NULL};
    struct environment variables = {0};
    for (char **entry = environ; *entry; entry++)
        if (starts_with(*entry, "KITH_") && !starts_with(*entry, JOB_PREFIX) && strchr(*entry, '='))
            environment_put(&variables, *entry);
    for (const char *const *name = told; *name; name++)
        environment_inherit(&variables, *name);
    for (size_t i = 0; i < options->exported.count; i++)
        environment_inherit(&variables, options->exported.words[i]);
    environment_merge(&variables, &options->variables);
    environment_merge(&variables, &program->variables);
    return variables;
}

static void show_log(struct keeper *keeper)
{
    char text[BUFSIZ];
    for (ssize_t bytes;
         (bytes = pread(keeper->warden.log, text, sizeof text, keeper->log_shown)) > 0;
         keeper->log_shown += bytes)
        fwrite(text, 1, (size_t)bytes, stderr);
}

/* What keeps one container from starting usually keeps them all. The rank that says it ends the
 * job, while the others wait. Returns whether this one is to say it. */
static bool await_turn_to_complain(const struct keeper *keeper)
{
    bool shared = keeper->complaint >= 0;
    if (shared ? eventfd_read(keeper->complaint, &(eventfd_t){0}) == 0 : keeper->rank == 0)
        return true;
    sleep(COMPLAINT_PATIENCE_S);
    return !shared;
}

/* Kith's mpiexec waits for the warden itself, and meanwhile can end the other ranks. A script that
 * ran the runtime's command expects the container to be gone. */
static void leave(const struct keeper *keeper)
{
    if (keeper->agent >= 0)
        close(keeper->agent);
    if (keeper->bridged || keeper->program->typed_runtime)
        warden_dismiss(&keeper->warden);
}

static _Noreturn void end_as_runtime(struct keeper *keeper, bool started)
{
    int status = warden_status(&keeper->warden);
    if (started || await_turn_to_complain(keeper))
        show_log(keeper);
    leave(keeper);
    _exit(status ? status : STATUS_FAILURE);
}

static _Noreturn void end_refused(const struct keeper *keeper, int status, const char *why)
{
    if (await_turn_to_complain(keeper))
        fprintf(stderr, "mpiexec: in %s: %s\n", keeper->program->container, why);
    leave(keeper);
    _exit(status);
}

static _Noreturn void end_unrunnable(const struct keeper *keeper, int error)
{
    struct failure failure;
    const char *name = keeper->name;
    command_refuse(name, error, &failure);
    bool on_host = error == ENOENT && access(name, F_OK) == 0;
    end_refused(
        keeper, failure.status,
        text_format(
            "%s%s", failure.why.text,
            on_host
                ? "; the host has it, so its folder is not mounted or the image lacks its loader"
                : ""));
}

static _Noreturn void end_as_program(const struct keeper *keeper, int wait_status)
{
    leave(keeper);
    if (WIFSIGNALED(wait_status)) {
        sigset_t none;
        sigemptyset(&none);
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(wait_status), SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        raise(WTERMSIG(wait_status));
    }
    _exit(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_FAILURE);
}

static void await_agent(struct keeper *keeper)
{
    struct pollfd events[] = {{keeper->warden.listener, POLLIN, 0},
                              {keeper->warden.line, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(events, 2, -1));
    if (!events[0].revents)
        end_as_runtime(keeper, false);
    keeper->agent = accept4(keeper->warden.listener, NULL, NULL, SOCK_CLOEXEC);
    if (keeper->agent < 0)
        die(STATUS_FAILURE, "cannot answer a container: %m");
    close(keeper->warden.listener);
    if (keeper->rank == 0)
        show_log(keeper);
}

static void tell(const struct keeper *keeper, struct order order, const void *payload, size_t bytes,
                 int descriptor)
{
    if (!order_send(keeper->agent, order, payload, bytes, descriptor) && errno != EPIPE &&
        errno != ECONNRESET)
        die(STATUS_FAILURE, "cannot set up rank %d's container: %m", keeper->rank);
}

static void tell_text(const struct keeper *keeper, enum order_type type, const char *text)
{
    tell(keeper, (struct order){type, 0}, text, strlen(text), -1);
}

static bool is_nameless_pipe(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

static bool is_socket(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode);
}

static void start_program(const struct keeper *keeper, const struct options *options, int door)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        /* Another user opens mpiexec's pipes anew as /dev/stdout. */
        if (!keeper->bridged && stream != STDIN_FILENO && is_nameless_pipe(stream))
            fchmod(stream, S_IRUSR | S_IWUSR | S_IWGRP | S_IWOTH);
        tell(keeper, (struct order){ORDER_STREAM, stream}, NULL, 0, stream);
    }
    /* If a script has closed the door, only an MPI program misses it, and says so. */
    if (is_socket(door)) {
        tell(keeper, (struct order){ORDER_DOOR, 0}, NULL, 0, door);
        close(door);
    }
    close(STDIN_FILENO);
    struct environment variables = keeper_variables(options, keeper->program);
    environment_set_number(&variables, JOB_RANK, keeper->rank);
    for (size_t i = 0; i < variables.count; i++)
        tell_text(keeper, ORDER_VARIABLE, variables.entries[i]);
    environment_free(&variables);
    if (keeper->program->search)
        tell_text(keeper, ORDER_SEARCH, keeper->program->search);
    if (!options->keeps_mpi)
        tell_text(keeper, ORDER_ABI, options->abi ? options->abi->name : "");
    struct cpu_mask cpus;
    if (sched_getaffinity(0, sizeof cpus, cpus.sets) == 0)
        tell(keeper, (struct order){ORDER_CPUS, 0}, &cpus, sizeof cpus, -1);
    tell(keeper, (struct order){ORDER_START, 0}, NULL, 0, -1);
}

static int catch_signals(sigset_t *initial)
{
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                 SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++) {
        struct sigaction action;
        if (sigaction(passed[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, passed[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, initial);
    int signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (signals < 0)
        die(STATUS_FAILURE, "cannot watch for signals: %m");
    return signals;
}

static void pass_signal(const struct keeper *keeper, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int signal = (int)info.ssi_signo;
    bool alone = signal == SIGUSR1 || signal == SIGUSR2;
    tell(keeper, (struct order){alone ? ORDER_SIGNAL : ORDER_SIGNAL_ALL, signal}, NULL, 0, -1);
}

static int find_rank(void)
{
    static const char *const names[] = {"PMIX_RANK", "PMI_RANK", "PMI_ID", NULL};
    if (getenv(JOB_DOOR))
        return pmi_number(getenv(JOB_RANK));
    for (const char *const *name = names; *name; name++)
        if (pmi_number(getenv(*name)) >= 0)
            return pmi_number(getenv(*name));
    return 0;
}

_Noreturn void keeper_run(const struct options *options)
{
    const char *door = getenv(JOB_DOOR);
    struct keeper keeper = {.program = options->programs,
                            .bridged = !door,
                            .rank = find_rank(),
                            .complaint = getenv(JOB_WORLD) ? -1 : pmi_number(getenv(JOB_COMPLAINT)),
                            .agent = -1};
    if (!keeper.program->container)
        die(STATUS_USAGE, "--as-rank needs --container");
    struct container container;
    container_plan(keeper.program, &container);
    container.spans_hosts = keeper.bridged;
    container.brings_kith = !options->keeps_mpi;
    struct line command = {0};
    /* A spawn names its program, and has its folder. */
    if (keeper.program->typed_runtime && !keeper.program->spawn_folder) {
        command = image_command(&container, keeper.program->arguments + 1);
        container.arguments = command.words;
    }
    keeper.name = text_format("%s", *container.arguments);
    warden_start(&container, &keeper.warden);
    line_free(&command);
    container_free(&container);
    await_agent(&keeper);
    sigset_t initial;
    int signals = catch_signals(&initial);
    int bridge = -1;
    start_program(&keeper, options, door ? (int)strtol(door, NULL, 10) : bridge_open(&bridge));
    if (keeper.bridged)
        bridge_start(bridge);
    struct pollfd events[] = {{signals, POLLIN, 0}, {keeper.agent, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && !events[1].revents)
        pass_signal(&keeper, signals);
    sigprocmask(SIG_SETMASK, &initial, NULL);
    struct {
        struct order order;
        struct reason why;
    } last = {0};
    if (TEMP_FAILURE_RETRY(channel_receive(keeper.agent, &last, sizeof last - 1, NULL)) <= 0)
        end_as_runtime(&keeper, true);
    if (last.order.type == ORDER_UNRUNNABLE)
        end_unrunnable(&keeper, last.order.value);
    if (last.order.type == ORDER_REFUSED)
        end_refused(&keeper, last.order.value, last.why.text);
    if (keeper.bridged)
        bridge_drain();
    end_as_program(&keeper, last.order.value);
}
