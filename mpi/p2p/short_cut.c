/* Small messages straight into a ring and out of one, with no transfer and no matching.
 *
 * The first message after a receive from the same peer is an *answer*, and if it is tiny the
 * shuttle carries it too. A rank whose peer has kept doing that waits there, and leaves the ring
 * alone. */
#include "p2p/protocol.h"
#include "p2p/small_copy.h"
#include "runtime/job.h"
#include "runtime/progress.h"

enum { RING_SPINS = 128, SHUTTLE_SPINS = 24, ANSWERS_FOR_TRUST = 8 };
enum { LONGEST_IN_RING = RING_LINE_PAYLOAD + 2 * RING_LINE };

/* Word by word: a struct that is built on the stack and copied would stall on its own stores. */
static inline void write_head(struct ring_line *line, struct envelope envelope, bool carried,
                              size_t bytes)
{
    struct packet_head *head = (struct packet_head *)line->head;
    head->envelope.context = envelope.context;
    head->envelope.source = envelope.source;
    head->envelope.tag = envelope.tag;
    head->kind = PACKET_EAGER;
    head->carried = carried;
    head->eager_bytes = (uint32_t)bytes;
}

/* A copy has room only for the tag, so the rest of its envelope is that of the message before. */
static inline bool fits_shuttle(const struct channel *channel, struct envelope envelope,
                                size_t bytes)
{
    return bytes <= SHUTTLE_BYTES && envelope_shares_origin(&envelope, &channel->last_sent);
}

static inline void carry_answer(struct shm_link *link, int tag, const struct ring_line *line,
                                size_t bytes)
{
    struct shuttle_copy copy = {.label = (uint32_t)tag, .bytes = (uint32_t)bytes};
    memcpy(&copy.payload, ring_payload(line), sizeof copy.payload);
    shm_begin_stores(link, link->shuttle_span);
    shuttle_carry(link->shuttle_out, &link->told, link->out.position, copy);
    shm_begin_stores(link, link->out_span);
}

/* The peer may be waiting at the shuttle for an answer that has gone only into the ring. */
static inline void redirect_peer(struct shm_link *link)
{
    shm_begin_stores(link, link->shuttle_span);
    shuttle_tell(link->shuttle_out, &link->told, link->out.position);
    shm_begin_stores(link, link->out_span);
}

static inline void end_send(struct channel *channel, struct envelope envelope, bool carried,
                            size_t bytes)
{
    struct shm_link *link = channel->shm;
    if (unlikely(channel->owes_answer && !carried && shuttle_has_carried(link->told)))
        redirect_peer(link);
    shm_announce(link);
    channel->owes_answer = false;
    channel->credit -= eager_cost(bytes);
    note_eager_sent(channel, envelope);
    count_message(channel, bytes);
}

__attribute__((noinline)) static bool
send_in_block(struct channel *channel, struct envelope envelope, const char *base, size_t bytes)
{
    struct shm_link *link = channel->shm;
    shm_begin_stores(link, link->out_span);
    struct ring_line *line = ring_claim(&link->out, 1);
    uint32_t place = line ? shm_fill_short_block(link, base, bytes) : RING_INLINE;
    if (place == RING_INLINE) {
        shm_end_stores(link);
        return false;
    }
    write_head(line, envelope, false, bytes);
    ring_publish(&link->out, 1, bytes, place);
    end_send(channel, envelope, false, bytes);
    shm_prepare_block(link, bytes);
    return true;
}

/* A stream would soon hold all the blocks, so it keeps to the ring. */
static inline bool suits_block(const struct shm_link *link, size_t bytes)
{
    return bytes > LONGEST_IN_RING && bytes <= SHM_SHORT_BLOCK &&
           (bytes > link->inline_limit || (link->has_turn && !job.crowded));
}

ALWAYS_INLINE bool short_cut_send(struct peer *to, struct envelope envelope, char *base,
                                  struct datatype *type, size_t bytes)
{
    struct channel *channel = to->channel;
    if (unlikely(!channel || !channel->shm || channel->starting.first))
        return false;
    struct shm_link *link = channel->shm;
    if (unlikely(!link->out_is_whole || !may_be_eager(channel, bytes) ||
                 gpu_holds(base, type, bytes)))
        return false;
    if (unlikely(suits_block(link, bytes)) && !type &&
        send_in_block(channel, envelope, base, bytes))
        return true;
    if (unlikely(bytes > link->inline_limit))
        return false;
    uint32_t lines = ring_lines_for(bytes);
    shm_begin_stores(link, link->out_span);
    struct ring_line *line = ring_claim(&link->out, lines);
    if (unlikely(!line)) {
        shm_end_stores(link);
        return false;
    }

    if (!link->has_turn && lines <= RING_LINES_AHEAD / 2)
        ring_take_ahead(&link->out);
    bool carried = channel->owes_answer && fits_shuttle(channel, envelope, bytes);
    if (likely(!type))
        copy_small(ring_payload(line), base, bytes);
    else
        datatype_pack(type, base, 0, bytes, ring_payload(line));
    write_head(line, envelope, carried, bytes);
    ring_publish(&link->out, lines, bytes, RING_INLINE);
    if (carried)
        carry_answer(link, envelope.tag, line, bytes);
    end_send(channel, envelope, carried, bytes);
    return true;
}

static inline void end_receive(struct channel *channel, struct envelope sent, size_t bytes,
                               struct outcome *outcome)
{
    note_eager_heard(channel, sent);
    repay(channel, bytes);
    *outcome = outcome_of(sent, bytes, bytes);
}

static inline bool is_for(const struct envelope *wanted, const struct data *data,
                          struct envelope sent, size_t bytes)
{
    return bytes <= data->bytes && envelope_accepts(wanted, &sent) && !match_find_receive(sent);
}

static inline bool receive_from_shuttle(struct channel *channel, struct envelope wanted,
                                        const struct data *data, struct outcome *outcome)
{
    struct shm_link *link = channel->shm;
    const struct shuttle_half *half = link->shuttle_in;
    int64_t position = link->in.position;
    uint64_t news;
    for (int spins = 0; !(news = shuttle_news(half, position)); cpu_relax())
        if (++spins == SHUTTLE_SPINS)
            return false;
    struct shuttle_copy copy;
    if (!shuttle_take(half, news, position, &copy))
        return false;
    struct envelope sent = {channel->last_heard.context, channel->last_heard.source,
                            (int32_t)copy.label};
    if (unlikely(!is_for(&wanted, data, sent, copy.bytes)))
        return false;
    data_unpack_small(data, copy.bytes, &copy.payload);
    shm_consume(link, 1, false);
    end_receive(channel, sent, copy.bytes, outcome);
    return true;
}

__attribute__((noinline)) static bool receive_from_ring(struct channel *channel, bool awaits_answer,
                                                        struct envelope wanted,
                                                        const struct data *data,
                                                        struct outcome *outcome)
{
    struct shm_link *link = channel->shm;
    const struct ring_line *line;
    for (int spins = job.crowded ? 0 : RING_SPINS; !(line = ring_peek(&link->in)); cpu_relax())
        if (spins-- == 0)
            return false;
    struct packet_head head;
    memcpy(&head, line->head, sizeof head);
    size_t bytes = ring_line_bytes(line);
    uint32_t place = ring_line_place(line);
    if (unlikely(head.kind != PACKET_EAGER || place == RING_SKIP))
        return false;
    if (awaits_answer)
        channel->answers = head.carried && link->shuttle_in
                               ? channel->answers + (channel->answers < ANSWERS_FOR_TRUST)
                               : 0;
    if (unlikely(head.eager_bytes != bytes || !is_for(&wanted, data, head.envelope, bytes)))
        return false;
    if (likely(place == RING_INLINE && ring_holds(&link->in, bytes))) {
        data_unpack_small(data, bytes, ring_payload(line));
        shm_consume(link, ring_lines_for(bytes), true);
    } else if (place != RING_INLINE && bytes <= SHM_SHORT_BLOCK && !data->type) {
        shm_empty_short_block(link, place, data->base, bytes);
        shm_consume(link, 1, true);
    } else {
        return false;
    }
    end_receive(channel, head.envelope, bytes, outcome);
    return true;
}

ALWAYS_INLINE bool short_cut_receive(struct peer *from, struct envelope wanted,
                                     const struct data *data, struct outcome *outcome)
{
    struct channel *channel = from->channel;
    if (unlikely(!channel || !channel->shm || !channel->shm->watched))
        return false;
    bool awaits_answer = channel->answered != channel->eager_sent;
    channel->answered = channel->eager_sent;
    channel->owes_answer = channel->shm->shuttle_out && !job.crowded;
    if (match_find_message(wanted) || !progress_may_skip() || data_is_on_gpu(data))
        return false;
    return (awaits_answer && channel->answers == ANSWERS_FOR_TRUST &&
            receive_from_shuttle(channel, wanted, data, outcome)) ||
           receive_from_ring(channel, awaits_answer, wanted, data, outcome);
}
