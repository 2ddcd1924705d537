#include "transport/tcp_handshake.h"

#include <errno.h>
#include <sys/socket.h>

/* "Kith", and the version of everything that is sent over TCP. */
static const uint64_t WIRE_VERSION = 0x4b69746800000002;

enum speaker { CALLER, LISTENER };

struct handshake handshake_call(int fd, struct process_id me, struct process_id peer,
                                const struct secret *peer_key)
{
    return (struct handshake){
        .fd = fd, .state = HANDSHAKE_CONNECTING, .me = me, .peer = peer, .key = *peer_key};
}

struct handshake handshake_answer(int fd, struct process_id me, const struct secret *own_key)
{
    return (struct handshake){
        .fd = fd, .state = HANDSHAKE_AWAITS_GREETING, .me = me, .key = *own_key};
}

static bool fail(struct handshake *handshake, int error)
{
    handshake->state = HANDSHAKE_FAILED;
    handshake->error = error;
    return false;
}

/* A new socket's buffer takes these few bytes whole. */
static bool say(struct handshake *handshake, const void *message, size_t bytes)
{
    return send(handshake->fd, message, bytes, MSG_NOSIGNAL) == (ssize_t)bytes ||
           fail(handshake, errno);
}

/* Returns whether all of the message has come. */
static bool hear(struct handshake *handshake, void *message, size_t bytes)
{
    ssize_t got =
        recv(handshake->fd, (char *)message + handshake->received, bytes - handshake->received, 0);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got <= 0)
        return fail(handshake, got ? errno : 0);
    handshake->received = (handshake->received + (size_t)got) % bytes;
    return handshake->received == 0;
}

static struct proof proof_of(const struct handshake *handshake, enum speaker speaker)
{
    const struct greeting *greeting = &handshake->greeting;
    struct {
        uint64_t version, speaker;
        struct process_id caller, listener;
    } claim = {WIRE_VERSION, speaker, greeting->caller, greeting->listener};
    return proof_answer(&handshake->key, &claim, sizeof claim, &greeting->nonce,
                        &handshake->response.nonce);
}

static bool verify(struct handshake *handshake, const struct proof *given, enum speaker speaker)
{
    struct proof expected = proof_of(handshake, speaker);
    return proof_equal(given, &expected) || fail(handshake, 0);
}

static void proved(struct handshake *handshake)
{
    bool lower = process_id_compare(handshake->me, handshake->peer) < 0;
    handshake->state = lower ? HANDSHAKE_MUST_CHOOSE : HANDSHAKE_AWAITS_CHOICE;
}

/* A connection that was refused fails here, with its reason. */
static void greet(struct handshake *handshake)
{
    struct greeting *greeting = &handshake->greeting;
    *greeting = (struct greeting){WIRE_VERSION, handshake->me, handshake->peer, {{0}}};
    proof_random(&greeting->nonce, sizeof greeting->nonce);
    if (say(handshake, greeting, sizeof *greeting))
        handshake->state = HANDSHAKE_AWAITS_RESPONSE;
}

static void respond(struct handshake *handshake)
{
    const struct greeting *greeting = &handshake->greeting;
    struct response *response = &handshake->response;
    if (greeting->version != WIRE_VERSION || !process_id_equal(greeting->listener, handshake->me)) {
        fail(handshake, 0);
        return;
    }
    handshake->peer = greeting->caller;
    proof_random(&response->nonce, sizeof response->nonce);
    response->proof = proof_of(handshake, LISTENER);
    if (say(handshake, response, sizeof *response))
        handshake->state = HANDSHAKE_AWAITS_PROOF;
}

static void prove(struct handshake *handshake)
{
    struct proof proof = proof_of(handshake, CALLER);
    if (verify(handshake, &handshake->response.proof, LISTENER) &&
        say(handshake, &proof, sizeof proof))
        proved(handshake);
}

void handshake_step(struct handshake *handshake)
{
    char choice;
    switch (handshake->state) {
    case HANDSHAKE_CONNECTING:
        greet(handshake);
        break;
    case HANDSHAKE_AWAITS_GREETING:
        if (hear(handshake, &handshake->greeting, sizeof handshake->greeting))
            respond(handshake);
        break;
    case HANDSHAKE_AWAITS_RESPONSE:
        if (hear(handshake, &handshake->response, sizeof handshake->response))
            prove(handshake);
        break;
    case HANDSHAKE_AWAITS_PROOF:
        if (hear(handshake, &handshake->proof, sizeof handshake->proof) &&
            verify(handshake, &handshake->proof, CALLER))
            proved(handshake);
        break;
    case HANDSHAKE_AWAITS_CHOICE:
        if (hear(handshake, &choice, sizeof choice))
            handshake->state = HANDSHAKE_CHOSEN;
        break;
    default:
        break;
    }
}

void handshake_choose(struct handshake *handshake)
{
    if (say(handshake, "!", 1))
        handshake->state = HANDSHAKE_CHOSEN;
}
