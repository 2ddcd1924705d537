#include "p2p/channel.h"
#include "p2p/arrival.h"

#include <stdlib.h>

#include "p2p/carrier.h"
#include "p2p/farewell.h"
#include "p2p/protocol.h"
#include "p2p/ticket.h"
#include "runtime/error.h"
#include "runtime/job.h"

struct control {
    struct control *next;
    struct packet_head head;
    uint64_t ticket;
};

struct channel *channels;
static struct channel *busy_channels;

struct channel *channel_new(struct peer *peer)
{
    struct channel *channel = allocate_or_abort(sizeof *channel);
    *channel = (struct channel){.peer = peer, .next = channels};
    channel_set_windows(channel);
    peer->channel = channel;
    threadsafe_enter(); /* see route_traffic */
    channels = channel;
    threadsafe_leave();
    return channel;
}

void channel_take_link(struct channel *channel, const struct carrier *carrier, struct link *link)
{
    channel->carrier = carrier;
    channel->route = carrier->route;
    channel->shm = carrier->route == ROUTE_IVSHMEM ? (struct shm_link *)link : NULL;
    channel->link = link;
    link->owner = channel;
}

static size_t room_for_messages(void)
{
    return (size_t)settings.buffer_limit - arrivals_pool_limit();
}

/* Few programs send much to their own rank, so in a small job the others get most of its share. */
uint32_t channel_window_to_give(void)
{
    enum { MOST_FOR_SELF = 8 }; /* as a part of the room */
    size_t room = room_for_messages(), ranks = (size_t)job.size;
    size_t window = ranks > 1 && ranks < MOST_FOR_SELF ? (room - room / MOST_FOR_SELF) / (ranks - 1)
                                                       : room / ranks;
    return (uint32_t)size_min(window, LARGEST_WINDOW);
}

/* The ranks of a larger job share what the receiver has for those of its own. */
static int64_t window_between(const struct card *sender, const struct card *receiver)
{
    int64_t window = receiver->window;
    if (sender == receiver)
        return (int64_t)size_min(receiver->window,
                                 room_for_messages() - (size_t)window * (size_t)(job.size - 1));
    return sender->job_size > receiver->job_size ? window * receiver->job_size / sender->job_size
                                                 : window;
}

/* Until a foreign peer has been described, all that it gets is the few words at a port. */
void channel_set_windows(struct channel *channel)
{
    const struct card *mine = &job.peers[job.rank]->card, *theirs = &channel->peer->card;
    int64_t window = theirs->job_size ? window_between(mine, theirs) : LARGEST_WINDOW;
    channel->credit += window - channel->window;
    channel->window = window;
    channel->repay_at = theirs->job_size ? window_between(theirs, mine) / 4 : 0;
}

void channel_set_busy(struct channel *channel)
{
    if (channel->busy)
        return;
    channel->busy = true;
    channel->next_busy = busy_channels;
    busy_channels = channel;
}

static bool try_control(struct link *link, const struct packet_head *head, uint64_t ticket)
{
    struct room room;
    if (!link->ops->reserve(link, ticket ? sizeof ticket : 0, &room))
        return false;
    link->ops->commit(link, head, &room, &ticket);
    return true;
}

void channel_send_control(struct channel *channel, struct packet_head head, uint64_t ticket)
{
    if (!channel->first_control && try_control(channel->link, &head, ticket))
        return;
    struct control *control = allocate_or_abort(sizeof *control);
    *control = (struct control){NULL, head, ticket};
    *(channel->first_control ? &channel->last_control->next : &channel->first_control) = control;
    channel->last_control = control;
    channel_set_busy(channel);
}

void channel_drop_controls(struct channel *channel)
{
    for (struct control *control; (control = channel->first_control); free(control))
        channel->first_control = control->next;
}

static bool push_controls(struct channel *channel)
{
    bool moved = false;
    struct control *control;
    while ((control = channel->first_control) &&
           try_control(channel->link, &control->head, control->ticket)) {
        channel->first_control = control->next;
        free(control);
        moved = true;
    }
    return moved;
}

static bool push_busy_channels(void)
{
    bool moved = false;
    for (struct channel **place = &busy_channels, *channel; (channel = *place);) {
        moved |= push_controls(channel);
        moved |= outgoing_push(channel);
        if (unlikely(channel->to_answer))
            farewell_answer(channel);
        channel->busy =
            channel->first_control || channel->starting.first || channel->streaming.first;
        if (channel->busy)
            place = &channel->next_busy;
        else
            *place = channel->next_busy;
    }
    return moved;
}

bool channels_progress(bool patient)
{
    bool moved = routes_poll(patient);
    if (busy_channels)
        moved |= push_busy_channels();
    if (unlikely(gpu_transfers_pending)) {
        gpu_transfers_poll();
        moved = true;
    }
    return incoming_rescue(moved) || moved;
}

bool channels_idle(void)
{
    return !busy_channels;
}

bool channels_drained(void)
{
    return !busy_channels && !tickets_outstanding();
}

void channels_free(enum channel_choice choice)
{
    arrivals_discard(choice);
    uint32_t place = 0;
    for (const struct transfer *transfer; (transfer = tickets_next(&place));)
        if (channel_is_among(transfer->channel, choice))
            ticket_end(transfer->ticket);
    for (struct channel **link = &busy_channels; *link;)
        if (channel_is_among(*link, choice))
            *link = (*link)->next_busy;
        else
            link = &(*link)->next_busy;
    for (struct channel **link = &channels, *channel; (channel = *link);) {
        if (!channel_is_among(channel, choice)) {
            link = &channel->next;
            continue;
        }
        *link = channel->next;
        channel_drop_controls(channel);
        farewell_forget_channel(channel);
        channel->peer->channel = NULL;
        free(channel->given_up);
        free(channel);
    }
}

const struct cma_offer *channel_cma(struct peer *peer)
{
    if (!peer_is_neighbour(peer))
        return NULL;
    struct channel *channel = channel_of(peer);
    if (channel->cma == CMA_UNTRIED) {
        bool allowed = peer->card.cma.pid && settings_allow(ROUTE_CMA);
        int refusal = allowed ? cma_probe(&peer->card.cma) : CMA_NOT_ALLOWED;
        channel->cma = refusal ? refusal : CMA_PROVED;
    }
    return channel->cma == CMA_PROVED ? &peer->card.cma : NULL;
}

void channel_cma_refused(struct channel *channel, int error)
{
    channel->cma = error;
    if (channel->shm->in_label)
        atomic_store(&channel->shm->in_label->note, error);
}

void channel_wake(struct peer *peer)
{
    if (peer_is_neighbour(peer))
        doorbell_ring(&channel_of(peer)->shm->mailbox->bell);
}
