#include <stdlib.h>
#include <string.h>

#include "gpu/gpu.h"
#include "locality/clock.h"
#include "locality/stdio_guard.h"
#include "p2p/parley_state.h"
#include "p2p/protocol.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "transport/tcp.h"

enum {
    TCP_PATIENCE = 3,   /* times KITH_FABRIC_TIMEOUT, for which the peer's kernel may be silent */
    LAST_POLLS = 65536, /* for what a peer sent before it left; other peers may never pause */
};

struct hello {
    uint32_t routes;
    uint32_t knows_key;
    struct nonce nonce;
};

static struct parley *parleys;
static int busy_count;

static const struct peer *me(void)
{
    return job.peers[job.rank];
}

static bool leads(const struct parley *parley)
{
    return process_id_compare(me()->id, parley->channel->peer->id) < 0;
}

static unsigned own_routes(void)
{
    return me()->card.fabrics | (me()->card.routes & 1U << ROUTE_TCP);
}

/* The fastest fabric among `routes`, or NULL. */
static const struct carrier *first_fabric(unsigned routes)
{
    for (const struct carrier *const *carrier = carriers; *carrier; carrier++)
        if ((*carrier)->fabric && routes & 1U << (*carrier)->route)
            return *carrier;
    return NULL;
}

void parley_await(struct parley *parley, enum parley_word word)
{
    busy_count += (word != PARLEY_NOTHING) - (parley->awaited != PARLEY_NOTHING);
    parley->awaited = word;
}

/* Each side has only a few short packets under way, so TCP lacks room only if it has failed. */
static void say_over(struct link *tcp, enum parley_word word, bool success, const void *payload,
                     size_t bytes)
{
    struct packet_head head = {.ticket = word, .amount = success, .kind = PACKET_PARLEY};
    struct room room;
    if (tcp->ops->reserve(tcp, bytes, &room))
        tcp->ops->commit(tcp, &head, &room, payload);
}

void parley_say(struct parley *parley, enum parley_word word, bool success, const void *payload,
                size_t bytes)
{
    say_over(parley->tcp, word, success, payload, bytes);
}

/* Tells the peer how this side's step went, and waits to hear how the peer's did. */
static void take_step(struct parley *parley, enum parley_word word, bool success,
                      const struct fabric_note *note, const struct reason *why)
{
    parley->refused = !success;
    parley->refusal.text[0] = '\0';
    if (!success && why->text[0])
        reason_write(&parley->refusal, "on rank %d, %.230s", job.rank, why->text);
    if (success)
        parley_say(parley, word, true, note->bytes, note->length);
    else
        parley_say(parley, word, false, parley->refusal.text, strlen(parley->refusal.text));
    parley_await(parley, word);
}

static void close_parley(struct parley *parley, const struct carrier *carrier, struct link *link)
{
    free(parley->theirs);
    parley->theirs = NULL;
    channel_take_link(parley->channel, carrier, link);
}

void parley_settle(struct parley *parley)
{
    if (!parley_is_open(parley->channel))
        return;
    close_parley(parley, parley->carrier, parley->link);
    tcp_watch_peer(parley->tcp, (int)settings.fabric_timeout * TCP_PATIENCE);
    parley->lively = true;
}

static void fall_to_tcp(struct parley *parley)
{
    parley_await(parley, PARLEY_NOTHING);
    struct reason why;
    if (parley->routes & 1U << ROUTE_TCP && tcp_carrier.prepare(parley->channel->peer, &why))
        close_parley(parley, &tcp_carrier, parley->tcp);
    else
        trial_lose(parley, parley->failures.text[0]
                               ? parley->failures.text
                               : "KITH_ROUTES leaves the two ranks no route in common");
}

static void try_next_fabric(struct parley *parley)
{
    const struct carrier *carrier = first_fabric(parley->routes);
    if (!carrier) {
        fall_to_tcp(parley);
        return;
    }
    parley->routes &= ~(1U << carrier->route);
    parley->carrier = carrier;
    parley->attempt = 0;
    parley->failures.text[0] = '\0';
    channel_take_link(parley->channel, carrier, &parley->gate);
    struct fabric_note description = {.length = 0};
    struct reason why = {""};
    gpu_locate(); /* for the ports' wishes: the program may have chosen its GPU since MPI_Init */
    bool described = STDIO_GUARDED(carrier->fabric->describe(&description, &why));
    if (described)
        carrier_activate(carrier);
    take_step(parley, PARLEY_DESCRIPTION, described, &description, &why);
}

static void add_failure(struct parley *parley, const char *why)
{
    char *text = parley->failures.text;
    size_t used = strlen(text);
    if (*why && !strstr(text, why))
        snprintf(text + used, sizeof parley->failures.text - used, "%s%s", used ? "; " : "", why);
}

static void drop_link(struct parley *parley)
{
    if (parley->link)
        parley->carrier->fabric->drop(parley->link);
    parley->link = NULL;
}

/* Hardware that works on both sides and still cannot be used is worth one line from a rank. */
static void give_fabric_up(struct parley *parley, const char *why, bool surprising)
{
    static bool warned;
    drop_link(parley);
    add_failure(parley, why);
    carrier_note_failure(parley->channel, parley->failures.text);
    if (surprising && parley->routes && leads(parley) && !warned) {
        warned = true;
        fprintf(stderr, "kith: warning: rank %d takes a slower route than %s to rank %d: %s\n",
                job.rank, parley->carrier->name, (int)parley->channel->peer->id.rank,
                parley->failures.text);
    }
    try_next_fabric(parley);
}

static void begin_attempt(struct parley *parley)
{
    struct fabric_attempt attempt = {me()->id, parley->channel->peer->id, parley->attempt++,
                                     parley->theirs, &trial_events};
    struct fabric_note offer = {.length = 0};
    struct reason why = {""};
    parley->trial = (struct trial){0};
    bool begun =
        STDIO_GUARDED(parley->carrier->fabric->begin(&attempt, &parley->link, &offer, &why));
    if (begun)
        parley->link->owner = parley->channel;
    take_step(parley, PARLEY_OFFER, begun, &offer, &why);
}

void parley_fail(struct parley *parley, const char *why)
{
    if (!parley_is_open(parley->channel)) {
        trial_lose(parley, why);
        return;
    }
    add_failure(parley, why);
    drop_link(parley);
    begin_attempt(parley);
}

static void join(struct parley *parley, const struct fabric_note *offer)
{
    struct reason why = {""};
    bool joined = STDIO_GUARDED(parley->carrier->fabric->join(parley->link, offer, &why));
    take_step(parley, PARLEY_JOINED, joined, &(struct fabric_note){.length = 0}, &why);
}

/* Between jobs, the caller knows the other's key, but may not be known itself. */
static void hear_hello(struct parley *parley, const struct fabric_note *note)
{
    struct hello hello;
    memcpy(&hello, note->bytes, sizeof hello);
    bool use_theirs = parley->knows_key && !(hello.knows_key && leads(parley));
    parley->key = use_theirs ? peer_key(parley->channel->peer) : &job.key;
    parley->their_nonce = hello.nonce;
    parley->routes = own_routes() & hello.routes;
    try_next_fabric(parley);
}

/* `note` holds what the peer's step wrote, or its refusal. */
static void hear_step(struct parley *parley, bool success, const struct fabric_note *note)
{
    bool both = success && !parley->refused;
    const char *why = parley->refusal.text[0] || success ? parley->refusal.text : note->bytes;
    if (parley->awaited == PARLEY_HELLO) {
        hear_hello(parley, note);
    } else if (parley->awaited == PARLEY_JOINED) {
        if (both)
            trial_begin(parley);
        else
            parley_fail(parley, why);
    } else if (!both) {
        give_fabric_up(parley, why, parley->awaited == PARLEY_OFFER);
    } else if (parley->awaited == PARLEY_DESCRIPTION) {
        *parley->theirs = *note;
        begin_attempt(parley);
    } else {
        join(parley, note);
    }
}

static void hear(struct parley *parley, const struct packet_head *head, const void *payload,
                 size_t bytes)
{
    struct fabric_note note = {.length = size_min(bytes, FABRIC_NOTE_BYTES)};
    memcpy(note.bytes, payload, note.length);
    if (!head->amount)
        note.bytes[FABRIC_NOTE_BYTES - 1] = '\0';
    bool of_a_trial = head->ticket == PARLEY_VERDICT || head->ticket == PARLEY_RETRIAL;
    if (head->ticket == PARLEY_TICK || (of_a_trial && parley->link))
        trial_hear(parley, (enum parley_word)head->ticket, head->amount ? NULL : note.bytes);
    else if (head->ticket < PARLEY_VERDICT && head->ticket == parley->awaited)
        hear_step(parley, head->amount, &note);
}

/* A rank that has no fabric for the peer holds no parley, and just sends its data. A rank of
 * another job cannot know that, so it is told. */
void parley_tcp_packet(void *owner, const void *raw_head, const void *payload, size_t bytes)
{
    struct channel *channel = owner;
    struct parley *parley = channel->parley;
    struct packet_head head;
    memcpy(&head, raw_head, sizeof head);
    if (head.kind != PACKET_PARLEY) {
        if (parley_is_open(channel) && !parley->ended) {
            parley->routes = own_routes();
            fall_to_tcp(parley);
        }
        if (!parley_is_open(channel))
            incoming_packet(channel, raw_head, payload, bytes);
    } else if (!parley) {
        struct hello plain = {.routes = 1U << ROUTE_TCP};
        if (head.ticket == PARLEY_HELLO)
            say_over(channel->link, PARLEY_HELLO, true, &plain, sizeof plain);
    } else if (!parley->ended) {
        hear(parley, &head, payload, bytes);
    }
}

/* What the peer sent through the fabric before it left may not have been polled yet. */
void parley_tcp_lost(void *owner, const char *why)
{
    struct channel *channel = owner;
    struct parley *parley = channel->parley;
    struct reason text;
    if (!parley || channel->route == ROUTE_TCP) {
        carrier_lost(channel, why);
        return;
    }
    for (int polls = 0; polls < LAST_POLLS && parley->link && parley->carrier->poll(false); polls++)
        ;
    if (parley->link)
        reason_write(&text, "%.120s on rank %d: the TCP connection beside it ended: %.60s",
                     parley->carrier->fabric->device(parley->link), job.rank, why);
    else
        reason_write(&text, "it is set up over TCP, which failed: %.200s", why);
    if (!parley->ended)
        trial_lose(parley, text.text);
}

static bool no_room(struct link *link, size_t wanted, struct room *room)
{
    (void)link, (void)wanted, (void)room;
    return false;
}

static struct parley *open_parley(struct peer *peer)
{
    static const struct link_ops gate_ops = {.reserve = no_room};
    struct channel *channel = peer->channel ? peer->channel : channel_new(peer);
    struct parley *parley = allocate_or_abort(sizeof *parley);
    *parley = (struct parley){.gate.ops = &gate_ops,
                              .channel = channel,
                              .awaited = PARLEY_NOTHING,
                              .theirs = allocate_or_abort(sizeof *parley->theirs),
                              .next = parleys};
    parleys = channel->parley = parley;
    parley_await(parley, PARLEY_HELLO);
    channel_take_link(channel, first_fabric(own_routes()), &parley->gate);
    return parley;
}

struct link *parley_connect(struct peer *peer)
{
    if (peer->channel && peer->channel->parley)
        return peer->channel->link;
    struct link *tcp = tcp_connect(peer->id, &peer->card.tcp, peer_key(peer));
    if (!tcp)
        return NULL;
    struct parley *parley = open_parley(peer);
    tcp->owner = parley->channel;
    return &parley->gate;
}

bool parley_called(struct peer *peer, struct link *tcp)
{
    struct parley *parley = peer->channel ? peer->channel->parley : NULL;
    bool hopeful = me()->card.fabrics & (peer_is_foreign(peer) ? ~0U : peer->card.fabrics);
    if (!parley && (!hopeful || tcp->owner))
        return false;
    if (!parley)
        parley = open_parley(peer);
    parley->tcp = tcp;
    tcp->owner = parley->channel;
    parley->knows_key = peer->card.routes != 0;
    proof_random(&parley->own_nonce, sizeof parley->own_nonce);
    struct hello hello = {own_routes(), parley->knows_key, parley->own_nonce};
    parley_say(parley, PARLEY_HELLO, true, &hello, sizeof hello);
    return true;
}

bool parley_is_open(const struct channel *channel)
{
    return channel->parley && channel->link == &channel->parley->gate;
}

bool parleys_busy(void)
{
    return busy_count > 0;
}

static void retry_silent_links(void)
{
    for (struct parley *parley = parleys; parley; parley = parley->next) {
        if (parley->awaited != PARLEY_NOTHING || !parley->link || parley->ended ||
            parley->channel->parted || !parley->carrier->fabric->may_fail_silently)
            continue;
        if (!parley->lively) {
            parley_say(parley, PARLEY_RETRIAL, true, NULL, 0);
            trial_begin(parley);
        }
        parley->lively = false;
    }
}

bool parleys_poll(void)
{
    static int64_t next_round;
    if (!parleys)
        return false;
    int64_t now = clock_now();
    if (now > next_round) {
        next_round = now + settings.fabric_timeout * SECOND;
        retry_silent_links();
    }
    bool moved = false;
    for (struct parley *parley = parleys; busy_count && parley; parley = parley->next)
        if (parley->awaited == PARLEY_VERDICT)
            moved |= trial_advance(parley, now);
    return moved;
}

void parleys_stop(void)
{
    for (struct parley *parley; (parley = parleys); free(parley)) {
        parleys = parley->next;
        free(parley->theirs);
    }
    busy_count = 0;
}
