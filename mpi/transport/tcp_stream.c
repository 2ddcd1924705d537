#include "transport/tcp_stream.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    MOST_JOINED = 2 << 10, /* copying so much costs less than a second part in the system call */
    FIRST_PART = 32 << 10, /* and copying so much, less than a second system call */
};

void stream_start(struct tcp_stream *stream)
{
    memset(stream, 0, offsetof(struct tcp_stream, out));
}

struct room stream_reserve(struct tcp_stream *stream, size_t wanted)
{
    return (struct room){stream->out + sizeof(struct stream_frame),
                         MIN(wanted, (size_t)STREAM_ROOM)};
}

bool stream_flush(struct tcp_stream *stream, int fd)
{
    struct iovec *parts = stream->unsent;
    ssize_t sent =
        parts[1].iov_len
            ? sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL)
            : send(fd, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL);
    for (size_t left = sent > 0 ? (size_t)sent : 0; left; parts++) {
        size_t gone = MIN(left, parts->iov_len);
        *parts = (struct iovec){(char *)parts->iov_base + gone, parts->iov_len - gone};
        left -= gone;
    }
    return sent > 0;
}

void stream_commit(struct tcp_stream *stream, int fd, const void *head, const struct room *room,
                   const void *source)
{
    struct stream_frame frame = {.bytes = room->bytes};
    memcpy(frame.head, head, sizeof frame.head);
    memcpy(stream->out, &frame, sizeof frame);
    bool joined = !source || room->bytes <= MOST_JOINED;
    if (joined && source)
        memcpy(room->payload, source, room->bytes);
    stream->unsent[0] = (struct iovec){stream->out, sizeof frame + (joined ? room->bytes : 0)};
    stream->unsent[1] = (struct iovec){(void *)source, joined ? 0 : room->bytes};
    stream_flush(stream, fd);

    struct iovec *rest = &stream->unsent[1];
    if (rest->iov_len && room->bytes <= STREAM_ROOM)
        rest->iov_base = memcpy(room->payload, rest->iov_base, rest->iov_len);
}

struct delivery {
    struct tcp_stream *stream;
    const struct link_events *events;
    void *owner;
    size_t used; /* of what is buffered */
};

static void deliver(struct delivery *delivery, size_t bytes)
{
    struct tcp_stream *stream = delivery->stream;
    delivery->events->packet(delivery->owner, stream->coming.head, stream->in + delivery->used,
                             bytes);
    delivery->used += bytes;
    stream->coming.bytes -= bytes;
}

/* Of a long payload that has not all come. With no place for the rest, later parts fill the buffer.
 */
static void deliver_part(struct delivery *delivery)
{
    struct tcp_stream *stream = delivery->stream;
    size_t present = stream->buffered - delivery->used, odd = present % PACKET_GRAIN;
    if (present < (stream->stage == FRAME_SPLIT ? STREAM_ROOM : PACKET_GRAIN))
        return;
    deliver(delivery, present - odd);
    stream->stage = FRAME_SPLIT;
    stream->place =
        delivery->events->rest(delivery->owner, stream->coming.head, stream->coming.bytes);
    if (!stream->place)
        return;
    memcpy(stream->place, stream->in + delivery->used, odd);
    stream->placed = odd;
    delivery->used += odd;
}

/* False if a frame is malformed. */
static bool deliver_buffered(struct delivery *delivery)
{
    struct tcp_stream *stream = delivery->stream;
    for (;; stream->stage = BETWEEN_FRAMES) {
        if (stream->stage == BETWEEN_FRAMES) {
            if (stream->buffered - delivery->used < sizeof stream->coming)
                return true;
            memcpy(&stream->coming, stream->in + delivery->used, sizeof stream->coming);
            if (stream->coming.bytes > STREAM_LONGEST_LOAN)
                return false;
            delivery->used += sizeof stream->coming;
            stream->stage = FRAME_BEGUN;
        }
        if (stream->buffered - delivery->used < stream->coming.bytes)
            break;
        deliver(delivery, stream->coming.bytes);
    }
    if (stream->coming.bytes > FIRST_PART)
        deliver_part(delivery);
    return true;
}

static ssize_t read_more(struct tcp_stream *stream, int fd)
{
    size_t wanted = sizeof(struct stream_frame) + FIRST_PART;
    if (stream->stage == FRAME_SPLIT && !stream->place)
        wanted = sizeof stream->in - stream->buffered;
    struct iovec buffer = {stream->in + stream->buffered, wanted};
    if (!stream->place)
        return recv(fd, buffer.iov_base, buffer.iov_len, 0);
    struct iovec parts[] = {{stream->place + stream->placed, stream->coming.bytes - stream->placed},
                            buffer};
    return recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
}

ssize_t stream_receive(struct tcp_stream *stream, int fd, const struct link_events *events,
                       void *owner)
{
    ssize_t got = read_more(stream, fd);
    if (got <= 0)
        return got;
    size_t placed = stream->place ? MIN((size_t)got, stream->coming.bytes - stream->placed) : 0;
    stream->placed += placed;
    stream->buffered += (size_t)got - placed;
    if (stream->place) {
        if (stream->placed < stream->coming.bytes)
            return got;
        events->packet(owner, stream->coming.head, stream->place, stream->placed);
        stream->place = NULL;
        stream->stage = BETWEEN_FRAMES;
    }
    struct delivery delivery = {stream, events, owner, 0};
    if (!deliver_buffered(&delivery)) {
        errno = EBADMSG;
        return -1;
    }
    stream->buffered -= delivery.used;
    memmove(stream->in, stream->in + delivery.used, stream->buffered);
    return got;
}
