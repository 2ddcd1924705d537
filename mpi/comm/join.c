/* MPI_Comm_join. Each end opens a port and sends its name through the socket; the lower name is
 * used. Each then sends one byte, by which an accept learns that no connect will come. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "calls/dynamic.h"
#include "comm/connection.h"
#include "comm/context.h"
#include "comm/port.h"
#include "runtime/job.h"
#include "stuck/wait.h"

/* Moves all the bytes one way, while other operations go on. The end of the stream is an error. */
static bool move(int fd, bool sending, char *data, size_t bytes)
{
    struct wait wait = {0};
    while (bytes > 0) {
        ssize_t moved = sending ? send(fd, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL)
                                : recv(fd, data, bytes, MSG_DONTWAIT);
        if (moved == 0)
            errno = ECONNRESET;
        if (moved > 0) {
            data += moved;
            bytes -= (size_t)moved;
        } else if (errno == EAGAIN || errno == EINTR) {
            wait_turn(&wait, NULL, NULL);
        } else {
            return false;
        }
    }
    return true;
}

static int swap(int fd, void *mine, void *theirs, size_t bytes)
{
    if (move(fd, true, mine, bytes) && move(fd, false, theirs, bytes))
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_ARG, "fd is %d, which is not a socket to another MPI_Comm_join: %m",
                       fd);
}

static bool is_silent(int fd, struct reason *why)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) <= 0 || refuse(why, "the other end gave up");
}

static int pair_up(const struct approach *approach, struct comm **intercomm)
{
    const struct comm *self = object_find(KIND_COMM, (intptr_t)MPI_COMM_SELF);
    struct group *group;
    struct comm *alone;
    int error = group_new(NULL, &job.peers[job.rank], 1, &group);
    if (error)
        return error;
    error = comm_new(NULL, context_fresh(), group, NULL,
                     self ? self->scope.errhandler : initial_errhandler, &alone);
    group_release(group);
    if (error)
        return error;
    error = connection_make(alone, 0, approach, intercomm);
    comm_release(alone);
    return error;
}

/* Where no route joins the two, the standard asks for success and no communicator. */
static int meet(int fd, struct port_name *mine, struct comm **intercomm)
{
    struct port_name theirs;
    int error = swap(fd, mine, &theirs, sizeof theirs);
    if (error)
        return error;
    theirs.text[sizeof theirs.text - 1] = '\0';
    struct approach approach = {0};
    struct peer_record owner;
    uint64_t number;
    if (!port_name_read(theirs.text, &owner, &number, &approach.why))
        return error_raise(MPI_ERR_ARG, "what came through fd is not from Kith's MPI_Comm_join");
    bool met = strcmp(mine->text, theirs.text) < 0
                   ? port_accept(mine->text, &(struct prospect){is_silent, fd}, &approach.bridge,
                                 &approach.why)
                   : port_connect(theirs.text, 0, &approach.bridge, &approach.why);
    return met ? pair_up(&approach, intercomm) : MPI_SUCCESS;
}

int kith_comm_join(int fd, struct comm **intercomm)
{
    struct port_name mine = port_open();
    struct comm *made = NULL;
    int error = meet(fd, &mine, &made);
    struct reason ignored;
    port_close(mine.text, &ignored);
    char last = 0;
    if (!error)
        error = swap(fd, &last, &last, sizeof last);
    if (!error)
        *intercomm = made;
    else if (made)
        comm_release(made);
    return error;
}
