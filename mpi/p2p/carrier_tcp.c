/* The tcp route. */
#include <sys/resource.h>
#include <unistd.h>

#include "locality/clock.h"
#include "p2p/parley.h"
#include "p2p/protocol.h"
#include "runtime/job.h"
#include "transport/tcp.h"

enum {
    PASSES_PER_POLL = 8,        /* a system call takes as long as several looks at memory */
    PASSES_PER_IDLE_POLL = 256, /* where TCP only waits for a first caller */
};

static int listener = -1;
static bool running, resumed;
static bool needed; /* for some peer, and not just for ports and parleys */

static void on_called(struct process_id id, struct link *link)
{
    if (parley_called(peer_of_caller(id), link))
        return;
    needed = true;
    carrier_called(&tcp_carrier, id, link);
}

/* Each peer may take a socket, and two while both ends call. Where those could crowd out the
 * program's own files, they come on top of its limit, as far as the hard one allows. */
static void make_room_for_sockets(void)
{
    rlim_t sockets = 2 * (rlim_t)job.size;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || sockets <= limit.rlim_cur / 2)
        return;
    limit.rlim_cur = size_min(limit.rlim_cur + sockets, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool tcp_carrier_answer(struct reason *why)
{
    static const struct link_events events = {.called = on_called,
                                              .packet = parley_tcp_packet,
                                              .rest = incoming_rest,
                                              .lost = parley_tcp_lost,
                                              .starved = carrier_starved};
    if (running)
        return true;
    make_room_for_sockets();
    const struct peer *me = job.peers[job.rank];
    struct tcp_setup setup = {.me = me->id,
                              .key = job.key,
                              .endpoint = me->card.tcp,
                              .listener = listener,
                              .timeout = settings.connect_timeout * SECOND,
                              .patience = (int)settings.tcp_timeout,
                              .lingers = resumed,
                              .events = &events};
    running = tcp_start(&setup, why);
    if (running)
        carrier_activate(&tcp_carrier);
    return running;
}

void routes_expect_callers(void)
{
    struct reason why;
    if (listener >= 0)
        tcp_carrier_answer(&why);
}

/* A rank that cannot listen is an error only once some peer needs the network. */
static void open_listener(uint64_t kernel, struct card *card)
{
    struct reason why;
    if (listener < 0)
        tcp_endpoint_open(kernel, &card->tcp, &listener, &why);
}

static bool serves(const struct peer *peer, struct reason *why)
{
    const struct peer *me = job.peers[job.rank];
    const struct peer *deaf = me->card.tcp.port ? peer : me;
    return deaf->card.tcp.port ||
           refuse(why, "no TCP port could be opened on rank %d", (int)deaf->id.rank);
}

static bool prepare(const struct peer *peer, struct reason *why)
{
    (void)peer;
    needed = true;
    return tcp_carrier_answer(why);
}

static struct link *call(struct peer *peer)
{
    return tcp_connect(peer->id, &peer->card.tcp, peer_key(peer));
}

static void describe(const struct peer *peer, struct reason *proof)
{
    (void)peer;
    reason_write(proof, "the peer answered the challenge");
}

/* A program that seldom calls MPI makes few passes, and its callers must not wait for hundreds. */
static bool clock_has_ticked(void)
{
    static struct timespec last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    bool ticked = now.tv_nsec != last.tv_nsec || now.tv_sec != last.tv_sec;
    last = now;
    return ticked;
}

static bool poll_sockets(bool patient)
{
    static unsigned passes;
    bool hurried = (needed && (!routes_have_neighbours() || job.crowded)) ||
                   doorbell_is_armed(own_doorbell) || parleys_busy() ||
                   (!patient && clock_has_ticked());
    if (!hurried && ++passes % (needed ? PASSES_PER_POLL : PASSES_PER_IDLE_POLL))
        return false;
    bool moved = tcp_poll(patient && !job.crowded);
    if (moved)
        passes = PASSES_PER_POLL - 1;
    return parleys_poll() || moved;
}

static void stop(void)
{
    parleys_stop();
    if (running)
        tcp_stop();
    else if (listener >= 0)
        close(listener);
    listener = -1;
    running = needed = false;
}

void tcp_carrier_resume(int spare)
{
    listener = spare;
    resumed = true;
}

const struct carrier tcp_carrier = {
    .route = ROUTE_TCP,
    .name = "tcp",
    .open = open_listener,
    .serves = serves,
    .prepare = prepare,
    .connect = call,
    .describe = describe,
    .poll = poll_sockets,
    .arm = tcp_arm,
    .stop = stop,
};
