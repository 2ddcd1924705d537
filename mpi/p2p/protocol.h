/* What the sending and the receiving half of the protocol offer to the channels, and share. */
#ifndef KITH_PROTOCOL_H
#define KITH_PROTOCOL_H

#include "gpu/transfer.h"
#include "p2p/channel.h"

enum transfer_state {
    SEND_EAGER,      /* in `starting`, nothing sent yet */
    SEND_EAGER_MORE, /* in `starting`, some or all of it committed */
    SEND_LEFT,       /* eager and done, but it could still be recalled */
    SEND_TO_OFFER,   /* in `starting` */
    SEND_OFFERED,
    SEND_RECALLING,
    SEND_STREAMING, /* in `streaming` */
    SEND_STREAMED,  /* the receiver may still be reading the buffer */
    RECEIVE_POSTED,
    RECEIVE_FILLING,
    RECEIVE_GRANTED,
    RECEIVE_READING, /* granted, and free to read what is missing */
};

static inline void transfer_finish(struct transfer *transfer)
{
    if (unlikely(transfer->gpu))
        gpu_transfer_end(transfer);
    transfer->done = true;
    if (transfer->finished)
        transfer->finished(transfer);
}

static inline bool may_be_eager(const struct channel *channel, size_t bytes)
{
    return bytes <= (size_t)settings.eager_limit && eager_cost(bytes) <= channel->credit;
}

static inline void count_message(struct channel *channel, size_t bytes)
{
    channel->sent.messages++;
    channel->sent.bytes += bytes;
}

/* Each end goes through the same eager messages in the same order. */
static inline void note_eager_sent(struct channel *channel, struct envelope envelope)
{
    channel->eager_sent++;
    channel->last_sent = envelope;
}

static inline void note_eager_heard(struct channel *channel, struct envelope envelope)
{
    channel->eager_heard++;
    channel->last_heard = envelope;
}

static inline void repay(struct channel *channel, size_t bytes)
{
    channel->owed += eager_cost(bytes);
    if (likely(channel->owed < channel->repay_at))
        return;
    struct packet_head head = {.amount = (uint64_t)channel->owed, .kind = PACKET_CREDIT};
    channel_send_control(channel, head, 0);
    channel->owed = 0;
}

static inline struct outcome outcome_of(struct envelope sent, size_t sent_bytes, size_t room)
{
    return (struct outcome){sent.source, sent.tag, size_min(sent_bytes, room), sent_bytes};
}

/* Sends what the channel's queues hold, as far as there is room. Returns whether anything left. */
bool outgoing_push(struct channel *channel);

/* A grant, TAKEN, REVOKED or UNWANTED. */
void outgoing_answered(struct channel *channel, const struct packet_head *head,
                       const void *payload);
void outgoing_cancel(struct transfer *send);

/* Whether a peer in MPI_Finalize has said that it has no receive for this. The first call asks. */
bool outgoing_is_unwanted(struct transfer *send);

/* The link_events callbacks. */
bool incoming_is_early(void *owner, const void *head);
void incoming_packet(void *channel, const void *head, const void *payload, size_t bytes);
char *incoming_rest(void *owner, void *head, size_t bytes);

/* After each pass: reads the rest of messages whose senders have stopped streaming. Returns whether
 * it did. */
bool incoming_rescue(bool anything_moved);

/* Whether a partitioned receive is yet to post for this message. It takes one at a time. */
bool partitioned_will_take(struct envelope message);

#endif
