#include "stuck/census.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "locality/thread.h"
#include "p2p/request.h"
#include "runtime/engine.h"
#include "runtime/job.h"
#include "runtime/settings.h"
#include "stuck/call_name.h"
#include "transport/doorbell.h"

enum {
    STEP_US = 10 * 1000,
    WATCHING_STEPS = 5, /* for which a wait must last to count */
    ASKING_STEPS = 25,  /* after which a rank that has shown no sign is outside MPI */
};

/* Held for the whole of a census, which therefore ends before the doorbell does. */
static pthread_mutex_t conducting = PTHREAD_MUTEX_INITIALIZER;
static const char *only_call = "MPI_Init"; /* NULL while the job runs */

static pthread_mutex_t noting = PTHREAD_MUTEX_INITIALIZER;
static struct findings {
    unsigned number; /* of the census */
    bool other_calls;
    struct statement poll; /* all 0 until there is one */
    struct statements waits;
} findings;

static _Thread_local unsigned accounted_for; /* in the census of this number */

struct drafting {
    struct needs needs;
    struct statement *statement;
};

static void write_down(struct needs *needs, const struct need *need)
{
    struct statement *statement = container_of(needs, struct drafting, needs)->statement;
    if (statement->need_count < STATED_NEEDS)
        statement->needs[statement->need_count] = need_state(need);
    statement->need_count++;
}

static void draft(enum activity activity, const char *call, needs_lister *list, void *subject,
                  struct statement *statement)
{
    *statement = (struct statement){.activity = activity};
    snprintf(statement->call, sizeof statement->call, "%s", call);
    struct drafting drafting = {{.visit = write_down, .for_report = true}, statement};
    if (list)
        list(&drafting.needs, subject);
    statement->one_will_do = drafting.needs.choices > 1;
}

/* A test does not say what it was given, so this stands for that. */
static void list_all_requests(struct needs *needs, void *unused)
{
    (void)unused;
    for (uint32_t id = 0; id < object_pools[KIND_REQUEST].used; id++) {
        struct request *request = (struct request *)object_at(KIND_REQUEST, id);
        if (request->object.handle && request->active && !request->complete && !request->orphan) {
            needs_begin_choice(needs);
            request_list_needs(needs, request);
        }
    }
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool tests_requests(const char *call)
{
    return (begins_with(call, "MPI_Test") && strcmp(call, "MPI_Test_cancelled") != 0) ||
           begins_with(call, "MPI_Request_get_status") || strcmp(call, "MPI_Parrived") == 0;
}

static bool polls(const char *call)
{
    return tests_requests(call) || strcmp(call, "MPI_Iprobe") == 0 ||
           strcmp(call, "MPI_Improbe") == 0 || strcmp(call, "MPI_Win_test") == 0;
}

void census_note_call(const char *name)
{
    pthread_mutex_lock(&noting);
    accounted_for = findings.number;
    if (!polls(name))
        findings.other_calls = true;
    else if (findings.poll.activity != ACTIVITY_POLLING)
        draft(ACTIVITY_POLLING, name, tests_requests(name) ? list_all_requests : NULL, NULL,
              &findings.poll);
    pthread_mutex_unlock(&noting);
}

void census_note_wait(needs_lister *list, void *subject)
{
    pthread_mutex_lock(&noting);
    if (accounted_for != findings.number && findings.waits.count < STATED_THREADS)
        draft(ACTIVITY_WAITING, call_name().text, list, subject,
              &findings.waits.each[findings.waits.count++]);
    accounted_for = findings.number;
    pthread_mutex_unlock(&noting);
}

/* With several threads, a call of one says nothing of the others. */
static bool has_answer(void)
{
    pthread_mutex_lock(&noting);
    bool calls = findings.other_calls || findings.poll.activity == ACTIVITY_POLLING;
    bool answered = findings.waits.count > 0 || (calls && !engine_is_threaded());
    pthread_mutex_unlock(&noting);
    return answered;
}

static void observe(void)
{
    pthread_mutex_lock(&noting);
    findings = (struct findings){.number = findings.number + 1};
    pthread_mutex_unlock(&noting);
    engine_add_duties(DUTY_NOTE_CALLS);
    usleep(WATCHING_STEPS * STEP_US);
    engine_add_duties(DUTY_STATE_WAITS);
    for (int step = 0; step < ASKING_STEPS && !has_answer(); step++) {
        doorbell_ring(own_doorbell);
        usleep(STEP_US);
    }
    if (engine_is_threaded())
        usleep(WATCHING_STEPS * STEP_US);
    engine_drop_duties(DUTY_NOTE_CALLS | DUTY_STATE_WAITS);
}

static void conclude(struct statements *statements)
{
    pthread_mutex_lock(&noting);
    *statements = findings.waits;
    struct statement rest =
        findings.other_calls ? (struct statement){.activity = ACTIVITY_RUNNING} : findings.poll;
    pthread_mutex_unlock(&noting);
    bool is_news = statements->count == 0 || rest.activity != ACTIVITY_OUTSIDE;
    if (is_news && statements->count < STATED_THREADS)
        statements->each[statements->count++] = rest;
}

static void collect(struct statements *statements)
{
    pthread_mutex_lock(&conducting);
    if (only_call) {
        statements->count = 1;
        draft(ACTIVITY_WAITING, only_call, NULL, NULL, statements->each);
    } else {
        observe();
        conclude(statements);
    }
    pthread_mutex_unlock(&conducting);
}

static void set_only_call(const char *call)
{
    pthread_mutex_lock(&conducting);
    only_call = call;
    pthread_mutex_unlock(&conducting);
}

static sem_t signalled;

static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    sem_post(&signalled);
    errno = saved;
}

/* A stuck program may hold the lock of stderr's stream. */
static void *print_on_signals(void *unused)
{
    while (TEMP_FAILURE_RETRY(sem_wait(&signalled)) == 0) {
        struct statements statements;
        collect(&statements);
        for (uint32_t i = 0; i < statements.count; i++)
            dprintf(STDERR_FILENO, "kith: rank %d is %s\n", job.rank,
                    statement_text(&statements.each[i], (struct wording){.shown = SHOW_ALL}).text);
    }
    return unused;
}

void census_prepare(void)
{
    pmi_on_census(collect);
}

int census_start(void)
{
    /* In the order of the setting's words, which has each twice. */
    static const int numbers[] = {SIGURG, SIGUSR1, SIGUSR2};
    enum { SIGNALS = sizeof numbers / sizeof *numbers };
    set_only_call(NULL);
    if (!settings.report_signal)
        return MPI_SUCCESS;
    sem_init(&signalled, 0, 0);
    pthread_t thread;
    struct reason why;
    if (!thread_start(print_on_signals, NULL, &thread, &why))
        return error_raise(MPI_ERR_OTHER, "%s", why.text);
    pthread_detach(thread);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (int word = 0; word < 2 * SIGNALS; word++)
        if (settings.report_signal & 1U << word)
            sigaction(numbers[word % SIGNALS], &action, NULL);
    return MPI_SUCCESS;
}

void census_finish(void)
{
    set_only_call("MPI_Finalize");
}

void census_resume(void)
{
    set_only_call(NULL);
}
