/* The protocol between Kith's mpiexec and its ranks.
 *
 * Each MPI process has a byte stream of its own, so that mpiexec sees it end even when a wrapper
 * lives on. To get one, it makes a socket pair and sends one end through the door, a descriptor
 * that all ranks inherit. If a wrapper closed the door, it connects to an abstract socket.
 *
 * The stream carries frames: a header, then `bytes` of payload. A descriptor may ride on a frame's
 * first byte. The header, FRAME_REFUSAL and the release at the start of a hello are the same in
 * every version. */
#ifndef KITH_CHANNEL_H
#define KITH_CHANNEL_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "pmi/pmi.h"

#define JOB_PREFIX "KITH_JOB_"
#define JOB_RANK JOB_PREFIX "RANK"
#define JOB_SIZE JOB_PREFIX "SIZE"
#define JOB_WORLD JOB_PREFIX "WORLD"   /* the number of a spawned job */
#define JOB_DOOR JOB_PREFIX "DOOR"     /* descriptor:inode, since a number alone may be reused */
#define JOB_SOCKET JOB_PREFIX "SOCKET" /* the abstract socket's name */
#define JOB_ERRHANDLER JOB_PREFIX "ERRHANDLER" /* the initial error handler's name */

/* Set by a rank, to tell its children that they are none. */
#define JOB_JOINED JOB_PREFIX "JOINED"

/* The door is the first free descriptor above those that shell scripts use. In a job of several
 * ranks it has an abstract name, by which a rank that lost its variables can tell. */
#define DOOR_NAME_PREFIX "kith-door-"
enum { DOOR_LEAST = 20, DOOR_SEARCH_END = 64 };

enum { CHANNEL_VERSION = 2, CHANNEL_REQUEST_MOST = 1 << 20, CHANNEL_RELEASE_BYTES = 32 };

enum frame_type {
    FRAME_REFUSAL,  /* to a rank, in place of any answer: the reason, as text */
    FRAME_HELLO,    /* struct hello, then the label of the rank's group */
    FRAME_WELCOME,  /* its answer: struct welcome, with the arena */
    FRAME_TAKEN,    /* its other answer: another process is this rank already */
    FRAME_EXCHANGE, /* a rank's bytes; answered with those of all ranks */
    FRAME_LEAVE,    /* answered once all ranks have sent it */
    FRAME_FINISH,   /* not answered */
    FRAME_ABORT,    /* struct abort_request; answered by closing the stream. Needs no hello. */
    FRAME_EXITING,  /* the rank is in exit() and has not finished; answered in kind */

    /* These carry words, each of which ends in a zero byte; an empty one stands for none. They are
     * answered with FRAME_ANSWER, or with a refusal after which the stream goes on. */
    FRAME_SPAWN,     /* the parent's port, folder and host name, and a list (a count, then that many
                      * words) of its variables; then for each program its ranks, appnum, folder,
                      * search path, error handler, hosts, lines of variables, command and a list of
                      * arguments. Gives a world's number. */
    FRAME_SPAWNED,   /* that number; refused once the world has ended */
    FRAME_PUBLISH,   /* a service and a port */
    FRAME_UNPUBLISH, /* the same */
    FRAME_LOOKUP,    /* a service, and an empty word; gives the port */
    FRAME_ANSWER,    /* text */

    FRAME_CENSUS, /* to a rank, unasked and empty; it answers in kind, with its statements */
};

struct frame {
    uint16_t version, type;
    uint32_t bytes;
};

struct hello {
    char release[CHANNEL_RELEASE_BYTES]; /* KITH_VERSION */
    int32_t world, rank;
    uint32_t wants_arena;
};

struct welcome {
    int32_t size, appnum, universe_size, company;
    struct secret secret;
    char parent_port[PMI_PORT_BYTES];
};

/* Has room for the longest port name of any ABI. */
struct answer {
    char text[1024];
};

struct abort_request {
    int32_t world, rank, code;
};

/* The exit status that stands for MPI_Abort's `code`. */
static inline int channel_abort_status(int code)
{
    int low_byte = (int)((unsigned)code & UINT8_MAX);
    return low_byte == 0 && code != 0 ? 1 : low_byte;
}

/* Refuses a frame of another version. `bytes` of its payload have arrived. */
bool channel_check_version(const struct frame *frame, const char *payload, size_t bytes,
                           struct reason *why);

/* The calls from here on outlast a signal, and a second in which the kernel is short of memory. */

/* A poll with no time limit. */
void channel_await(struct pollfd *events, nfds_t count);

/* One sendmsg, with `descriptor` unless that is -1. Raises no SIGPIPE. */
ssize_t channel_send(int socket, struct iovec *parts, size_t count, int descriptor);

/* One recvmsg. A descriptor that came with the bytes is stored, close-on-exec. */
ssize_t channel_receive(int socket, void *data, size_t bytes, int *descriptor);

/* Send or receive every byte, waiting as needed. The end of the stream is ECONNRESET. */
bool channel_send_all(int socket, const void *data, size_t bytes);
bool channel_receive_all(int socket, void *data, size_t bytes, int *descriptor);

/* The address of the abstract socket `name`; returns its length. */
socklen_t channel_address(const char *name, struct sockaddr_un *address);

/* Who made the other end. What cannot be seen is process 0 and user -1. */
struct ucred channel_peer(int socket);

#endif
