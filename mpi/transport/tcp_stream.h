/* Packets as frames on a nonblocking stream socket.
 *
 * A long payload is copied by the kernel alone: it leaves from the sender's own memory, and once
 * its first part has been delivered, the rest is read straight into its place. */
#ifndef KITH_TCP_STREAM_H
#define KITH_TCP_STREAM_H

#include <sys/types.h>
#include <sys/uio.h>

#include "transport/transport.h"

enum {
    STREAM_ROOM = 128 << 10,
    STREAM_LONGEST_LOAN = 1 << 20, /* other packets wait behind a frame */
};

struct stream_frame {
    uint64_t bytes;
    uint64_t head[PACKET_HEAD_BYTES / sizeof(uint64_t)];
};

/* The buffers get their pages only as far as they are used. */
struct tcp_stream {
    struct iovec unsent[2]; /* what the kernel has not taken of the last frame and of its payload */

    struct stream_frame coming; /* `bytes` of its payload have yet to be delivered */
    enum { BETWEEN_FRAMES, FRAME_BEGUN, FRAME_SPLIT } stage;
    char *place;   /* for those bytes, or NULL */
    size_t placed; /* of them */
    size_t buffered;

    _Alignas(max_align_t) char out[sizeof(struct stream_frame) + STREAM_ROOM];
    char in[sizeof(struct stream_frame) + STREAM_ROOM];
};

void stream_start(struct tcp_stream *stream);

static inline bool stream_has_backlog(const struct tcp_stream *stream)
{
    return stream->unsent[0].iov_len || stream->unsent[1].iov_len;
}

/* The `reserve` and `commit` of link_ops, for a stream with no backlog. A failure leaves one. */
struct room stream_reserve(struct tcp_stream *stream, size_t wanted);
void stream_commit(struct tcp_stream *stream, int fd, const void *head, const struct room *room,
                   const void *source);

/* Returns whether any of the backlog left. */
bool stream_flush(struct tcp_stream *stream, int fd);

/* Reads once and delivers what it can. Returns as recv does; a malformed frame is EBADMSG. */
ssize_t stream_receive(struct tcp_stream *stream, int fd, const struct link_events *events,
                       void *owner);

#endif
