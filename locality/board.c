#include "locality/board.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "locality/stdio_guard.h"

enum { READ_END, WRITE_END };
enum { BUNDLED = 3 };

struct note {
    uint64_t key;
    int count;
    int fds[BUNDLED];
};

union note_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(BUNDLED * sizeof(int))];
};

static bool note_send(int socket, struct note note)
{
    size_t bytes = (size_t)note.count * sizeof(int);
    union note_control control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), note.fds, bytes);
    struct msghdr message = {.msg_iov = &(struct iovec){&note.key, sizeof note.key},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(bytes)};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

/* Copies the oldest note, with as many of its descriptors as this process has room for. */
static bool note_peek(int socket, struct note *note)
{
    union note_control control;
    struct msghdr message = {.msg_iov = &(struct iovec){&note->key, sizeof note->key},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (STDIO_GUARDED(recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    note->count = header ? (int)((header->cmsg_len - CMSG_LEN(0)) / sizeof(int)) : 0;
    note->count = note->count < BUNDLED ? note->count : BUNDLED;
    if (!note->count) {
        errno = EMFILE;
        return false;
    }
    memcpy(note->fds, CMSG_DATA(header), (size_t)note->count * sizeof(int));
    return true;
}

static void note_drop(int socket)
{
    uint64_t key;
    recv(socket, &key, sizeof key, MSG_DONTWAIT);
}

static bool make_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

static void close_keeping_errno(int fd)
{
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
}

bool board_bundle(int memfd, int *bundle, struct reason *why)
{
    int wrapper[2] = {-1, -1}, ends[2] = {-1, -1};
    bool made = make_pair(wrapper) && make_pair(ends) &&
                note_send(wrapper[WRITE_END],
                          (struct note){0, BUNDLED, {memfd, ends[READ_END], ends[WRITE_END]}});
    close_keeping_errno(ends[READ_END]);
    close_keeping_errno(ends[WRITE_END]);
    close_keeping_errno(wrapper[WRITE_END]);
    if (!made) {
        close_keeping_errno(wrapper[READ_END]);
        return refuse(why, "cannot wrap shared memory for handing over (socketpair): %m");
    }
    *bundle = wrapper[READ_END];
    return true;
}

int board_unbundle(int fd, struct board *board)
{
    struct note note;
    *board = (struct board){{-1, -1}, -1};
    bool opened = note_peek(fd, &note);
    if (!opened && errno == ENOTSOCK)
        return fd;
    close_keeping_errno(fd);
    if (!opened)
        return -1;
    if (note.count == BUNDLED)
        *board = (struct board){{note.fds[1], note.fds[2]}, note.fds[0]};
    else if (note.count > 1)
        close(note.fds[1]);
    return note.fds[0];
}

void board_close(struct board *board)
{
    close_keeping_errno(board->ends[READ_END]);
    close_keeping_errno(board->ends[WRITE_END]);
    *board = (struct board){{-1, -1}, -1};
}

/* A POSIX lock belongs to a process, and ends with it. */
static bool set_lock(const struct board *board, short type)
{
    struct flock lock = {.l_type = type, .l_len = 1};
    return board_is_open(board) && TEMP_FAILURE_RETRY(fcntl(board->lock, F_SETLKW, &lock)) == 0;
}

bool board_pin(const struct board *board, uint64_t key, int fd)
{
    if (!set_lock(board, F_WRLCK))
        return false;
    bool pinned = note_send(board->ends[WRITE_END], (struct note){key, 1, {fd}});
    set_lock(board, F_UNLCK);
    return pinned;
}

/* Moves notes from the front of the queue to its back until the wanted one is first. */
static int bring_to_front(const struct board *board, uint64_t key)
{
    int queued = 0;
    ioctl(board->ends[READ_END], FIONREAD, &queued);
    struct note note;
    for (; queued > 0 && note_peek(board->ends[READ_END], &note); queued -= sizeof note.key) {
        if (note.key == key)
            return note.fds[0];
        note_drop(board->ends[READ_END]);
        note_send(board->ends[WRITE_END], note);
        close(note.fds[0]);
    }
    return -1;
}

int board_copy(const struct board *board, uint64_t key)
{
    if (!set_lock(board, F_WRLCK))
        return -1;
    int fd = bring_to_front(board, key);
    set_lock(board, F_UNLCK);
    return fd;
}

void board_unpin(const struct board *board, uint64_t key)
{
    if (!set_lock(board, F_WRLCK))
        return;
    int fd = bring_to_front(board, key);
    if (fd >= 0) {
        note_drop(board->ends[READ_END]);
        close(fd);
    }
    set_lock(board, F_UNLCK);
}
