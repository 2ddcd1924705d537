/* The receiving half of the protocol. A packet may have come through a region, to which any guest
 * can write, so none may lead outside the buffers of the transfers that it names. */
#include "locality/clock.h"
#include "p2p/arrival.h"
#include "p2p/direct.h"
#include "p2p/farewell.h"
#include "p2p/protocol.h"
#include "p2p/small_copy.h"
#include "p2p/ticket.h"
#include "p2p/zero_copy.h"
#include "runtime/error.h"
#include "runtime/job.h"

enum {
    STALL_TIME = 20 * MICROSECOND, /* of silence, after which a sender is taken to be computing */
    PATIENCE = 16, /* polls for which bulk data may wait in the link for its receive */
};

static struct transfer_queue reading;
static int64_t silent_since;

static inline void check_packet(const struct channel *channel, bool sound)
{
    if (unlikely(!sound))
        error_fatal("a packet of rank %d was damaged on its way to this rank",
                    (int)channel->peer->id.rank);
}

__attribute__((noinline)) static void store_bulk(struct link *link, char *to, const void *piece,
                                                 size_t bytes, size_t whole)
{
    enum copy_method method = whole >= COPY_CACHE_LIMIT ? COPY_STREAMING : COPY_CACHED;
    if (link->ops->take)
        link->ops->take(link, method, to, piece, bytes);
    else
        copy_bulk(method, to, piece, bytes);
}

/* Takes the next piece of the message. What the buffer has no room for is dropped. */
static ALWAYS_INLINE void store(const struct channel *channel, struct transfer *receive,
                                const void *piece, size_t bytes)
{
    size_t at = receive->moved, room = receive->outcome.bytes;
    receive->moved += bytes;
    if (at >= room)
        return;
    bytes = size_min(bytes, room - at);
    if (unlikely(receive->gpu))
        gpu_receive_write(receive, piece, bytes);
    else if (unlikely(receive->kernel))
        receive->kernel(piece, receive->operand + at, receive->data.base + at, bytes);
    else if (unlikely(piece == receive->data.base + at) && !receive->data.type)
        return; /* see incoming_rest */
    else if (bytes >= COPY_BULK_BYTES && !receive->data.type)
        store_bulk(channel->link, receive->data.base + at, piece, bytes, room);
    else if (at == 0)
        data_unpack_small(&receive->data, bytes, piece);
    else
        data_unpack_on_host(&receive->data, at, bytes, piece);
}

static ALWAYS_INLINE void fill(struct channel *channel, struct transfer *receive, const void *piece,
                               size_t bytes)
{
    store(channel, receive, piece, bytes);
    if (receive->moved < receive->outcome.sent_bytes) {
        receive->state = RECEIVE_FILLING;
        channel->filling = receive;
        return;
    }
    channel->filling = NULL;
    repay(channel, receive->outcome.sent_bytes);
    transfer_finish(receive);
}

__attribute__((noinline)) static void buffer(struct channel *channel, struct arrival *arrival,
                                             const void *piece, size_t bytes)
{
    bytes = size_min(bytes, arrival->offer.bytes - arrival->received);
    copy_small(arrival->data + arrival->received, piece, bytes);
    arrival->received += bytes;
    channel->buffering = arrival->received < arrival->offer.bytes ? arrival : NULL;
}

static void confirm_and_finish(struct transfer *receive)
{
    struct packet_head head = {.ticket = receive->peer_ticket, .kind = PACKET_TAKEN};
    channel_send_control(receive->channel, head, 0);
    transfer_finish(receive);
}

/* Reads what is still missing from the sender's memory. */
static bool read_across(struct transfer *receive)
{
    const struct cma_offer *offer = channel_cma(receive->channel->peer);
    if (!offer)
        return false;
    size_t at = receive->moved;
    int refusal = cma_read(offer, receive->data.base + at, receive->peer_address + at,
                           receive->outcome.bytes - at);
    if (refusal)
        channel_cma_refused(receive->channel, refusal);
    return !refusal;
}

/* `keys` has been sent only over a link that can use them. A loan takes their place. */
static void accept_offer(struct channel *channel, struct transfer *receive,
                         const struct offer *offer, const void *keys)
{
    receive->channel = channel;
    receive->peer_ticket = offer->ticket;
    receive->peer_address = offer->address;
    if (!receive->outcome.bytes || (offer->address && channel->route == ROUTE_SELF)) {
        store(channel, receive, (const void *)(uintptr_t)offer->address, offer->bytes);
        confirm_and_finish(receive);
        return;
    }
    receive->state = RECEIVE_GRANTED;
    if (unlikely(offer->loan_bytes) && gpu_receive_borrow(receive, keys, confirm_and_finish))
        return;
    if (channel->link->memory && zero_copy_accept(receive, keys, confirm_and_finish))
        return;
    if (channel->link->direct && direct_accept(receive))
        return;
    bool readable = offer->address && !receive->data.type && !receive->kernel && !receive->gpu &&
                    channel_cma(channel->peer);
    if (readable && job.crowded && read_across(receive)) {
        confirm_and_finish(receive);
        return;
    }
    receive->ticket = ticket_issue(receive);
    receive->state = readable ? RECEIVE_READING : RECEIVE_GRANTED;
    if (readable) {
        queue_append(&reading, receive);
        silent_since = 0;
    }
    struct packet_head head = {.ticket = offer->ticket,
                               .amount = receive->outcome.bytes,
                               .kind = readable ? PACKET_GRANT_READING : PACKET_GRANT};
    channel_send_control(channel, head, receive->ticket);
}

static void end_granted(struct transfer *receive)
{
    ticket_end(receive->ticket);
    if (receive->state == RECEIVE_READING && receive->peer_address)
        queue_remove(&reading, receive);
    if (receive->state == RECEIVE_READING)
        confirm_and_finish(receive);
    else
        transfer_finish(receive);
}

bool incoming_rescue(bool anything_moved)
{
    struct transfer *receive = reading.first;
    if (likely(!receive))
        return false;
    if (anything_moved) {
        silent_since = 0;
        return false;
    }
    int64_t now = clock_now();
    if (!silent_since)
        silent_since = now;
    if (now - silent_since < STALL_TIME)
        return false;
    if (read_across(receive)) {
        end_granted(receive);
    } else {
        queue_remove(&reading, receive);
        receive->peer_address = 0;
    }
    return true;
}

static ALWAYS_INLINE struct transfer *take_receive(struct envelope sent, size_t bytes)
{
    struct match_receive *found = match_find_receive(sent);
    if (!found)
        return NULL;
    match_remove_receive(found);
    struct transfer *receive = container_of(found, struct transfer, match);
    receive->outcome = outcome_of(sent, bytes, receive->data.bytes);
    return receive;
}

static void on_offer(struct channel *channel, struct envelope envelope, const void *payload)
{
    struct offer offer;
    memcpy(&offer, payload, sizeof offer);
    check_packet(channel, offer.ticket && !(offer.loan_bytes && channel->route == ROUTE_IVSHMEM));
    const char *keys = (const char *)payload + sizeof offer;
    struct transfer *receive = take_receive(envelope, offer.bytes);
    if (receive)
        accept_offer(channel, receive, &offer, keys);
    else
        memcpy(arrival_new(channel, envelope, offer)->data, keys,
               channel->link->memory ? sizeof(struct remote_keys) : offer.loan_bytes);
}

static struct transfer *find_granted(const struct channel *channel, uint64_t ticket)
{
    struct transfer *receive = ticket_find(ticket);
    return receive && receive->state >= RECEIVE_GRANTED && receive->channel == channel ? receive
                                                                                       : NULL;
}

static void on_data(const struct channel *channel, uint64_t ticket, const void *payload,
                    size_t bytes)
{
    struct transfer *receive = find_granted(channel, ticket);
    if (!receive)
        return;
    store(channel, receive, payload, bytes);
    if (receive->moved >= receive->outcome.bytes)
        end_granted(receive);
}

char *incoming_rest(void *owner, void *raw_head, size_t bytes)
{
    const struct channel *channel = owner;
    struct packet_head *head = raw_head;
    if (head->kind == PACKET_EAGER)
        head->kind = PACKET_MORE;
    const struct transfer *receive = head->kind == PACKET_MORE ? channel->filling
                                     : head->kind == PACKET_DATA
                                         ? find_granted(channel, head->ticket)
                                         : NULL;
    if (!receive || receive->data.type || receive->kernel || receive->gpu ||
        receive->moved + bytes > receive->outcome.bytes)
        return NULL;
    return receive->data.base + receive->moved;
}

/* The message that a REVOKE, RECALL or DOUBT means, unless a receive has taken it. */
static struct arrival *find_regretted(struct channel *channel, const struct packet_head *head,
                                      uint64_t ticket)
{
    struct arrival *arrival =
        arrival_named(channel, head->kind == PACKET_RECALL ? 0 : ticket, head->eager_bytes);
    return arrival && envelope_accepts(&head->envelope, &arrival->match.links[0].key) ? arrival
                                                                                      : NULL;
}

static void on_regret(struct channel *channel, const struct packet_head *head, const void *payload)
{
    struct packet_head answer = {.kind = PACKET_TAKEN};
    memcpy(&answer.ticket, payload, sizeof answer.ticket);
    struct arrival *arrival = find_regretted(channel, head, answer.ticket);
    bool revoked = arrival && !arrival->claimed;
    if (revoked) {
        check_packet(channel, arrival != channel->buffering);
        if (head->kind == PACKET_RECALL)
            repay(channel, arrival->offer.bytes);
        match_remove_message(&arrival->match);
        arrival_free(arrival);
        answer.kind = PACKET_REVOKED;
    }
    if (revoked || head->kind == PACKET_RECALL)
        channel_send_control(channel, answer, 0);
}

static void on_doubt(struct channel *channel, const struct packet_head *head, const void *payload)
{
    struct packet_head answer = {.kind = PACKET_UNWANTED};
    memcpy(&answer.ticket, payload, sizeof answer.ticket);
    if (find_regretted(channel, head, answer.ticket) && !partitioned_will_take(head->envelope))
        channel_send_control(channel, answer, 0);
}

__attribute__((noinline)) static void
on_other(struct channel *channel, const struct packet_head *head, const void *payload, size_t bytes)
{
    switch (head->kind) {
    case PACKET_MORE:
        if (channel->filling)
            fill(channel, channel->filling, payload, bytes);
        else if (channel->buffering)
            buffer(channel, channel->buffering, payload, bytes);
        break;
    case PACKET_CREDIT:
        channel->credit += (int64_t)size_min(head->amount, 2 * LARGEST_WINDOW);
        break;
    case PACKET_OFFER:
        on_offer(channel, head->envelope, payload);
        break;
    case PACKET_DATA:
        on_data(channel, head->ticket, payload, bytes);
        break;
    case PACKET_REVOKE:
    case PACKET_RECALL:
        on_regret(channel, head, payload);
        break;
    case PACKET_GOODBYE:
        channel->parted = true;
        break;
    case PACKET_ASK:
        farewell_asked(channel, head->ticket);
        break;
    case PACKET_FAREWELL:
        farewell_heard(channel, head->ticket);
        break;
    case PACKET_DOUBT:
        on_doubt(channel, head, payload);
        break;
    default:
        check_packet(channel, head->kind != PACKET_GRANT_DIRECT || channel->link->direct);
        outgoing_answered(channel, head, payload);
    }
}

/* A peer that is one step ahead sends its next message just before the receive is posted. Leaving
 * that in the link for a moment saves a copy. Patience that was in vain is not shown again until a
 * message finds its receive waiting. */
bool incoming_is_early(void *owner, const void *raw_head)
{
    struct channel *channel = owner;
    struct packet_head head;
    memcpy(&head, raw_head, sizeof head);
    if (head.kind != PACKET_EAGER)
        return false;
    if (match_find_receive(head.envelope)) {
        channel->polls_waited = 0;
        return false;
    }
    if (channel->polls_waited == PATIENCE)
        return false;
    channel->polls_waited++;
    return true;
}

/* No rank has credit for more than this one's window. A process at a port does not know that yet,
 * but sends little. */
__attribute__((noinline)) static struct arrival *begin_arrival(struct channel *channel,
                                                               const struct packet_head *head)
{
    enum { MOST_AT_A_PORT = 64 << 20 };
    size_t most = size_max(job.peers[job.rank]->card.window, MOST_AT_A_PORT);
    check_packet(channel, !channel->buffering && head->eager_bytes <= most);
    return arrival_new(channel, head->envelope, (struct offer){.bytes = head->eager_bytes});
}

void incoming_packet(void *channel, const void *raw_head, const void *payload, size_t bytes)
{
    struct packet_head head;
    memcpy(&head, raw_head, sizeof head);
    if (head.kind != PACKET_EAGER) {
        on_other(channel, &head, payload, bytes);
        return;
    }
    note_eager_heard(channel, head.envelope);
    struct transfer *receive = take_receive(head.envelope, head.eager_bytes);
    if (receive)
        fill(channel, receive, payload, bytes);
    else
        buffer(channel, begin_arrival(channel, &head), payload, bytes);
}

__attribute__((noinline)) static void consume(struct transfer *receive, struct arrival *arrival)
{
    struct channel *channel = arrival->channel;
    receive->outcome =
        outcome_of(arrival->match.links[0].key, arrival->offer.bytes, receive->data.bytes);
    if (arrival->offer.ticket) {
        accept_offer(channel, receive, &arrival->offer, arrival->data);
    } else if (channel->buffering == arrival) {
        channel->buffering = NULL;
        fill(channel, receive, arrival->data, arrival->received);
    } else {
        store(channel, receive, arrival->data, arrival->received);
        repay(channel, arrival->received);
        transfer_finish(receive);
    }
    arrival_free(arrival);
}

static inline void begin(struct transfer *receive)
{
    receive->done = receive->cancelled = false;
    receive->moved = 0;
    receive->state = RECEIVE_POSTED;
    receive->gpu = NULL;
    if (gpu_is_possible())
        gpu_receive_begin(receive);
}

ALWAYS_INLINE void transfer_post(struct transfer *receive, struct envelope wanted)
{
    begin(receive);
    struct match_message *found = match_find_message(wanted);
    if (!found) {
        match_add_receive(&receive->match, wanted);
        return;
    }
    match_remove_message(found);
    consume(receive, (struct arrival *)found);
}

void transfer_receive_reduced(struct transfer *receive, struct envelope wanted, struct data into,
                              op_kernel *kernel, const void *operand)
{
    receive->data = into;
    receive->kernel = kernel;
    receive->operand = operand;
    transfer_post(receive, wanted);
}

void transfer_receive_arrival(struct transfer *receive, struct arrival *claimed, struct data data)
{
    receive->data = data;
    receive->kernel = NULL;
    begin(receive);
    consume(receive, claimed);
}

void transfer_cancel(struct transfer *transfer)
{
    if (transfer->done)
        return;
    if (transfer->state < RECEIVE_POSTED) {
        outgoing_cancel(transfer);
    } else if (transfer->state == RECEIVE_POSTED) {
        match_remove_receive(&transfer->match);
        transfer->outcome = (struct outcome){0};
        transfer->cancelled = true;
        transfer_finish(transfer);
    }
}

bool transfer_can_be_abandoned(const struct transfer *transfer)
{
    enum transfer_state state = transfer->state;
    return state == SEND_EAGER || state == SEND_TO_OFFER || state == SEND_OFFERED ||
           state == SEND_RECALLING || state == RECEIVE_POSTED;
}

void transfer_abandon(struct transfer *transfer)
{
    if (!transfer->done && (transfer->state == SEND_OFFERED || transfer->state == SEND_RECALLING))
        outgoing_answered(transfer->channel,
                          &(struct packet_head){.ticket = transfer->ticket, .kind = PACKET_REVOKED},
                          NULL);
    else
        transfer_cancel(transfer);
}

struct arrival *arrival_find(struct envelope wanted, struct outcome *outcome)
{
    struct arrival *arrival = (struct arrival *)match_find_message(wanted);
    if (arrival)
        *outcome = outcome_of(arrival->match.links[0].key, arrival->offer.bytes, SIZE_MAX);
    return arrival;
}
