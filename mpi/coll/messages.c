/* The sends and receives of a run. */
#include "coll/run.h"

void run_note_mismatch(struct run *run, size_t sent, size_t expected)
{
    if (run->error)
        return;
    run->error = MPI_ERR_TRUNCATE;
    run->needed = sent;
    run->available = expected;
}

static inline void note_arrival(struct run *run, size_t sent, size_t room, bool exact)
{
    run->received = sent;
    if (unlikely(sent != room) && (sent > room || exact))
        run_note_mismatch(run, sent, room);
}

static void transfer_ended(struct transfer *transfer)
{
    struct run *run = transfer->owner;
    if (--run->pending == 0 && run->suspended) {
        run->suspended = false;
        progress_schedule(&run->task);
    }
}

static void receive_ended(struct transfer *transfer)
{
    struct run *run = transfer->owner;
    note_arrival(run, transfer->outcome.sent_bytes, transfer->data.bytes, run->exact);
    transfer_ended(transfer);
}

static void receive_up_to_ended(struct transfer *transfer)
{
    note_arrival(transfer->owner, transfer->outcome.sent_bytes, transfer->data.bytes, false);
    transfer_ended(transfer);
}

static struct transfer *take_transfer(struct run *run, transfer_callback *finished)
{
    struct transfer *transfer = &run->transfers[run->used++];
    transfer->finished = finished;
    transfer->owner = run;
    run->pending++;
    return transfer;
}

static inline struct envelope envelope_from(const struct run *run, const struct team *team,
                                            int source)
{
    return (struct envelope){run->envelope.context, source, run->envelope.tag | team->remote};
}

static inline bool send_at_once(struct run *run, const struct team *team, int to, struct data data)
{
    return data.bytes <= SHORT_MESSAGE &&
           transfer_send_now(team->peers[team_rank(team, to)],
                             envelope_from(run, team, run->envelope.source), data);
}

static void start_send(struct run *run, const struct team *team, int to, struct data data)
{
    unsigned flags = (run->blocking ? SEND_ATTENDED : 0) | (run->pending ? SEND_CROSSING : 0);
    transfer_send(take_transfer(run, transfer_ended), team->peers[team_rank(team, to)],
                  envelope_from(run, team, run->envelope.source), data, flags);
}

void run_post_receive(struct run *run, const struct team *team, int from, struct data data)
{
    transfer_receive(take_transfer(run, receive_ended),
                     envelope_from(run, team, team_rank(team, from)), data);
}

void run_send(struct run *run, const struct team *team, int to, struct data data)
{
    if (!send_at_once(run, team, to, data))
        start_send(run, team, to, data);
}

static inline void receive(struct run *run, const struct team *team, int from, struct data data,
                           bool up_to)
{
    /* The short cut spins, which pays only if there is nothing else to do. */
    int rank = team_rank(team, from);
    struct envelope wanted = envelope_from(run, team, rank);
    struct outcome outcome;
    if (run->blocking && !run->pending && data.bytes <= SHORT_MESSAGE &&
        transfer_receive_now(team->peers[rank], wanted, data, &outcome))
        note_arrival(run, outcome.sent_bytes, data.bytes, run->exact && !up_to);
    else
        transfer_receive(take_transfer(run, up_to ? receive_up_to_ended : receive_ended), wanted,
                         data);
}

void run_receive(struct run *run, const struct team *team, int from, struct data data)
{
    receive(run, team, from, data, false);
}

void run_receive_up_to(struct run *run, const struct team *team, int from, struct data data)
{
    receive(run, team, from, data, true);
}

void run_exchange(struct run *run, const struct team *team, int to, struct data sent, int from,
                  struct data received)
{
    if (send_at_once(run, team, to, sent)) {
        run_receive(run, team, from, received);
        return;
    }
    run_post_receive(run, team, from, received);
    start_send(run, team, to, sent);
}

void run_receive_reduced(struct run *run, const struct team *team, int from, struct data into,
                         op_kernel *kernel, const void *operand)
{
    transfer_receive_reduced(take_transfer(run, receive_ended),
                             envelope_from(run, team, team_rank(team, from)), into, kernel,
                             operand);
}

void run_copy(struct run *run, struct data to, struct data from)
{
    if (unlikely(from.bytes > to.bytes))
        run_note_mismatch(run, from.bytes, to.bytes);
    if (to.base != from.base || to.type != from.type)
        data_copy(&to, &from);
}
