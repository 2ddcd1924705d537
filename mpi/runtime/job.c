#include "runtime/job.h"

#include <stdlib.h>
#include <unistd.h>

#include "comm/port.h"
#include "gpu/gpu.h"
#include "locality/config_drive.h"
#include "locality/meeting.h"
#include "locality/stdio_guard.h"
#include "p2p/channel.h"
#include "pmi/pmi.h"
#include "runtime/error.h"
#include "runtime/settings.h"
#include "runtime/tool.h"
#include "stuck/census.h"
#include "stuck/summary.h"
#include "stuck/tree.h"
#include "stuck/wait.h"

struct job job;

enum { INTRODUCTION_BYTES = 384 };

/* Its size and the place of `version` must never change: by them, any two versions of Kith can
 * name each other under any launcher. */
union introduction {
    struct {
        char version[PMI_VERSION_BYTES];
        uint32_t unknown_settings; /* a hash */
        struct card card;
        struct cpu_budget budget;
    };
    char bytes[INTRODUCTION_BYTES];
};

_Static_assert(sizeof(union introduction) == INTRODUCTION_BYTES, "the introduction has outgrown");

/* What start-up holds until the ranks have met. */
struct start {
    struct pmi_job launcher;
    struct meeting *meeting;
    char *group; /* KITH_SHM_GROUP and the version, so that two versions never share memory */
    union introduction mine;
    struct reason why;
};

static bool read_settings(struct start *start)
{
    if (!cvars_freeze(&start->why) || !config_drive_check(settings.config_drive, &start->why))
        return false;
    pmi_describe_standalone(&(struct pmi_standalone_job){.rank = (int)settings.rank,
                                                         .size = (int)settings.size,
                                                         .server = settings.server,
                                                         .secret_file = settings.secret_file,
                                                         .meeting_folder = settings.dir,
                                                         .timeout = settings.start_timeout,
                                                         .patience = (int)settings.tcp_timeout});
    snprintf(start->mine.version, sizeof start->mine.version, "Kith %s", KITH_VERSION);
    char *group;
    if (asprintf(&group, "%s/%s", start->mine.version, settings.shm_group) < 0)
        return refuse(&start->why, "no memory for the value of KITH_SHM_GROUP");
    start->group = group;
    return true;
}

static bool meet_launcher(struct start *start)
{
    const char *group = settings_allow(ROUTE_SHM) ? start->group : NULL;
    struct pmi_job *launcher = &start->launcher;
    if (!pmi_start(group, launcher, &start->why))
        return false;
    threadsafe_enter(); /* any thread's failure names the rank */
    job.rank = launcher->rank;
    job.size = launcher->size;
    threadsafe_leave();
    job.appnum = launcher->appnum;
    job.universe_size = launcher->universe_size;
    job.company = launcher->company;
    job.is_local = launcher->arena >= 0;
    memcpy(job.parent_port, launcher->parent_port, sizeof job.parent_port);
    if (job.rank == 0)
        settings_warn_unknown();
    if (!pmi_share_secret(launcher, &start->why))
        return false;
    job.id = proof_derive_number(&launcher->secret, "job");
    struct proof key = proof_derive(&launcher->secret, "network");
    memcpy(&job.key, &key, sizeof job.key);
    return true;
}

static int join_arena(struct start *start)
{
    int fd = start->launcher.arena;
    if (fd < 0 && (job.size == 1 || !settings_allow(ROUTE_SHM)))
        return MPI_SUCCESS;
    const char *folder = *settings.dir ? settings.dir : start->launcher.folder;
    if (fd < 0 && (!meeting_check_folder(settings.dir, &start->why) ||
                   !meeting_attend(&start->launcher.secret, start->group, folder, &start->meeting,
                                   &fd, &start->why)))
        return error_raise(MPI_ERR_OTHER, "%s", start->why.text);
    if (!arena_join(fd, &job.arena, &start->why))
        return error_raise(MPI_ERR_NO_MEM, "%s", start->why.text);
    return MPI_SUCCESS;
}

/* Rank 0 may be the only one that can write to the launcher's folder, so it gets there first. */
static int join_arena_in_turn(struct start *start)
{
    if (!start->launcher.folder)
        return join_arena(start);
    int error = job.rank == 0 ? join_arena(start) : MPI_SUCCESS;
    if (error)
        return error;
    if (!pmi_exchange(NULL, 0, NULL, &start->why))
        return error_raise(MPI_ERR_OTHER, "%s", start->why.text);
    return job.rank == 0 ? MPI_SUCCESS : join_arena(start);
}

static int introduce(struct start *start)
{
    struct card *card = &start->mine.card;
    cpu_budget_read("", &start->mine.budget);
    start->mine.unknown_settings = settings_hash_unknown();
    card->arena = job.arena.id;
    card->gpu_pid = (uint32_t)gpu_introduce();
    card->routes = (uint16_t)settings.routes;
    card->job_size = (uint32_t)job.size;
    card->verbs_cm = (uint8_t)settings.verbs_cm;
    card->summarizes = summary_is_wanted();
    card->shm_group = (uint32_t)proof_derive_number(&(struct secret){{0}}, settings.shm_group);
    if (job.arena.id && settings_allow(ROUTE_CMA))
        cma_offer_make(start->launcher.launcher, &card->cma);
    return routes_open(start->mine.budget.kernel, card);
}

static bool check_versions(const union introduction *all, struct reason *why)
{
    for (int rank = 1; rank < job.size; rank++)
        if (strncmp(all[rank].version, all[0].version, PMI_VERSION_BYTES) != 0)
            return refuse(why,
                          "rank 0 has %.*s, but rank %d has %.*s. All ranks of a job need the same "
                          "version",
                          PMI_VERSION_BYTES, all[0].version, rank, PMI_VERSION_BYTES,
                          all[rank].version);
    return true;
}

/* Ranks may differ in every other setting. Two that differed in this one would find no way to
 * connect over verbs, and crawl over TCP. */
static bool check_verbs_cm(const union introduction *all, struct reason *why)
{
    for (int rank = 0, first = -1; rank < job.size; rank++) {
        const struct card *card = &all[rank].card;
        if (!(card->fabrics & 1U << ROUTE_VERBS))
            continue;
        if (first < 0)
            first = rank;
        if (card->verbs_cm != all[first].card.verbs_cm)
            return refuse(why,
                          "KITH_VERBS_CM is %d on rank %d, but %d on rank %d. Give all ranks that "
                          "have RDMA adapters the same value",
                          all[first].card.verbs_cm, first, card->verbs_cm, rank);
    }
    return true;
}

/* Rank 0 has warned already. Of the ranks that share other unknown names, the first does. */
static void warn_of_own_unknown_settings(const union introduction *all)
{
    int first = 0;
    while (all[first].unknown_settings != all[job.rank].unknown_settings)
        first++;
    if (first == job.rank && first > 0)
        settings_warn_unknown();
}

static int exchange(struct start *start)
{
    size_t count = (size_t)job.size;
    union introduction *all = malloc(count * sizeof *all);
    struct card *cards = malloc(count * sizeof *cards);
    struct cpu_budget *budgets = malloc(count * sizeof *budgets);
    int error = MPI_SUCCESS;
    if (!all || !cards || !budgets) {
        error = error_no_memory(2 * count * sizeof *all);
    } else if (!pmi_exchange(&start->mine, sizeof start->mine, all, &start->why) ||
               !check_versions(all, &start->why) || !check_verbs_cm(all, &start->why)) {
        error = error_raise(MPI_ERR_OTHER, "%s", start->why.text);
    } else {
        warn_of_own_unknown_settings(all);
        for (size_t rank = 0; rank < count; rank++) {
            cards[rank] = all[rank].card;
            budgets[rank] = all[rank].budget;
        }
    }
    free(all);
    if (!error)
        error = peers_start(cards, budgets);
    free(budgets);
    free(cards);
    return error;
}

static int start_job(void)
{
    struct start start = {0};
    census_prepare();
    int error = read_settings(&start) && meet_launcher(&start)
                    ? join_arena_in_turn(&start)
                    : error_raise(MPI_ERR_OTHER, "%s", start.why.text);
    free(start.group);
    if (!error)
        error = introduce(&start);
    if (!error)
        error = exchange(&start);
    if (start.meeting)
        meeting_close(start.meeting);
    if (error)
        return error;
    job.crowded = job.peers[job.rank]->card.crowded;
    error = routes_start();
    gpu_start();
    summary_start();
    return error ? error : census_start();
}

int job_start(void)
{
    return STDIO_GUARDED(start_job());
}

static void list_open_sends(struct needs *needs, void *unused)
{
    (void)unused;
    needs_add_open_sends(needs, NULL);
}

void job_drain(void)
{
    for (struct wait wait = {0}; !channels_drained();)
        wait_turn(&wait, list_open_sends, NULL);
}

static void wake(void)
{
    doorbell_ring(own_doorbell);
}

static void await_all_ranks(void)
{
    struct tree tree = tree_make(false);
    tree_await_all(&tree);
    free(tree.ranks);
}

void job_finish(void)
{
    census_finish();
    ports_close_all();
    routes_say_goodbye();
    if (pmi_leave_is_timed())
        await_all_ranks();
    summary_finish();
    job.leaving = true;
    pmi_leave(wake);
    struct waiter waiter = {0};
    while (!pmi_all_left())
        progress_wait(&waiter);
    stdio_guard_begin();
    if (settings.report & 1U << REPORT_ROUTES)
        routes_report();
    /* The launcher's thread rings the doorbell, so it has to end before the routes do. */
    pmi_finish();
    gpu_stop();
    pvars_freeze();
    routes_pause();
    stdio_guard_end();
}

int job_resume(void)
{
    job.leaving = false;
    job.resumed = true;
    census_resume();
    pvars_thaw();
    return STDIO_GUARDED(routes_resume());
}

void job_stop(void)
{
    if (!job.leaving) {
        census_finish();
        ports_close_all();
        routes_say_goodbye();
        pvars_freeze();
    }
    routes_stop();
    if (job.arena.id)
        arena_leave(&job.arena);
}
