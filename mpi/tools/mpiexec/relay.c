#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common.h"
#include "helper.h"
#include "linkage/takeover.h"
#include "locality/thread.h"

enum {
    CHUNK_BYTES = 64 << 10,    /* one read; also the length from which a line is not kept back */
    HELD_MOST = 256 << 10,     /* past this, a rank that waits its turn is not read */
    STDIO_BLOCK_BYTES = 4096,  /* output that pauses at a multiple of this is no prompt */
    COMPLAINT_MOST = 16 << 10, /* a longer read is of bulk output, and is not searched */
    PROMPT_MS = 50,            /* the pause after which an unfinished line is shown */
    TURN_MS = 2000,            /* the pause after which other ranks may cut it short */
    LINGER_MS = 200,           /* for the output of the ranks' children, such as tee */
};

struct source {
    struct source *next_new;
    int pipe; /* -1 after its end */
    char tag[sizeof "[-2147483648.-2147483648] "];
    struct buffer held;
    size_t total;
    int64_t heard;
    bool binary;
};

struct relay {
    int output, news;
    int call; /* an eventfd: there are new sources, or it is time to stop */
    bool tag;
    struct source *_Atomic new_sources; /* newest first */
    atomic_int opened;
    atomic_int error;
    atomic_bool stopping, done, saw_guard;

    /* The thread's own. */
    int size;
    struct source **sources;
    struct pollfd *events; /* one for each source, then one for `call` */
    int open_pipes;
    struct source *speaker; /* whose unfinished line is on the output */
    int64_t spoke;
    struct buffer staged;
};

struct relay *relay_create(int output, bool tag, int news)
{
    struct relay *relay = allocate(1, sizeof *relay);
    relay->output = output;
    relay->news = news;
    relay->tag = tag;
    relay->call = eventfd(0, EFD_CLOEXEC);
    if (relay->call < 0)
        die(STATUS_FAILURE, "cannot set up the ranks' output: %m");
    return relay;
}

int relay_open_pipe(struct relay *relay, int world, int rank)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct source *source = allocate(1, sizeof *source);
    source->pipe = ends[0];
    if (world)
        snprintf(source->tag, sizeof source->tag, "[%d.%d] ", world, rank);
    else
        snprintf(source->tag, sizeof source->tag, "[%d] ", rank);
    relay->opened++;
    source->next_new = relay->new_sources;
    while (!atomic_compare_exchange_weak(&relay->new_sources, &source->next_new, source))
        continue;
    eventfd_write(relay->call, 1);
    return ends[1];
}

static void adopt_new_sources(struct relay *relay)
{
    struct source *newest = atomic_exchange(&relay->new_sources, NULL);
    for (const struct source *source = newest; source; source = source->next_new) {
        relay->size++;
        relay->open_pipes++;
    }
    relay->sources = resize(relay->sources, (size_t)relay->size + 1, sizeof(struct source *));
    relay->events = resize(relay->events, (size_t)relay->size + 1, sizeof *relay->events);
    for (int i = relay->size; newest; newest = newest->next_new)
        relay->sources[--i] = newest;
}

static void free_spent_sources(struct relay *relay)
{
    int kept = 0;
    for (int i = 0; i < relay->size; i++) {
        struct source *source = relay->sources[i];
        if (source->pipe >= 0 || source->held.used > 0 || source == relay->speaker) {
            relay->sources[kept++] = source;
        } else {
            free(source->held.data);
            free(source);
        }
    }
    relay->size = kept;
}

static void write_out(struct relay *relay, const char *data, size_t bytes)
{
    while (bytes > 0 && !relay->error) {
        ssize_t written = write(relay->output, data, bytes);
        if (written >= 0) {
            data += written;
            bytes -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){relay->output, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            relay->error = errno;
            eventfd_write(relay->news, 1);
        }
    }
}

static void write_tagged(struct relay *relay, const struct source *source, size_t bytes)
{
    const char *end = source->held.data + bytes;
    bool tagged = relay->speaker == source;
    for (const char *line = source->held.data; line < end; tagged = false) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *next = newline ? newline + 1 : end;
        if (!tagged)
            buffer_append(&relay->staged, source->tag, strlen(source->tag));
        buffer_append(&relay->staged, line, (size_t)(next - line));
        line = next;
    }
    write_out(relay, relay->staged.data, relay->staged.used);
    relay->staged.used = 0;
}

static void show(struct relay *relay, struct source *source, size_t bytes)
{
    if (relay->speaker && relay->speaker != source && !relay->speaker->binary)
        write_out(relay, "\n", 1);
    if (relay->tag)
        write_tagged(relay, source, bytes);
    else
        write_out(relay, source->held.data, bytes);
    relay->speaker = source->held.data[bytes - 1] == '\n' ? NULL : source;
    relay->spoke = clock_ms();
    buffer_consume(&source->held, bytes);
}

/* Shows what of a source may be shown at `now`. Returns when the rest may, with no more input. */
static int64_t offer(struct relay *relay, struct source *source, int64_t now)
{
    size_t held = source->held.used;
    if (held == 0)
        return NEVER;
    const struct source *speaker = relay->speaker;
    if (speaker && speaker != source && speaker->pipe >= 0 && now < relay->spoke + TURN_MS)
        return relay->spoke + TURN_MS;
    const char *newline = memrchr(source->held.data, '\n', held);
    size_t whole = newline ? (size_t)(newline + 1 - source->held.data) : 0;
    int64_t prompt = source->total % STDIO_BLOCK_BYTES ? source->heard + PROMPT_MS : NEVER;
    bool all = relay->opened == 1 || source->pipe < 0 || (speaker == source && whole == 0) ||
               held - whole >= CHUNK_BYTES || now >= prompt;
    if (all || whole > 0)
        show(relay, source, all ? held : whole);
    return source->held.used > 0 ? prompt : NEVER;
}

/* The speaker goes first, to end its line; the others follow in a ring, so that none starves. */
static int64_t offer_all(struct relay *relay, int64_t now)
{
    int first = 0;
    while (relay->speaker && relay->sources[first] != relay->speaker)
        first++;
    int64_t next = NEVER;
    for (int i = 0; i < relay->size; i++) {
        int64_t due = offer(relay, relay->sources[(first + i) % relay->size], now);
        next = MIN(next, due);
    }
    return next;
}

static void close_source(struct relay *relay, struct source *source)
{
    close(source->pipe);
    source->pipe = -1;
    relay->open_pipes--;
}

static bool read_source(struct relay *relay, struct source *source, size_t most, int64_t now)
{
    char *space = buffer_reserve(&source->held, most);
    ssize_t bytes = TEMP_FAILURE_RETRY(read(source->pipe, space, most));
    if (bytes <= 0)
        return false;
    source->binary = source->binary || memchr(space, '\0', (size_t)bytes);
    if (bytes <= COMPLAINT_MOST && takeover_guard_shows_in(space, (size_t)bytes))
        relay->saw_guard = true;
    source->held.used += (size_t)bytes;
    source->total += (size_t)bytes;
    source->heard = now;
    return true;
}

/* Takes what is in the pipes now. A process that a rank left running may write more, and would be
 * killed for it if nobody read on. */
static void cut_off(struct relay *relay, int64_t now)
{
    for (int i = 0; i < relay->size; i++) {
        struct source *source = relay->sources[i];
        if (source->pipe < 0)
            continue;
        int waiting;
        if (ioctl(source->pipe, FIONREAD, &waiting) == 0 && waiting > 0)
            read_source(relay, source, (size_t)waiting, now);
        if (source->held.used > 0)
            show(relay, source, source->held.used);
        helper_copy(source->pipe, relay->output);
        close_source(relay, source);
    }
}

/* Waits until `deadline` at most, reads what has come, and returns the time. */
static int64_t read_sources(struct relay *relay, int64_t deadline)
{
    for (int i = 0; i < relay->size; i++) {
        const struct source *source = relay->sources[i];
        int pipe = source->held.used < HELD_MOST ? source->pipe : -1;
        relay->events[i] = (struct pollfd){pipe, POLLIN, 0};
    }
    relay->events[relay->size] = (struct pollfd){relay->call, POLLIN, 0};
    poll_until(relay->events, (nfds_t)relay->size + 1, deadline);
    int64_t now = clock_ms();
    for (int i = 0; i < relay->size; i++) {
        short events = relay->events[i].revents;
        if (events &&
            !((events & POLLIN) && read_source(relay, relay->sources[i], CHUNK_BYTES, now)))
            close_source(relay, relay->sources[i]);
    }
    return now;
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    int64_t due = NEVER;
    int64_t last_call = NEVER;
    adopt_new_sources(relay);
    while (relay->open_pipes > 0 || last_call == NEVER) {
        int64_t now = read_sources(relay, MIN(due, last_call));
        if (relay->events[relay->size].revents) {
            eventfd_read(relay->call, &(eventfd_t){0});
            if (relay->stopping && last_call == NEVER)
                last_call = now + LINGER_MS;
            adopt_new_sources(relay);
        }
        if (now >= last_call)
            cut_off(relay, now);
        due = offer_all(relay, now);
        free_spent_sources(relay);
    }
    relay->done = true;
    eventfd_write(relay->news, 1);
    return NULL;
}

void relay_start(struct relay *relay)
{
    pthread_t thread;
    struct reason why;
    if (!thread_start(run, relay, &thread, &why))
        die(STATUS_FAILURE, "%s", why.text);
    pthread_detach(thread);
}

void relay_stop(struct relay *relay)
{
    relay->stopping = true;
    eventfd_write(relay->call, 1);
}

bool relay_is_done(const struct relay *relay)
{
    return relay->done;
}

bool relay_ended_mid_line(const struct relay *relay)
{
    return relay->done && relay->speaker;
}

bool relay_saw_guard(const struct relay *relay)
{
    return relay->saw_guard;
}

int relay_error(const struct relay *relay)
{
    return relay->error;
}
