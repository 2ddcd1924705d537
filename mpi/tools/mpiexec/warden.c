#include "warden.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "common.h"
#include "descendants.h"
#include "helper.h"
#include "linkage/takeover.h"
#include "pmi/backend.h"

#define SOCKET_PATH CONTAINER_SHARED "/" AGENT_SOCKET_NAME

enum { RUNTIME_PATIENCE_MS = 15000, PROCESS_NAME_BYTES = 16 };

struct watch {
    const struct container *container;
    int line, signals;
    char *path;
    int folder;
};

/* Readers wait for the rank's pipes to close, and a launcher for its channel. */
static void let_go_of_all_but(int line, int log)
{
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    DIR *list = opendir("/proc/self/fd");
    if (!list)
        die(STATUS_FAILURE, "cannot read /proc/self/fd: %m");
    for (const struct dirent *entry; (entry = readdir(list));) {
        int descriptor = pmi_number(entry->d_name);
        if (descriptor > STDERR_FILENO && descriptor != line && descriptor != dirfd(list))
            close(descriptor);
    }
    closedir(list);
}

/* Apptainer passes the environment on, and the rank must not take these for its own launcher's. */
static void hide_launcher(void)
{
    struct environment kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (!starts_with(*entry, "PMI") && !starts_with(*entry, "KITH_") &&
            !starts_with(*entry, "APPTAINERENV_KITH_"))
            environment_put(&kept, *entry);
    takeover_remove(&kept);
    environ = kept.entries;
}

/* The outer folder keeps other users out. Inside it all is open, as the container's user may be
 * anyone. */
static bool open_folder(struct watch *watch)
{
    uint64_t number;
    proof_random(&number, sizeof number);
    watch->path = text_format("%s/" CONTAINER_NAME_PREFIX "%016" PRIx64,
                              container_temporary_folder(), number);
    if (mkdir(watch->path, S_IRWXU) != 0)
        return false;
    watch->folder = open(watch->path, O_PATH | O_CLOEXEC);
    /* A socket's address is too short for some paths. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_PATH,
             watch->folder);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return false;
    mode_t mask = umask(0);
    bool opened = mkdirat(watch->folder, CONTAINER_SHARED, S_IRWXU | S_IXGRP | S_IXOTH) == 0 &&
                  bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                  listen(listener, 1) == 0 &&
                  channel_send(watch->line, &(struct iovec){"", 1}, 1, listener) > 0;
    umask(mask);
    close(listener);
    return opened;
}

static void remove_folder(const struct watch *watch)
{
    unlinkat(watch->folder, SOCKET_PATH, 0);
    unlinkat(watch->folder, CONTAINER_SHARED, AT_REMOVEDIR);
    rmdir(watch->path);
}

/* Without its keeper the agent exits, and the runtime then tidies up better than a kill would. */
static int wait_for(const struct watch *watch, pid_t runtime, int64_t deadline)
{
    int status;
    while (waitpid(runtime, &status, WNOHANG) == 0) {
        struct pollfd events[] = {{watch->signals, POLLIN, 0},
                                  {deadline == NEVER ? watch->line : -1, POLLIN, 0}};
        struct signalfd_siginfo info;
        if (poll_until(events, 2, deadline) == 0) {
            kill(runtime, SIGKILL);
            return STATUS_SIGNAL_BASE + SIGKILL;
        }
        if (events[0].revents && read(watch->signals, &info, sizeof info) > 0)
            continue;
        if (events[1].revents)
            deadline = clock_ms() + RUNTIME_PATIENCE_MS;
    }
    return helper_status(status);
}

static void remove_container(const struct watch *watch)
{
    char *words[] = {(char *)watch->container->runtime, "rm", "--force", basename(watch->path),
                     NULL};
    pid_t runtime;
    if (helper_start(words, HELPER_SILENT, &runtime) == 0)
        wait_for(watch, runtime, clock_ms() + RUNTIME_PATIENCE_MS);
}

static void report(const struct watch *watch, int status)
{
    channel_send_all(watch->line, &status, sizeof status);
}

static void run_container(const struct watch *watch)
{
    struct line command = container_command(watch->container, watch->path);
    pid_t runtime;
    int error = helper_start(command.words, STDERR_FILENO, &runtime);
    line_free(&command);
    if (error) {
        fprintf(stderr, "mpiexec: --container: cannot run '%s': %s\n", watch->container->runtime,
                strerror(error));
        report(watch, STATUS_NOT_FOUND);
        return;
    }
    int status = wait_for(watch, runtime, NEVER);
    report(watch, status);
    if (watch->container->engine == ENGINE_APPTAINER)
        descendants_kill();
    else if (status != 0 && !watch->container->stays)
        remove_container(watch);
}

static _Noreturn void keep_watch(const struct container *container, int line, int log)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setsid();
    descendants_adopt();
    let_go_of_all_but(line, log);
    hide_launcher();
    struct watch watch = {container, line, signalfd(-1, &signals, SFD_CLOEXEC), .folder = -1};
    if (watch.signals >= 0 && open_folder(&watch))
        run_container(&watch);
    else
        fprintf(stderr, "mpiexec: cannot make a socket in %s: %s; set TMPDIR to another folder\n",
                container_temporary_folder(), strerror(errno));
    if (watch.path)
        remove_folder(&watch);
    _exit(EXIT_SUCCESS);
}

void warden_start(const struct container *container, struct warden *warden)
{
    int ends[2], log = memfd_create("kith-runtime-log", MFD_CLOEXEC);
    if (log < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        die(STATUS_FAILURE, "cannot start a container: %m");
    /* The name is what spares it, so it must be born with it. */
    char name[PROCESS_NAME_BYTES];
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, WARDEN_NAME);
    pid_t pid = fork();
    if (pid == 0)
        keep_watch(container, ends[1], log);
    prctl(PR_SET_NAME, name);
    if (pid < 0)
        die(STATUS_FAILURE, "cannot start a container: %m");
    close(ends[1]);
    *warden = (struct warden){pid, ends[0], -1, log};
    channel_receive(warden->line, &(char){0}, 1, &warden->listener);
}

int warden_status(const struct warden *warden)
{
    int status;
    return channel_receive_all(warden->line, &status, sizeof status, NULL) ? status
                                                                           : STATUS_FAILURE;
}

void warden_dismiss(const struct warden *warden)
{
    close(warden->line);
    waitpid(warden->pid, NULL, 0);
}
