#include "locality/stdio_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

enum { STDIO_COUNT = STDERR_FILENO + 1 };

static struct {
    pthread_mutex_t lock;
    int depth; /* over all threads */
    bool filled[STDIO_COUNT];
} guard = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Placeholders count as closed. */
static bool any_is_closed(void)
{
    struct pollfd all[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    return poll(all, STDIO_COUNT, 0) < 0 ||
           (all[0].revents | all[1].revents | all[2].revents) & POLLNVAL;
}

static void fill(void)
{
    int placeholder;
    while ((placeholder = open("/", O_PATH | O_CLOEXEC)) >= 0 && placeholder < STDIO_COUNT)
        guard.filled[placeholder] = true;
    if (placeholder >= 0)
        close(placeholder);
}

/* Another thread of the program may have put a file there with dup2. */
static bool is_placeholder(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    return flags >= 0 && flags & O_PATH;
}

void stdio_guard_begin(void)
{
    int error = errno;
    pthread_mutex_lock(&guard.lock);
    guard.depth++;
    if (any_is_closed())
        fill();
    pthread_mutex_unlock(&guard.lock);
    errno = error;
}

void stdio_guard_end(void)
{
    int error = errno;
    pthread_mutex_lock(&guard.lock);
    guard.depth--;
    for (int descriptor = 0; descriptor < STDIO_COUNT && !guard.depth; descriptor++) {
        if (guard.filled[descriptor] && is_placeholder(descriptor))
            close(descriptor);
        guard.filled[descriptor] = false;
    }
    pthread_mutex_unlock(&guard.lock);
    errno = error;
}

int stdio_guard_move_up(int descriptor)
{
    if (descriptor < 0 || descriptor >= STDIO_COUNT)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDIO_COUNT);
    close(descriptor);
    return moved;
}
