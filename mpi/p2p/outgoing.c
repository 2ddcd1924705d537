/* The sending half of the protocol. */
#include "p2p/direct.h"
#include "p2p/protocol.h"
#include "p2p/ticket.h"
#include "p2p/zero_copy.h"
#include "runtime/job.h"

enum {
    SEND_AWAITS_TAKEN = SEND_CROSSING << 1,
    SEND_TO_RECALL = SEND_CROSSING << 2,
    SEND_DOUBTED = SEND_CROSSING << 3,
    SEND_UNWANTED = SEND_CROSSING << 4,
    SEND_REVOKING = SEND_CROSSING << 5,
};
enum { PIPELINE_DEPTH = 4, SMALLEST_PIECE = 8 << 10 };

_Static_assert(sizeof(struct keyed_offer) <= LINK_WHOLE_BYTES, "an offer is one packet");

/* A receiver that is waiting can copy one piece out while the next is copied in, so a message of
 * middling size is cut finer than the link would cut it. */
static size_t piece_wanted(const struct transfer *send)
{
    size_t left = send->expected - send->moved;
    bool awaited = (send->flags & (SEND_ATTENDED | SEND_CROSSING)) == SEND_ATTENDED;
    if (!send->channel->shm || !awaited || job.crowded)
        return left;
    size_t piece = size_max(send->expected / PIPELINE_DEPTH, SMALLEST_PIECE);
    return size_min(left, piece / SMALLEST_PIECE * SMALLEST_PIECE);
}

/* Sends the next piece of the data under `head`, if there is room. */
static bool send_piece(struct transfer *send, const struct packet_head *head)
{
    struct link *link = send->channel->link;
    struct room room;
    size_t wanted = piece_wanted(send);
    if (!link->ops->reserve(link, wanted, &room))
        return false;
    bool in_one_piece = !send->data.type && room.bytes && !send->gpu;
    if (unlikely(send->gpu))
        gpu_send_read(send, room.bytes, room.payload);
    else if (in_one_piece)
        room.bytes = size_max(room.bytes, size_min(wanted, link->ops->longest_loan));
    else
        data_pack_on_host(&send->data, send->moved, room.bytes, room.payload);
    link->ops->commit(link, head, &room, in_one_piece ? send->data.base + send->moved : NULL);
    send->moved += room.bytes;
    return true;
}

/* Two cores copying through the ring beat one reading across, so the address goes only with a send
 * that may be left alone: by its caller, or by the scheduler. */
static uint64_t address_to_offer(const struct transfer *send)
{
    const struct channel *channel = send->channel;
    bool may_stall = !(send->flags & SEND_ATTENDED) || job.crowded;
    bool worth_it = channel->link->direct || channel->route == ROUTE_SELF ||
                    (channel->route == ROUTE_SHM && may_stall);
    return worth_it && !send->data.type && !send->gpu ? (uintptr_t)send->data.base : 0;
}

static bool send_offer(struct transfer *send)
{
    if (unlikely(send->gpu) && gpu_send_lends(send))
        return gpu_send_offer(send);
    struct link *link = send->channel->link;
    struct room room;
    if (!link->ops->reserve(link, link->memory ? sizeof(struct keyed_offer) : sizeof(struct offer),
                            &room))
        return false;
    send->ticket = ticket_issue(send);
    struct packet_head head = {.envelope = send->match.link.key, .kind = PACKET_OFFER};
    struct keyed_offer offer = {
        .offer = {send->data.bytes, send->ticket, address_to_offer(send), 0}};
    send->region = link->memory ? zero_copy_offer(send, &offer) : NULL;
    link->ops->commit(link, &head, &room, &offer);
    return true;
}

static void end_rendezvous(struct transfer *send)
{
    ticket_end(send->ticket);
    region_release(send->region);
    transfer_finish(send);
}

bool transfer_recall(struct transfer *send)
{
    if (send->state != SEND_LEFT)
        return false;
    send->done = false;
    send->state = SEND_RECALLING;
    send->region = NULL;
    send->ticket = ticket_issue(send);
    struct packet_head head = {
        .envelope = send->match.link.key, .kind = PACKET_RECALL, .eager_bytes = send->ordinal};
    channel_send_control(send->channel, head, send->ticket);
    return true;
}

void transfer_note_sent(struct transfer *send, const struct peer *to, struct envelope envelope)
{
    send->cancelled = false;
    send->gpu = NULL;
    send->state = to ? SEND_LEFT : SEND_STREAMED;
    if (!to)
        return;
    send->channel = to->channel;
    send->match.link.key = envelope;
    send->ordinal = to->channel->eager_sent;
}

/* Each of these two takes one step with the oldest send of its queue, if it can. A send is not done
 * while the link still holds some of it: its caller might not come back to push that out. */
static bool step_starting(struct channel *channel, struct transfer *send)
{
    if (send->state == SEND_TO_OFFER) {
        if (!send_offer(send))
            return false;
        queue_remove(&channel->starting, send);
        send->state = SEND_OFFERED;
        channel->credit -= ENVELOPE_COST;
        return true;
    }
    if (send->state == SEND_EAGER || send->moved < send->expected) {
        struct packet_head head = {.envelope = send->match.link.key,
                                   .kind = send->state == SEND_EAGER ? PACKET_EAGER : PACKET_MORE,
                                   .eager_bytes = (uint32_t)send->expected};
        if (!send_piece(send, &head))
            return false;
        if (send->state == SEND_EAGER) {
            note_eager_sent(channel, head.envelope);
            send->ordinal = channel->eager_sent;
        }
        send->state = SEND_EAGER_MORE;
        return true;
    }
    if (channel->link->backlog)
        return false;
    queue_remove(&channel->starting, send);
    send->state = SEND_LEFT;
    if (unlikely(send->flags & SEND_TO_RECALL))
        return transfer_recall(send);
    transfer_finish(send);
    return true;
}

static bool step_streaming(struct channel *channel, struct transfer *send)
{
    if (send->moved < send->expected)
        return send_piece(send,
                          &(struct packet_head){.ticket = send->peer_ticket, .kind = PACKET_DATA});
    if (channel->link->backlog)
        return false;
    queue_remove(&channel->streaming, send);
    send->state = SEND_STREAMED;
    if (!(send->flags & SEND_AWAITS_TAKEN))
        end_rendezvous(send);
    return true;
}

bool outgoing_push(struct channel *channel)
{
    bool moved = false;
    while (channel->starting.first && step_starting(channel, channel->starting.first))
        moved = true;
    while (channel->streaming.first && step_streaming(channel, channel->streaming.first))
        moved = true;
    return moved;
}

void transfer_send(struct transfer *send, struct peer *to, struct envelope envelope,
                   struct data data, unsigned flags)
{
    struct channel *channel = channel_of(to);
    bool eager = !(flags & SEND_SYNCHRONOUS) && may_be_eager(channel, data.bytes) &&
                 !zero_copy_is_better(channel, &data);
    send->done = send->cancelled = false;
    send->outcome = (struct outcome){0};
    send->data = data;
    send->match.link.key = envelope;
    send->channel = channel;
    send->moved = 0;
    send->expected = data.bytes;
    send->flags = (uint8_t)flags;
    send->gpu = NULL;
    if (data_is_on_gpu(&data))
        eager = gpu_send_begin(send, eager);
    send->state = eager ? SEND_EAGER : SEND_TO_OFFER;
    if (eager)
        channel->credit -= eager_cost(data.bytes);
    count_message(channel, data.bytes);

    queue_append(&channel->starting, send);
    while (channel->starting.first && step_starting(channel, channel->starting.first))
        ;
    if (channel->starting.first)
        channel_set_busy(channel);
}

void outgoing_answered(struct channel *channel, const struct packet_head *head, const void *payload)
{
    struct transfer *send = ticket_find(head->ticket);
    if (!send || send->state >= RECEIVE_POSTED || send->channel != channel)
        return;
    if (send->state == SEND_OFFERED && head->kind != PACKET_UNWANTED)
        channel->credit += ENVELOPE_COST;
    if (head->kind == PACKET_TAKEN || head->kind == PACKET_REVOKED) {
        if (send->state == SEND_STREAMING)
            queue_remove(&channel->streaming, send);
        send->cancelled = head->kind == PACKET_REVOKED;
        end_rendezvous(send);
        return;
    }
    if (send->state != SEND_OFFERED)
        return;
    if (head->kind == PACKET_UNWANTED) {
        send->flags |= SEND_UNWANTED;
        return;
    }
    if (head->kind == PACKET_GRANT_DIRECT) {
        direct_send(send, head);
        return;
    }
    memcpy(&send->peer_ticket, payload, sizeof send->peer_ticket);
    send->expected = size_min(head->amount, send->data.bytes);
    if (head->kind == PACKET_GRANT_READING)
        send->flags |= SEND_AWAITS_TAKEN;
    send->state = SEND_STREAMING;
    queue_append(&channel->streaming, send);
    channel_set_busy(channel);
}

void outgoing_cancel(struct transfer *send)
{
    struct channel *channel = send->channel;
    if (send->state == SEND_OFFERED) {
        struct packet_head head = {.envelope = send->match.link.key, .kind = PACKET_REVOKE};
        send->flags |= SEND_REVOKING;
        channel_send_control(channel, head, send->ticket);
    } else if (send->state == SEND_EAGER_MORE) {
        send->flags |= SEND_TO_RECALL;
    } else if (send->state == SEND_EAGER || send->state == SEND_TO_OFFER) {
        if (send->state == SEND_EAGER)
            channel->credit += eager_cost(send->data.bytes);
        queue_remove(&channel->starting, send);
        send->cancelled = true;
        transfer_finish(send);
    }
}

/* A send that is being cancelled ends with the peer's answer, which is on its way. */
bool outgoing_is_unwanted(struct transfer *send)
{
    if (send->state != SEND_OFFERED || send->flags & SEND_REVOKING)
        return false;
    if (!(send->flags & SEND_DOUBTED)) {
        send->flags |= SEND_DOUBTED;
        struct packet_head head = {.envelope = send->match.link.key, .kind = PACKET_DOUBT};
        channel_send_control(send->channel, head, send->ticket);
    }
    return send->flags & SEND_UNWANTED;
}
