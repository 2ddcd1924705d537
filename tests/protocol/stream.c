/* Frames come out of a stream as they went in, however the kernel cuts them, and whether or not the
 * rest of a long one has a place. */
#include "transport/tcp_stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

enum { FRAMES = 400 };

/* A head is the frame's number, its length, and whether the packet continues it. */
enum { NUMBER, LENGTH, CONTINUES };

static struct tcp_stream writer, reader;
static char source[STREAM_LONGEST_LOAN], arrived[STREAM_LONGEST_LOAN];
static struct {
    uint64_t frames, in_place, in_parts;
    size_t bytes;
} heard;

static void on_packet(void *owner, const void *raw_head, const void *payload, size_t bytes)
{
    (void)owner;
    const uint64_t *head = raw_head;
    CHECK_EQ(head[NUMBER], heard.frames);
    CHECK_EQ(head[CONTINUES], heard.bytes > 0);
    CHECK(heard.bytes % PACKET_GRAIN == 0 && heard.bytes + bytes <= head[LENGTH]);
    if (payload == arrived + heard.bytes) {
        heard.in_place++;
    } else {
        heard.in_parts += heard.bytes > 0;
        memcpy(arrived + heard.bytes, payload, bytes);
    }
    if ((heard.bytes += bytes) < head[LENGTH])
        return;
    CHECK(random_matches(heard.frames++, arrived, heard.bytes));
    heard.bytes = 0;
}

static char *on_rest(void *seed, void *raw_head, size_t bytes)
{
    uint64_t *head = raw_head;
    CHECK_EQ(heard.bytes + bytes, head[LENGTH]);
    head[CONTINUES] = true;
    return random_between(seed, 0, 1) ? arrived + heard.bytes : NULL;
}

static const struct link_events events = {.packet = on_packet, .rest = on_rest};

static void commit_one(int fd, uint64_t number, uint64_t *seed)
{
    size_t bytes = (size_t)random_between(seed, 0, 1 << random_between(seed, 0, 20));
    struct room room = stream_reserve(&writer, bytes);
    bool lent = bytes > room.bytes, packed = !lent && random_between(seed, 0, 1);
    room.bytes = bytes;
    random_fill(number, packed ? room.payload : source, bytes);
    stream_commit(&writer, fd, (uint64_t[]){number, bytes, false}, &room, packed ? NULL : source);
    if (!lent)
        memset(source, 0, bytes);
}

/* Everything passes through here, in pieces of up to `most` bytes. */
static void relay(int from, int to, int most, uint64_t *seed)
{
    static char piece[64 << 10];
    ssize_t got = recv(from, piece, (size_t)random_between(seed, 1, most), MSG_PEEK);
    ssize_t sent = got > 0 ? send(to, piece, (size_t)got, 0) : 0;
    if (sent > 0)
        CHECK_EQ(recv(from, piece, (size_t)sent, 0), sent);
}

static void carries_frames(uint64_t seed, int most)
{
    int near[2], far[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, near) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, far) == 0);
    stream_start(&writer);
    stream_start(&reader);
    heard.frames = heard.in_place = heard.in_parts = 0;
    for (uint64_t sent = 0; heard.frames < FRAMES;) {
        if (stream_has_backlog(&writer))
            stream_flush(&writer, near[0]);
        else if (sent < FRAMES)
            commit_one(near[0], sent++, &seed);
        relay(near[1], far[0], 1 << random_between(&seed, 0, most), &seed);
        if (random_between(&seed, 0, 3))
            CHECK(stream_receive(&reader, far[1], &events, &seed) > 0 || errno == EAGAIN);
    }
    CHECK(heard.in_place > 0 && heard.in_parts > 0);

    struct stream_frame too_long = {.bytes = STREAM_LONGEST_LOAN + 1};
    CHECK_EQ(send(far[0], &too_long, sizeof too_long, 0), sizeof too_long);
    CHECK(stream_receive(&reader, far[1], &events, &seed) < 0 && errno == EBADMSG);
    for (int end = 0; end < 2; end++)
        CHECK(close(near[end]) == 0 && close(far[end]) == 0);
}

int main(void)
{
    carries_frames(1, 11);
    carries_frames(2, 16);
    return 0;
}
