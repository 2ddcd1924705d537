/* Preloaded into each rank, this stops one rank or all, just after a chosen call of one of them.
 *
 *   STOP_FILE, STOP_SIZE   where so many ranks list their process ids, and wait for each other
 *   STOP_CALLS             the names of the calls that count when they succeed; set on one rank
 *   STOP_AT, STOP_MS       after which of those to stop, and for how long
 *   STOP_ALL               set if the other ranks stop too
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "timer.h"

enum { MOST_RANKS = 16 };

static pid_t ranks[MOST_RANKS];
static atomic_int calls;

static int number(const char *name)
{
    const char *text = getenv(name);
    return text ? atoi(text) : 0;
}

__attribute__((constructor)) static void meet(void)
{
    const char *path = getenv("STOP_FILE");
    int list = path ? open(path, O_RDWR | O_CREAT | O_APPEND, 0600) : -1;
    if (write(list, &(pid_t){getpid()}, sizeof(pid_t)) < 0)
        abort();
    while (pread(list, ranks, sizeof ranks, 0) < number("STOP_SIZE") * (ssize_t)sizeof *ranks)
        usleep(5000);
    close(list);
}

__attribute__((destructor)) static void report(void)
{
    if (getenv("STOP_CALLS"))
        printf("calls %d\n", calls);
}

static void signal_others(int signal)
{
    for (int rank = 0; ranks[rank] && getenv("STOP_ALL"); rank++)
        if (ranks[rank] != getpid())
            kill(ranks[rank], signal);
}

static void count(const char *name)
{
    const char *names = getenv("STOP_CALLS");
    if (!names || !strstr(names, name) || ++calls != number("STOP_AT"))
        return;
    int error = errno;
    signal_others(SIGSTOP);
    signal_after(SIGCONT, number("STOP_MS"));
    raise(SIGSTOP);
    signal_others(SIGCONT);
    errno = error;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own
#define COUNTED(type, name, parameters, arguments)                            \
    type name parameters                                                      \
    {                                                                         \
        type result = ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))arguments; \
        if (result >= 0 || errno == EINPROGRESS)                              \
            count(#name ",");                                                 \
        return result;                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

COUNTED(int, bind, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size))
COUNTED(int, connect, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size))
COUNTED(int, accept4, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags),
        (fd, from, size, flags))
COUNTED(ssize_t, send, (int fd, const void *data, size_t size, int flags), (fd, data, size, flags))
COUNTED(ssize_t, recv, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
COUNTED(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
