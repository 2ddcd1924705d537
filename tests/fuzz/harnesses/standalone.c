/* In a job with no launcher, rank 0 and a rank that calls it take each other only for the right
 * proof, and bear whatever follows.
 *
 * sources: mpi/pmi/standalone.c mpi/pmi/standalone_server.c
 */
#include <poll.h>
#include <unistd.h>

#include "fuzz.h"
#include "locality/clock.h"
#include "pmi/backend.h"
#include "pmi/standalone.h"

enum { TIMEOUT_SECONDS = 1, MS_PER_LOOK = 100, CARD_BYTES = 8, UNREAD_EXCHANGES = 800 };

static const struct secret key = {{1}};
static struct pmi_standalone_job job = {0, 2, "./socket", "", "", TIMEOUT_SECONDS};
static struct input answers; /* for a rank's first call */
static void *(*serve)(void *);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    static int64_t now;
    (void)clock;
    now += MS_PER_LOOK * MILLISECOND;
    *time = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

void __wrap_clock_ticker_start(struct clock_ticker *ticker)
{
    (void)ticker;
}

int __wrap_usleep(useconds_t time)
{
    (void)time;
    return 0;
}

int __real_poll(struct pollfd *slots, nfds_t count, int timeout);

int __wrap_poll(struct pollfd *slots, nfds_t count, int timeout)
{
    (void)timeout;
    return __real_poll(slots, count, 0);
}

/* The server runs in the harness's thread, once all has been sent to it. */
bool __wrap_thread_start(void *(*run)(void *), void *argument, pthread_t *thread,
                         struct reason *why)
{
    (void)argument, (void)thread, (void)why;
    serve = run;
    return true;
}

bool __wrap_standalone_read_key(const struct pmi_standalone_job *described, struct secret *read,
                                struct reason *why)
{
    (void)described, (void)why;
    *read = key;
    return true;
}

bool __real_standalone_call(const char *server, int *stream, struct reason *why);

bool __wrap_standalone_call(const char *server, int *stream, struct reason *why)
{
    (void)server, (void)why;
    int far;
    *stream = input_as_stream(input_split(&answers, answers.left), &far);
    return true;
}

static struct standalone_application right_application(void)
{
    struct standalone_application application = {.claim = {1, job.size}};
    proof_random(&application.nonce, sizeof application.nonce);
    application.proof = standalone_prove(&key, &application, &application.nonce, false);
    return application;
}

static struct proof right_answer(void)
{
    struct standalone_application application = right_application();
    return standalone_prove(&key, &application, &application.nonce, true);
}

/* Returns whether the job started. */
static bool call_server(struct input input)
{
    struct reason why;
    int own, caller;
    CHECK(standalone_serve(&job, &key, &own, &why) &&
          __real_standalone_call(job.server, &caller, &why));
    CHECK_EQ(write(caller, input.next, input.left), input.left);
    shutdown(caller, SHUT_WR);
    serve(NULL);
    struct standalone_header header;
    CHECK_EQ(read(own, &header, sizeof header), sizeof header);
    struct standalone_application given, right = right_application();
    bool whole = input_take(&input, &given, sizeof given);
    given.claim.by_server = false;
    CHECK_EQ(header.type == STANDALONE_START, whole && memcmp(&given, &right, sizeof right) == 0);
    return header.type == STANDALONE_START;
}

/* Returns whether the rank joined. */
static bool answer_rank(struct input input)
{
    struct reason why;
    struct pmi_job joined;
    struct proof right = right_answer();
    int stream;
    answers = input;
    job.rank = 1;
    pmi_describe_standalone(&job);
    if (!pmi_standalone.connect(&stream, &why))
        return false;
    input_split(&input, sizeof(struct standalone_greeting) + sizeof(struct standalone_header));
    CHECK(input_starts_with(input, &right, sizeof right));
    if (pmi_standalone.join("", &joined, &why) != JOINING_DONE) {
        CHECK(memchr(why.text, '\0', sizeof why.text));
        return false;
    }
    free((char *)joined.folder);
    return true;
}

bool fuzz_one(struct input input)
{
    uint32_t to_server;
    input_take(&input, &to_server, sizeof to_server);
    return to_server % 2 ? call_server(input) : answer_rank(input);
}

static void message(enum standalone_type type, const void *payload, uint32_t bytes)
{
    seed_add(&(struct standalone_header){type, bytes}, sizeof(struct standalone_header));
    seed_add(payload, bytes);
}

static void seed_server(void)
{
    struct standalone_greeting greeting = {STANDALONE_MAGIC, STANDALONE_PROTOCOL, "1"};
    struct proof proof = right_answer();
    proof_random(&greeting.nonce, sizeof greeting.nonce);
    seed_add(&(uint32_t){false}, sizeof(uint32_t));
    seed_add(&greeting, sizeof greeting);
    message(STANDALONE_PROOF, &proof, sizeof proof);
}

void fuzz_seeds(void)
{
    struct standalone_application application = right_application();
    struct standalone_end end = {3, {"rank 1 aborted the job"}};
    seed_add(&(uint32_t){true}, sizeof(uint32_t));
    seed_add(&application, sizeof application);
    message(STANDALONE_EXCHANGE, &application, CARD_BYTES);
    message(STANDALONE_END, &end, sizeof end);
    seed_end("the right rank", ACCEPTED);

    seed_add(&(uint32_t){true}, sizeof(uint32_t));
    seed_add(&application, sizeof application);
    for (int i = 0; i < UNREAD_EXCHANGES; i++)
        message(STANDALONE_EXCHANGE, &application, 1);
    seed_end("a rank that exchanges alone, and reads no answer", ACCEPTED);

    seed_server();
    message(STANDALONE_START, &application.nonce, sizeof application.nonce);
    seed_end("the right server", ACCEPTED);

    seed_server();
    message(STANDALONE_END, &end, sizeof end);
    seed_end("a server that ends the job", REFUSED);
}
