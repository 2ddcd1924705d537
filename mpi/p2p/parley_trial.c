/* Whether packets pass over a fabric's link: before it gets data, and whenever it falls silent.
 *
 * Each side sends its proof through the link, and its verdict over TCP. Meanwhile they pass ticks
 * to and fro, and count time only by those, so a peer that computes is never taken for lost. */
#include <string.h>

#include "locality/clock.h"
#include "locality/stdio_guard.h"
#include "p2p/parley_state.h"
#include "p2p/protocol.h"
#include "runtime/job.h"

enum {
    TICK_TIME = 50 * MILLISECOND,
    LONGEST_TICK =
        300 * MILLISECOND, /* two ranks that nap take this; more means that one was away */
};

static struct proof proof_by(const struct parley *parley, bool me)
{
    struct process_id mine = job.peers[job.rank]->id, theirs = parley->channel->peer->id;
    struct {
        char purpose[sizeof(uint64_t)];
        struct process_id speaker, hearer;
    } claim = {"fabric", me ? mine : theirs, me ? theirs : mine};
    return proof_answer(parley->key, &claim, sizeof claim,
                        me ? &parley->own_nonce : &parley->their_nonce,
                        me ? &parley->their_nonce : &parley->own_nonce);
}

static const char *device_of(const struct parley *parley)
{
    return parley->carrier->fabric->device(parley->link);
}

static void note_failure(struct parley *parley, const char *why)
{
    if (!parley->trial.failure.text[0])
        reason_write(&parley->trial.failure, "%.120s on rank %d: %.110s", device_of(parley),
                     job.rank, why);
}

static void check_proof(struct parley *parley, const void *payload, size_t bytes)
{
    struct proof given, expected = proof_by(parley, false);
    if (bytes == sizeof given)
        parley->trial.heard = proof_equal(memcpy(&given, payload, sizeof given), &expected);
    if (!parley->trial.heard)
        note_failure(parley, "something else answered the challenge");
}

/* Data can overtake the peer's verdict, and then stands for it. */
static void on_packet(void *owner, const void *raw_head, const void *payload, size_t bytes)
{
    struct channel *channel = owner;
    struct parley *parley = channel->parley;
    if (unlikely(channel->link == &parley->gate)) {
        if (!parley->trial.passed) {
            check_proof(parley, payload, bytes);
            return;
        }
        parley_settle(parley);
    }
    parley->lively = true;
    struct packet_head head;
    memcpy(&head, raw_head, sizeof head);
    if (likely(head.kind != PACKET_PARLEY))
        incoming_packet(channel, raw_head, payload, bytes);
}

void parley_note_life(struct channel *channel)
{
    channel->parley->lively = true;
}

void trial_lose(struct parley *parley, const char *why)
{
    parley_await(parley, PARLEY_NOTHING);
    parley->ended = true;
    carrier_lost(parley->channel, why);
}

/* Once this side has called the link good, the peer may be sending data on it. */
static void on_lost(void *owner, const char *why)
{
    struct channel *channel = owner;
    struct parley *parley = channel->parley;
    note_failure(parley, why);
    if (!parley_is_open(channel) && !parley->ended)
        trial_lose(parley, parley->trial.failure.text);
}

const struct link_events trial_events = {
    .early = incoming_is_early, .packet = on_packet, .lost = on_lost, .starved = carrier_starved};

/* A new link may have been heard from, or lost, before its trial begins. */
void trial_begin(struct parley *parley)
{
    if (!parley_is_open(parley->channel))
        parley->trial = (struct trial){0};
    parley->trial.last_tick = clock_now();
    parley_await(parley, PARLEY_VERDICT);
    trial_advance(parley, parley->trial.last_tick);
}

static bool speak(struct parley *parley)
{
    struct link *link = parley->link;
    struct room room;
    if (!link->ops->reserve(link, sizeof(struct proof), &room))
        return false;
    struct proof proof = proof_by(parley, true);
    struct packet_head head = {.ticket = PARLEY_PROOF, .kind = PACKET_PARLEY};
    /* Some fabrics connect on the first packet. */
    stdio_guard_begin();
    link->ops->commit(link, &head, &room, &proof);
    stdio_guard_end();
    return true;
}

static void tick(struct parley *parley, int64_t now)
{
    struct trial *trial = &parley->trial;
    int64_t elapsed = now - trial->last_tick;
    if (parley->ticks_sent > parley->ticks_heard || elapsed < TICK_TIME)
        return;
    trial->waited += elapsed < LONGEST_TICK ? elapsed : LONGEST_TICK;
    trial->last_tick = now;
    parley->ticks_sent++;
    /* In a retrial, the last proof may have come before the peer began to listen for it. */
    if (!parley_is_open(parley->channel) && !trial->peer_passed)
        trial->spoke = false;
    parley_say(parley, PARLEY_TICK, true, NULL, 0);
}

static void judge(struct parley *parley)
{
    struct trial *trial = &parley->trial;
    trial->judged = true;
    trial->passed = !trial->failure.text[0];
    parley_say(parley, PARLEY_VERDICT, trial->passed, trial->failure.text,
               strlen(trial->failure.text));
}

/* Both verdicts are in. A link that failed after this side had passed it is the peer's already. */
static void conclude(struct parley *parley)
{
    struct trial *trial = &parley->trial;
    if (!trial->passed || !trial->peer_passed) {
        parley_fail(parley, trial->failure.text);
        return;
    }
    parley_settle(parley);
    parley_await(parley, PARLEY_NOTHING);
    if (trial->failure.text[0])
        trial_lose(parley, trial->failure.text);
}

bool trial_advance(struct parley *parley, int64_t now)
{
    struct trial *trial = &parley->trial;
    bool spoke = !trial->spoke && !trial->failure.text[0] && speak(parley);
    trial->spoke |= spoke;
    if (parley->awaited != PARLEY_VERDICT)
        return true;
    tick(parley, now);
    if (trial->judged)
        return spoke;
    bool heard = parley_is_open(parley->channel) ? trial->heard : parley->lively;
    if (!heard && trial->waited > settings.fabric_timeout * SECOND)
        note_failure(parley, "nothing came through within KITH_FABRIC_TIMEOUT");
    if (!heard && !trial->failure.text[0])
        return spoke;
    judge(parley);
    if (trial->peer_passed)
        conclude(parley);
    return true;
}

void trial_hear(struct parley *parley, enum parley_word word, const char *their_failure)
{
    struct trial *trial = &parley->trial;
    if (word == PARLEY_TICK) {
        parley->ticks_heard++;
    } else if (word == PARLEY_RETRIAL) {
        if (parley->awaited == PARLEY_NOTHING)
            trial_begin(parley);
    } else {
        trial->peer_passed = !their_failure;
        if (their_failure && !trial->failure.text[0])
            reason_write(&trial->failure, "%s", their_failure);
        if (their_failure && !trial->judged)
            judge(parley);
        if (trial->judged)
            conclude(parley);
    }
}
