#include "rank.h"

#include "p2p/host.h"
#include "runtime/error.h"
#include "runtime/progress.h"

enum { LINK_PIECE = 4096, SPARE_MEMORY = 1 << 20, WINDOW = 1 << 16 };

static const void *const no_gpu;
const void *const *_Atomic gpu_alarm = &no_gpu;
bool gpu_transfers_pending;
struct job job;

static struct task *tasks, **last_task = &tasks;

void error_fatal(const char *format, ...)
{
    (void)format;
    fuzz_refuse();
}

void error_describe(const char *format, ...)
{
    (void)format;
}

void *allocate_or_abort(size_t bytes)
{
    CHECK(bytes <= largest_request);
    if (bytes > SPARE_MEMORY)
        fuzz_refuse();
    return malloc(bytes);
}

void progress_schedule(struct task *task)
{
    task->next = NULL;
    *last_task = task;
    last_task = &task->next;
}

bool routes_poll(bool patient)
{
    (void)patient;
    return false;
}

bool peer_is_foreign(const struct peer *peer)
{
    return peer->id.job != job.id;
}

bool peer_is_neighbour(const struct peer *peer)
{
    return peer->id.rank == job.rank;
}

bool peer_shares_host(const struct peer *peer)
{
    return !peer_is_foreign(peer);
}

static bool reserve(struct link *link, size_t wanted, struct room *room)
{
    static char piece[LINK_PIECE];
    *room = (struct room){piece, size_min(wanted, sizeof piece)};
    return ((struct sink *)link)->room > 0;
}

static void commit(struct link *link, const void *head, const struct room *room, const void *source)
{
    (void)head;
    struct sink *sink = (struct sink *)link;
    if (source)
        memcpy(room->payload, source, room->bytes);
    sink->room--;
    sink->bytes += room->bytes;
}

struct sink sink_with_room(int packets)
{
    static const struct link_ops ops = {.reserve = reserve, .commit = commit};
    return (struct sink){.link.ops = &ops, .room = packets};
}

void rank_start(void)
{
    static struct peer me, peer = {.id.rank = PEER}, *peers[] = {&me, &peer};
    job = (struct job){.size = 2, .peers = peers};
    settings.eager_limit = LINK_PIECE * 2;
    settings.fabric_timeout = 1;
    settings.buffer_limit = SPARE_MEMORY;
    me.card = peer.card = (struct card){.window = WINDOW, .job_size = 2};
}

struct channel *rank_connect(struct sink *sink)
{
    channel_new(job.peers[job.rank])->link = &sink->link;
    struct channel *channel = channel_new(job.peers[PEER]);
    channel->route = ROUTE_IVSHMEM;
    channel->link = &sink->link;
    return channel;
}

void rank_progress(void)
{
    channels_progress(false);
    for (struct task *task; (task = tasks);) {
        if (!(tasks = task->next))
            last_task = &tasks;
        task->run(task);
    }
}

/* A ring's line has this much to read whatever the packet's length. */
void *payload_new(struct input start, size_t bytes)
{
    bytes = size_max(bytes, RING_LINE_PAYLOAD);
    void *payload = malloc(bytes);
    CHECK(payload);
    input_take(&start, payload, bytes);
    return payload;
}
