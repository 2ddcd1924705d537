/* Rank 0's thread in a job with no launcher. It never waits for a caller that has not proved the
 * secret, and nothing that such a caller does can end the job. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/stdio_guard.h"
#include "locality/thread.h"
#include "pmi/channel.h"
#include "pmi/standalone.h"

enum { LOBBY_MOST = 128, MISSING_SHOWN = 8, TICK = 100 * MILLISECOND };

struct caller {
    struct nonce challenge;
    struct standalone_application application;
    size_t received;
};

static struct {
    struct pmi_standalone_job job;
    struct secret key;
    pthread_t thread;
    int64_t began;
    bool warned, noticed, over;

    /* One array for poll: the listener, the lobby, then the ranks. A free slot holds -1. */
    struct pollfd *listener, *lobby, *ranks;
    struct caller callers[LOBBY_MOST];
    int next_seat;
    int joined;

    /* The collective call under way. */
    struct standalone_header round;
    char *gathered; /* the bytes of each rank, and then a mark for each that has arrived */
    int arrived;
} server;

static void hang_up(struct pollfd *slot)
{
    if (slot->fd >= 0) {
        shutdown(slot->fd, SHUT_RDWR);
        close(slot->fd);
    }
    *slot = (struct pollfd){.fd = -1};
}

static void close_doors(void)
{
    if (server.listener->fd >= 0)
        standalone_stop_listening(server.job.server, server.listener->fd);
    *server.listener = (struct pollfd){.fd = -1};
    for (int seat = 0; seat < LOBBY_MOST; seat++)
        hang_up(&server.lobby[seat]);
}

/* Rank 0 comes last, because this thread may end as soon as it has heard. */
static void tell_all(enum standalone_type type, const void *payload, size_t bytes)
{
    for (int rank = server.job.size - 1; rank >= 0; rank--) {
        int stream = server.ranks[rank].fd;
        if (stream >= 0 && type == STANDALONE_EXCHANGE)
            standalone_send_long(stream, server.job.patience, type, payload, bytes);
        else if (stream >= 0)
            standalone_send(stream, type, payload, bytes);
    }
}

static void end_job(const struct standalone_end *end)
{
    close_doors();
    tell_all(STANDALONE_END, end, sizeof *end);
    for (int rank = server.job.size - 1; rank >= 0; rank--)
        hang_up(&server.ranks[rank]);
    server.over = true;
}

#define fail_job(...)                                             \
    do {                                                          \
        struct standalone_end failure = {.status = EXIT_FAILURE}; \
        reason_write(&failure.why, __VA_ARGS__);                  \
        end_job(&failure);                                        \
    } while (0)

static bool gathering(void)
{
    return server.joined < server.job.size;
}

static void start_if_complete(void)
{
    if (gathering())
        return;
    struct nonce nonce;
    proof_random(&nonce, sizeof nonce);
    tell_all(STANDALONE_START, &nonce, sizeof nonce);
}

static bool check_claim(const struct standalone_claim *claim, struct reason *why)
{
    if (claim->size != server.job.size)
        return refuse(why, "rank %d has KITH_SIZE=%d, but rank 0 has KITH_SIZE=%d", claim->rank,
                      claim->size, server.job.size);
    if (claim->rank < 0 || claim->rank >= claim->size || server.ranks[claim->rank].fd >= 0)
        return refuse(why, "two processes have KITH_RANK=%d at KITH_SERVER=%s", claim->rank,
                      server.job.server);
    return true;
}

static void turn_away(struct pollfd *slot)
{
    if (gathering() && !server.warned)
        fprintf(stderr, "kith: rank 0 turned away a caller whose KITH_SECRET_FILE differs\n");
    server.warned = true;
    standalone_send(slot->fd, STANDALONE_WRONG_SECRET, NULL, 0);
    hang_up(slot);
}

static void judge(struct pollfd *slot, const struct caller *caller)
{
    const struct standalone_application *application = &caller->application;
    struct proof proof = standalone_prove(&server.key, application, &caller->challenge, false);
    if (!proof_equal(&proof, &application->proof)) {
        turn_away(slot);
        return;
    }
    proof = standalone_prove(&server.key, application, &caller->challenge, true);
    standalone_send(slot->fd, STANDALONE_PROOF, &proof, sizeof proof);
    struct standalone_end end = {.status = EXIT_FAILURE};
    if (!check_claim(&application->claim, &end.why)) {
        standalone_send(slot->fd, STANDALONE_END, &end, sizeof end);
        hang_up(slot);
        /* Some rank is missing in its place, and the others would wait for that in vain. */
        if (gathering())
            end_job(&end);
        return;
    }
    standalone_settle(slot->fd, server.job.patience);
    server.ranks[application->claim.rank] = (struct pollfd){slot->fd, POLLIN, 0};
    *slot = (struct pollfd){.fd = -1};
    server.joined++;
    start_if_complete();
}

static void hear_caller(int seat)
{
    struct caller *caller = &server.callers[seat];
    struct pollfd *slot = &server.lobby[seat];
    ssize_t got = recv(slot->fd, (char *)&caller->application + caller->received,
                       sizeof caller->application - caller->received, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        hang_up(slot);
    else if (got > 0 && (caller->received += (size_t)got) == sizeof caller->application)
        judge(slot, caller);
}

static void handle_shortage(void)
{
    for (int i = 0; i < LOBBY_MOST; i++) {
        struct pollfd *slot = &server.lobby[(server.next_seat + i) % LOBBY_MOST];
        if (slot->fd >= 0) {
            hang_up(slot);
            return;
        }
    }
    if (gathering())
        fail_job("rank 0 needs a descriptor for each of %d ranks: raise its ulimit -n",
                 server.job.size);
    else
        close_doors();
}

/* Seats are taken in turn, so the caller that has been silent longest goes. A rank calls again. */
static void admit(void)
{
    int stream = ABOVE_STDIO(accept4(server.listener->fd, NULL, NULL, SOCK_CLOEXEC));
    if (stream < 0) {
        if (errno == EMFILE || errno == ENFILE)
            handle_shortage();
        return;
    }
    int seat = server.next_seat;
    server.next_seat = (seat + 1) % LOBBY_MOST;
    hang_up(&server.lobby[seat]);
    struct standalone_greeting greeting = {.protocol = STANDALONE_PROTOCOL,
                                           .version = KITH_VERSION};
    memcpy(greeting.magic, STANDALONE_MAGIC, sizeof greeting.magic);
    proof_random(&greeting.nonce, sizeof greeting.nonce);
    server.callers[seat] = (struct caller){.challenge = greeting.nonce};
    server.lobby[seat] = (struct pollfd){stream, POLLIN, 0};
    channel_send_all(stream, &greeting, sizeof greeting);
}

/* The doors close first, so that the ranks' next program does not call this one. */
static void finish_round(void)
{
    bool last = server.round.type == STANDALONE_LEAVE;
    if (last)
        close_doors();
    tell_all(server.round.type, server.gathered, server.round.bytes * (size_t)server.job.size);
    free(server.gathered);
    server.gathered = NULL;
    server.arrived = 0;
    server.over = last;
}

static void lose(int rank)
{
    fail_job("rank %d ended without MPI_Finalize, or rank 0 lost the connection to it", rank);
}

static void gather(int rank, struct standalone_header header)
{
    if (server.arrived == 0) {
        server.round = header;
        server.gathered = calloc((size_t)server.job.size, header.bytes + 1);
    }
    if (!server.gathered)
        fail_job("rank 0 has no memory for the ranks' exchange");
    else if (header.type != server.round.type || header.bytes != server.round.bytes ||
             server.gathered[header.bytes * (size_t)server.job.size + rank]++)
        fail_job("rank %d is out of step with the others", rank);
    else if (!channel_receive_all(server.ranks[rank].fd,
                                  server.gathered + header.bytes * (size_t)rank, header.bytes,
                                  NULL))
        lose(rank);
    else if (++server.arrived == server.job.size)
        finish_round();
}

static void hear_rank(int rank)
{
    int stream = server.ranks[rank].fd;
    struct standalone_header header;
    struct standalone_end end;
    bool heard = channel_receive_all(stream, &header, sizeof header, NULL) &&
                 header.bytes <= STANDALONE_PAYLOAD_MOST;
    if (heard && header.type != STANDALONE_END)
        gather(rank, header);
    else if (heard && channel_receive_all(stream, &end, sizeof end, NULL))
        end_job(&end);
    else
        lose(rank);
}

static void list_missing(struct reason *list)
{
    int missing = server.job.size - server.joined, shown = 0;
    int length = snprintf(list->text, sizeof list->text, missing > 1 ? "ranks" : "rank");
    for (int rank = 0; rank < server.job.size && shown < MISSING_SHOWN; rank++)
        if (server.ranks[rank].fd < 0)
            length += snprintf(list->text + length, sizeof list->text - (size_t)length, "%s %d",
                               shown++ ? "," : "", rank);
    if (missing > shown)
        snprintf(list->text + length, sizeof list->text - (size_t)length, " and %d more",
                 missing - shown);
}

static void check_clock(void)
{
    int64_t waited = (clock_running() - server.began) / SECOND;
    bool late = server.job.timeout && waited >= server.job.timeout;
    if (!late && (server.noticed || waited < STANDALONE_NOTICE_SECONDS))
        return;
    struct reason missing;
    list_missing(&missing);
    server.noticed = true;
    if (late)
        fail_job("%s did not join within %d s (KITH_START_TIMEOUT)%s", missing.text,
                 (int)server.job.timeout,
                 server.warned ? ", and a caller had a different KITH_SECRET_FILE" : "");
    else
        fprintf(stderr, "kith: rank 0 is waiting for %s\n", missing.text);
}

static void serve_once(void)
{
    nfds_t slots = 1 + LOBBY_MOST + (nfds_t)server.job.size;
    if (clock_poll(server.listener, slots, gathering() ? clock_running() + TICK : CLOCK_NEVER) < 0)
        fail_job("rank 0 cannot watch %d ranks (%m): raise its ulimit -n", server.job.size);
    for (int rank = 0; rank < server.job.size && !server.over; rank++)
        if (server.ranks[rank].revents)
            hear_rank(rank);
    for (int seat = 0; seat < LOBBY_MOST; seat++)
        if (server.lobby[seat].revents)
            hear_caller(seat);
    if (server.listener->revents)
        admit();
    if (gathering() && !server.over)
        check_clock();
}

static void *serve(void *unused)
{
    start_if_complete();
    while (!server.over)
        serve_once();
    /* A rank takes a closed stream for the job's failure, until it has finished. */
    for (int rank = 0; rank < server.job.size; rank++) {
        if (server.ranks[rank].fd >= 0)
            channel_await(&server.ranks[rank], 1);
        hang_up(&server.ranks[rank]);
    }
    free(server.listener);
    return unused;
}

static bool make_slots(struct reason *why)
{
    size_t count = 1 + LOBBY_MOST + (size_t)server.job.size;
    struct pollfd *slots = malloc(count * sizeof *slots);
    if (!slots)
        return refuse(why, "no memory for serving %d ranks", server.job.size);
    for (size_t i = 0; i < count; i++)
        slots[i] = (struct pollfd){-1, POLLIN, 0};
    server.listener = slots;
    server.lobby = slots + 1;
    server.ranks = server.lobby + LOBBY_MOST;
    return true;
}

bool standalone_serve(const struct pmi_standalone_job *job, const struct secret *key, int *stream,
                      struct reason *why)
{
    server.job = *job;
    server.key = *key;
    server.began = clock_running();
    server.joined = 1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return refuse(why, "cannot make a socket: %m");
    if (!make_slots(why))
        goto close_ends;
    server.ranks[0].fd = ends[1];
    if (standalone_listen(job->server, &server.listener->fd, why) &&
        thread_start(serve, NULL, &server.thread, why)) {
        *stream = ends[0];
        return true;
    }
    close_doors();
    free(server.listener);
close_ends:
    close(ends[0]);
    close(ends[1]);
    return false;
}

void standalone_await_server(void)
{
    pthread_join(server.thread, NULL);
}
