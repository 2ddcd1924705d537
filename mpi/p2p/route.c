#include "p2p/route.h"

#include <unistd.h>

#include "p2p/arrival.h"
#include "p2p/carrier.h"
#include "p2p/farewell.h"
#include "p2p/host.h"
#include "p2p/loss.h"
#include "p2p/protocol.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "runtime/progress.h"

enum { MOST_CARRIERS = ROUTE_TCP - ROUTE_IVSHMEM + 1 };

static const struct carrier *active[MOST_CARRIERS];
static int active_count;
static int neighbour_count;
static int spare_listener = -1;
static enum { FIRST_RUN, PAUSED, RESUMED } stage;

static struct peer *me(void)
{
    return job.peers[job.rank];
}

static void prove_cma(struct channel *channel)
{
    channel_cma(channel->peer);
    if (channel->shm->in_label)
        atomic_store(&channel->shm->in_label->note, channel->cma);
}

void route_revise(struct peer *peer)
{
    struct channel *channel = peer->channel;
    if (!channel)
        return;
    channel_set_windows(channel);
    channel->cma = CMA_UNTRIED;
    if (channel->shm)
        prove_cma(channel);
}

static struct channel *open_shm_channel(struct peer *peer, struct link *link)
{
    struct channel *channel = channel_new(peer);
    channel->shm = (struct shm_link *)link;
    channel->route = peer == me() ? ROUTE_SELF : ROUTE_SHM;
    channel->link = link;
    link->owner = channel;
    return channel;
}

static void on_shm_called(struct process_id id, struct link *link)
{
    prove_cma(link->owner ? link->owner : open_shm_channel(peer_of_caller(id), link));
}

int routes_open(uint64_t kernel, struct card *card)
{
    static const struct link_events events = {.called = on_shm_called,
                                              .early = incoming_is_early,
                                              .packet = incoming_packet,
                                              .lost = carrier_lost,
                                              .starved = carrier_starved};
    struct shm_setup setup = {
        .arena = job.arena.id ? &job.arena : NULL,
        .arena_lives_on = job.company > 0,
        .me = {job.id, job.rank},
        .pool_bytes = (size_t)settings.pool_size,
        .events = &events,
    };
    card->window = channel_window_to_give();
    struct reason why;
    if (!shm_start(&setup, &card->home, &why))
        return error_raise(MPI_ERR_NO_MEM, "%s", why.text);
    for (const struct carrier *const *carrier = carriers; *carrier; carrier++)
        if ((*carrier)->open && settings_allow((*carrier)->route))
            (*carrier)->open(kernel, card);
    if (job.size > 1 && settings_allow(ROUTE_TCP))
        spare_listener = tcp_listen(&card->spare_port);
    return MPI_SUCCESS;
}

void carrier_activate(const struct carrier *carrier)
{
    for (int i = 0; i < active_count; i++)
        if (active[i] == carrier)
            return;
    active[active_count++] = carrier;
}

bool routes_have_neighbours(void)
{
    return neighbour_count > 1 || host.joined;
}

int route_prepare(const struct peer *peer)
{
    if (peer_is_neighbour(peer))
        return MPI_SUCCESS;
    struct reason why;
    const struct carrier *carrier = carrier_of(peer);
    if (carrier)
        return carrier->prepare(peer, &why) ? MPI_SUCCESS
                                            : error_raise(MPI_ERR_OTHER, "%s", why.text);
    char objections[OBJECTIONS_BYTES];
    routes_objections(peer, objections);
    return error_raise(MPI_ERR_OTHER, "no route to rank %d: it shares no memory with this rank%s",
                       (int)peer->id.rank, objections);
}

bool route_is_gone(const struct peer *peer)
{
    if (peer_is_watched(peer))
        return false;
    if (!peer_is_neighbour(peer))
        return peer->channel && peer->channel->parted;
    /* A rank of this job that has finalized may yet resume. */
    enum arena_presence presence = arena_presence_of(&job.arena, peer->id.job, peer->id.rank);
    return peer_is_foreign(peer) ? presence != ARENA_ACTIVE : presence == ARENA_ENDED;
}

static void close_spare_listener(void)
{
    if (spare_listener >= 0)
        close(spare_listener);
    spare_listener = -1;
}

int routes_start(void)
{
    for (const struct carrier *const *carrier = carriers; *carrier; carrier++) {
        int error = (*carrier)->start ? (*carrier)->start() : MPI_SUCCESS;
        if (error)
            return error;
    }
    for (int rank = 0; rank < job.size; rank++) {
        int error = route_prepare(job.peers[rank]);
        if (error)
            return error;
        neighbour_count += peer_is_neighbour(job.peers[rank]);
    }
    if (neighbour_count == job.size)
        close_spare_listener();
    shm_size_rings((size_t)settings.ring_size, neighbour_count);
    if (job.crowded)
        shm_keep_cached();
    return MPI_SUCCESS;
}

struct channel *route_connect(struct peer *peer)
{
    struct reason why = {"out of memory"};
    const struct carrier *carrier = peer_is_neighbour(peer) ? NULL : carrier_of(peer);
    struct link *link = carrier ? carrier->connect(peer)
                                : (struct link *)shm_connect(peer->id, peer->card.home, &why);
    if (!link)
        carrier_starved(why.text);
    if (!carrier)
        return open_shm_channel(peer, link);
    carrier_called(carrier, peer->id, link);
    return peer->channel;
}

bool routes_poll(bool patient)
{
    bool moved = shm_poll(patient);
    if (likely(!active_count))
        return moved;
    if (unlikely(losses))
        losses_review();
    for (int i = 0; i < active_count; i++)
        moved |= active[i]->poll(patient);
    return moved;
}

void routes_arm(void)
{
    shm_arm();
    for (int i = 0; i < active_count; i++)
        if (active[i]->arm)
            active[i]->arm();
}

/* The job's last barrier sees to the traffic between its own ranks, but not to this. A peer may
 * still count a connection that this rank has given up, so every carrier's link gets a goodbye. */
void routes_say_goodbye(void)
{
    for (const struct carrier *const *carrier = carriers; stage == FIRST_RUN && *carrier; carrier++)
        if ((*carrier)->leave)
            (*carrier)->leave();
    struct waiter waiter = {0};
    for (struct channel *channel = channels; channel; channel = channel->next) {
        if (peer_is_watched(channel->peer))
            continue;
        if (!channel->shm && !channel->parted)
            channel_send_control(channel, (struct packet_head){.kind = PACKET_GOODBYE}, 0);
        while ((channel->busy || channel->link->backlog) && !route_is_gone(channel->peer))
            progress_wait(&waiter);
    }
}

void routes_pause(void)
{
    for (const struct carrier *const *carrier = carriers; *carrier; carrier++)
        (*carrier)->stop();
    active_count = 0;
    losses_forget();
    channels_free(WITH_CARRIERS);
    if (job.arena.id)
        arena_note_finalized(&job.arena);
    stage = PAUSED;
}

static void resume(void)
{
    for (int rank = 0; rank < job.size; rank++) {
        struct card *card = &job.peers[rank]->card;
        card->routes &= ~(1U << ROUTE_IVSHMEM | 1U << ROUTE_VERBS | 1U << ROUTE_OFI);
        card->host = card->fabrics = 0;
        card->tcp.port = neighbour_count == job.size ? 0 : card->spare_port;
    }
    tcp_carrier_resume(spare_listener);
    spare_listener = -1;
    farewell_withdraw();
    if (job.arena.id)
        arena_note_active(&job.arena);
    stage = RESUMED;
}

int routes_resume(void)
{
    if (stage == PAUSED)
        resume();
    for (int rank = 0; rank < job.size; rank++) {
        const struct peer *peer = job.peers[rank];
        if (!peer_is_neighbour(peer) && !carrier_of(peer))
            return error_raise(MPI_ERR_OTHER,
                               "no route to rank %d: after MPI_Finalize only shared memory and TCP "
                               "are left. Allow tcp in KITH_ROUTES, or start the first session "
                               "before MPI_Finalize",
                               rank);
        int error = route_prepare(peer);
        if (error)
            return error;
    }
    return MPI_SUCCESS;
}

void routes_stop(void)
{
    if (stage == RESUMED)
        tcp_carrier.stop();
    close_spare_listener();
    losses_forget();
    shm_stop();
    channels_free(ALL_CHANNELS);
    farewell_stop();
}
