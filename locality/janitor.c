#include "locality/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike fork, this runs none of the program's handlers, and asks for no signal at the child's
 * end. The child keeps all signals blocked. */
static pid_t fork_quietly(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

void janitor_hire(struct janitor *janitor, void (*chore)(const void *), const void *argument)
{
    int ends[2];
    if (janitor->pid || getpid() == 1 || pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t pid = fork_quietly();
    if (pid == 0) {
        /* Past the hooks of profilers and sanitizers, which know nothing of this process. */
        char none;
        syscall(SYS_close, (long)ends[1]);
        if (syscall(SYS_read, (long)ends[0], &none, sizeof none) == 0)
            chore(argument);
        syscall(SYS_exit, 0L);
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    /* Launchers kill a rank's whole group. */
    setpgid(pid, pid);
    *janitor = (struct janitor){pid, ends[1]};
}

void janitor_dismiss(struct janitor *janitor)
{
    if (!janitor->pid)
        return;
    if (kill(janitor->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, __WALL));
    close(janitor->leash);
    *janitor = (struct janitor){0};
}
