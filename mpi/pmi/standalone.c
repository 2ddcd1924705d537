/* A rank of a job with no launcher, which standalone.h describes. */
#include "pmi/standalone.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/meeting.h"
#include "locality/silence.h"
#include "pmi/backend.h"

enum { FIRST_PAUSE_US = 2000, LONGEST_PAUSE_US = 250000 };

enum attempt { ATTEMPT_ADMITTED, ATTEMPT_UNANSWERED, ATTEMPT_REFUSED };

static struct {
    struct pmi_standalone_job job;
    struct secret key;
    struct nonce job_nonce;
    int stream;
    bool serving;
    int64_t began; /* to call rank 0, or to miss it again after it was stopped */
    bool noticed;
    char *folder;
    pthread_mutex_t reading; /* the watcher reads too, once the stream has closed */
} client = {.job = {.rank = -1, .server = ""}, .stream = -1, .reading = PTHREAD_MUTEX_INITIALIZER};

void pmi_describe_standalone(const struct pmi_standalone_job *job)
{
    client.job = *job;
}

bool pmi_standalone_wanted(void)
{
    return *client.job.server;
}

int pmi_standalone_size(void)
{
    return client.job.size;
}

int64_t pmi_start_timeout(void)
{
    return client.job.timeout;
}

bool pmi_standalone_check_unwanted(struct reason *why)
{
    if (client.job.size <= 1 && client.job.rank <= 0)
        return true;
    return refuse(
        why,
        "%s shows a job of several ranks, but KITH_SERVER is not set. Set it to a socket's "
        "path in a folder that all ranks share, or to rank 0's host:port",
        client.job.size > 1 ? "KITH_SIZE" : "KITH_RANK");
}

static bool check_description(const struct pmi_standalone_job *job, struct reason *why)
{
    if (job->rank < 0 || job->size < 1)
        return refuse(why, "KITH_SERVER is set, so %s must be too",
                      job->rank < 0 ? "KITH_RANK" : "KITH_SIZE");
    if (job->rank >= job->size)
        return refuse(why, "KITH_RANK is %d, but with KITH_SIZE=%d the ranks are 0 to %d",
                      job->rank, job->size, job->size - 1);
    return standalone_check_address(job->server, why);
}

static enum attempt unanswered(struct reason *why)
{
    reason_write(why, "the call was taken, but not answered");
    return ATTEMPT_UNANSWERED;
}

static bool check_greeting(const struct standalone_greeting *greeting, struct reason *why)
{
    if (memcmp(greeting->magic, STANDALONE_MAGIC, sizeof greeting->magic) != 0)
        return refuse(why, "what listens at KITH_SERVER=%s is not Kith", client.job.server);
    if (greeting->protocol != STANDALONE_PROTOCOL)
        return refuse(why, "rank %d has Kith %s, but rank 0 has Kith %.*s", client.job.rank,
                      KITH_VERSION, (int)sizeof greeting->version, greeting->version);
    return true;
}

static enum attempt apply(int stream, struct reason *why)
{
    struct standalone_greeting greeting;
    if (!channel_receive_all(stream, &greeting, sizeof greeting, NULL))
        return unanswered(why);
    if (!check_greeting(&greeting, why))
        return ATTEMPT_REFUSED;
    /* Rank 0 would take a rank that applies and then hangs up for dead. */
    standalone_settle(stream, client.job.patience);
    struct standalone_application application = {.claim = {client.job.rank, client.job.size}};
    proof_random(&application.nonce, sizeof application.nonce);
    application.proof = standalone_prove(&client.key, &application, &greeting.nonce, false);
    struct standalone_header header;
    if (!channel_send_all(stream, &application, sizeof application) ||
        !channel_receive_all(stream, &header, sizeof header, NULL))
        return unanswered(why);
    struct proof proof,
        expected = standalone_prove(&client.key, &application, &greeting.nonce, true);
    bool proves = header.type == STANDALONE_PROOF;
    if (proves && !channel_receive_all(stream, &proof, sizeof proof, NULL))
        return unanswered(why);
    if (proves && proof_equal(&proof, &expected))
        return ATTEMPT_ADMITTED;
    reason_write(why,
                 "rank %d's KITH_SECRET_FILE differs from that of the job at KITH_SERVER=%s. Give "
                 "all ranks one secret, and each job a server of its own",
                 client.job.rank, client.job.server);
    return ATTEMPT_REFUSED;
}

static int64_t seconds_waited(void)
{
    return (clock_running() - client.began) / SECOND;
}

static bool is_late(void)
{
    return client.job.timeout && seconds_waited() >= client.job.timeout;
}

static void give_notice(const char *cause)
{
    if (!client.noticed)
        fprintf(stderr, "kith: rank %d is waiting for rank 0 at %s (%s)\n", client.job.rank,
                client.job.server, cause);
    client.noticed = true;
}

/* Returns whether there is something to read. Time does not count while rank 0 is stopped. */
static bool await_greeting(int stream)
{
    int probe = -1, ready;
    for (int seconds = 1;
         !(ready = clock_poll(&(struct pollfd){stream, POLLIN, 0}, 1, clock_running() + SECOND));
         seconds++) {
        if (!standalone_may_be_stopped(client.job.server, stream, &probe)) {
            if (is_late() || seconds >= STANDALONE_ANSWER_SECONDS)
                break;
        } else if (seconds == 1) { /* the probe has only just left */
            silence_limit_idle(stream, client.job.patience);
        } else {
            client.began = clock_running();
            if (seconds >= STANDALONE_NOTICE_SECONDS)
                give_notice("it took the call, and seems to be stopped");
        }
    }
    if (probe >= 0)
        close(probe);
    return ready;
}

static enum attempt attempt(struct reason *why)
{
    int stream;
    if (!standalone_call(client.job.server, &stream, why))
        return ATTEMPT_UNANSWERED;
    enum attempt outcome =
        client.job.rank == 0 || await_greeting(stream) ? apply(stream, why) : unanswered(why);
    if (outcome == ATTEMPT_ADMITTED)
        client.stream = stream;
    else
        close(stream);
    return outcome;
}

static bool give_up(struct reason *why)
{
    const struct pmi_standalone_job *job = &client.job;
    struct reason cause = *why;
    standalone_remove_dead(job->server);
    return refuse(why,
                  "rank %d did not reach rank 0 at KITH_SERVER=%s within %d s "
                  "(KITH_START_TIMEOUT): %s",
                  job->rank, job->server, (int)job->timeout, cause.text);
}

static bool keep_calling(struct reason *why)
{
    struct clock_ticker ticker = {0};
    useconds_t pause = FIRST_PAUSE_US;
    enum attempt outcome;
    client.began = clock_running();
    while ((outcome = attempt(why)) == ATTEMPT_UNANSWERED && !is_late()) {
        if (seconds_waited() >= STANDALONE_NOTICE_SECONDS)
            give_notice(why->text);
        clock_ticker_start(&ticker);
        usleep(pause);
        pause = MIN(2 * pause, LONGEST_PAUSE_US);
    }
    clock_ticker_stop(&ticker);
    return outcome == ATTEMPT_UNANSWERED ? give_up(why) : outcome == ATTEMPT_ADMITTED;
}

/* It calls first: if there is a rank 0 already, that one names the mistake to all. */
static bool become_server(struct reason *why)
{
    enum attempt outcome = attempt(why);
    if (outcome != ATTEMPT_UNANSWERED)
        return outcome == ATTEMPT_ADMITTED;
    client.serving = standalone_serve(&client.job, &client.key, &client.stream, why);
    return client.serving;
}

static bool standalone_connect(int *channel, struct reason *why)
{
    if (!check_description(&client.job, why) || !standalone_read_key(&client.job, &client.key, why))
        return false;
    if (!(client.job.rank == 0 ? become_server(why) : keep_calling(why)))
        return false;
    *channel = client.stream;
    return true;
}

/* Fills `end` if anything else comes. */
static bool receive(enum standalone_type type, void *payload, size_t bytes,
                    struct standalone_end *end)
{
    struct standalone_header header;
    bool heard = channel_receive_all(client.stream, &header, sizeof header, NULL);
    if (heard && header.type == STANDALONE_END &&
        channel_receive_all(client.stream, end, sizeof *end, NULL)) {
        end->why.text[sizeof end->why.text - 1] = '\0';
        return false;
    }
    if (heard && header.type == type && header.bytes == (uint32_t)bytes &&
        channel_receive_all(client.stream, payload, bytes, NULL))
        return true;
    if (!client.serving)
        standalone_remove_dying(client.job.server);
    end->status = EXIT_FAILURE;
    return refuse(&end->why, "rank 0 ended without MPI_Finalize, or the connection to it was lost");
}

/* Two runs with one secret file have different secrets, and so never meet. */
static struct secret job_secret(void)
{
    struct secret secret;
    struct proof derived =
        proof_answer(&client.key, "job", strlen("job"), &client.job_nonce, &client.job_nonce);
    memcpy(secret.bytes, derived.bytes, sizeof secret.bytes);
    return secret;
}

static _Noreturn void end_process(const struct standalone_end *end)
{
    dprintf(STDERR_FILENO, "kith: rank %d ends, because %s\n", client.job.rank, end->why.text);
    struct secret secret = job_secret();
    const char *folder = client.job.meeting_folder;
    meeting_clear_away(&secret, *folder ? folder : client.folder);
    _exit(end->status);
}

static void standalone_explain_end(void)
{
    struct standalone_end end = {0};
    pthread_mutex_lock(&client.reading);
    receive(STANDALONE_END, NULL, 0, &end);
    end_process(&end);
}

static enum joining standalone_join(const char *shm_group, struct pmi_job *job, struct reason *why)
{
    (void)shm_group;
    struct standalone_end end = {0};
    if (!receive(STANDALONE_START, &client.job_nonce, sizeof client.job_nonce, &end)) {
        *why = end.why;
        close(client.stream);
        client.stream = -1;
        return JOINING_FAILED;
    }
    client.folder = standalone_folder(client.job.server);
    if (!client.folder && strchr(client.job.server, '/')) {
        reason_write(why, "no memory for the folder of KITH_SERVER");
        return JOINING_FAILED;
    }
    *job = (struct pmi_job){.rank = client.job.rank,
                            .size = client.job.size,
                            .universe_size = client.job.size,
                            .arena = -1,
                            .folder = client.folder};
    return JOINING_DONE;
}

static bool standalone_share_secret(struct pmi_job *job, struct reason *why)
{
    (void)why;
    job->secret = job_secret();
    return true;
}

static bool gather(enum standalone_type type, const void *mine, size_t bytes, void *all)
{
    struct standalone_end end = {0};
    pthread_mutex_lock(&client.reading);
    standalone_send(client.stream, type, mine, bytes);
    if (!receive(type, all, bytes * (size_t)client.job.size, &end))
        end_process(&end);
    pthread_mutex_unlock(&client.reading);
    return true;
}

static bool standalone_exchange(const void *mine, size_t bytes, void *all, struct reason *why)
{
    (void)why;
    return gather(STANDALONE_EXCHANGE, mine, bytes, all);
}

static bool standalone_leave(struct reason *why)
{
    (void)why;
    return gather(STANDALONE_LEAVE, NULL, 0, NULL);
}

static void standalone_finish(void)
{
    shutdown(client.stream, SHUT_RDWR);
    close(client.stream);
    client.stream = -1;
    if (client.serving)
        standalone_await_server();
}

static bool standalone_abort(int code)
{
    struct standalone_end end = {.status = channel_abort_status(code)};
    reason_write(&end.why, "rank %d aborted the job with code %d", client.job.rank, code);
    return standalone_send(client.stream, STANDALONE_END, &end, sizeof end);
}

const struct pmi_backend pmi_standalone = {
    .contacts = {"KITH_SERVER"},
    .connect = standalone_connect,
    .join = standalone_join,
    .share_secret = standalone_share_secret,
    .exchange = standalone_exchange,
    .leave = standalone_leave,
    .finish = standalone_finish,
    .abort = standalone_abort,
    .explain_end = standalone_explain_end,
};
