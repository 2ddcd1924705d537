#include "helper.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each of the three is a descriptor, or HELPER_SILENT for /dev/null. */
static int start(char *const *words, const int streams[3], pid_t *pid)
{
    /* Where this is ignored, no child's status can be had. */
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (streams[stream] == HELPER_SILENT)
            posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(pid, *words, &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int helper_start(char *const *words, int output, pid_t *pid)
{
    return start(words, (int[]){HELPER_SILENT, output, output}, pid);
}

static int run(char *const *words, int output, int errors)
{
    pid_t pid;
    int status, error = start(words, (int[]){HELPER_SILENT, output, errors}, &pid);
    if (error)
        die(STATUS_NOT_FOUND, "cannot run '%s': %s", *words, strerror(error));
    return waitpid(pid, &status, 0) == pid ? helper_status(status) : STATUS_FAILURE;
}

int helper_run(char *const *words, int output)
{
    return run(words, output, output);
}

int helper_ask(char *const *words, struct buffer *text)
{
    int file = memfd_create("kith-answer", MFD_CLOEXEC);
    if (file < 0)
        die(STATUS_FAILURE, "cannot ask %s: %m", *words);
    int status = run(words, file, STDERR_FILENO);
    for (ssize_t bytes;
         (bytes = pread(file, buffer_reserve(text, BUFSIZ), BUFSIZ, (off_t)text->used)) > 0;)
        text->used += (size_t)bytes;
    close(file);
    return status;
}

void helper_copy(int input, int output)
{
    start((char *[]){"/bin/cat", NULL}, (int[]){input, output, HELPER_SILENT}, &(pid_t){0});
}

int helper_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
