/* A client of a PMIx server, such as Slurm's or PRRTE's, through the library that is there. */
#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "pmi/backend.h"
#include "pmi/pmix_library.h"
#include "pmi/watcher.h"

static struct px_calls pmix;

static struct {
    struct px_process self;
    int size;
    unsigned round; /* keeps keys apart */
    atomic_bool connected;
} client;

static void choose_library(char name[PATH_MAX])
{
    const char *chosen = getenv("KITH_PMIX_LIBRARY");
    while (chosen && isspace((unsigned char)*chosen))
        chosen++;
    snprintf(name, PATH_MAX, "%s", chosen && *chosen ? chosen : PX_LIBRARY);
    for (size_t length = strlen(name); isspace((unsigned char)name[length - 1]);)
        name[--length] = '\0';
}

#define FIND(name) (pmix.name = (__typeof__(pmix.name))dlsym(library, "PMIx_" #name))

static bool load(struct reason *why)
{
    char name[PATH_MAX];
    choose_library(name);
    /* Global, because older versions' plug-ins do not name the library that they need. */
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (library && FIND(Init) && FIND(Finalize) && FIND(Abort) && FIND(Put) && FIND(Commit) &&
        FIND(Fence) && FIND(Get) && FIND(Register_event_handler) && FIND(Error_string))
        return true;
    return refuse(why,
                  "the launcher speaks PMIx, whose library cannot be loaded (%.90s). Install it "
                  "(libpmix2), set KITH_PMIX_LIBRARY to its path, or use srun --mpi=pmi2",
                  dlerror());
}

static bool check(int status, const char *call, struct reason *why)
{
    return status == PX_SUCCESS ||
           refuse(why, "PMIx_%s failed: %s", call, pmix.Error_string(status));
}

static const char *remedy(int status)
{
    const char *security = getenv("PMIX_SECURITY_MODE");
    if (security && !strstr(security, "native"))
        return "It checks callers with munge or the like, which this rank must have too; or give "
               "the launcher PMIX_MCA_psec=native";
    if (status == PX_INVALID_CREDENTIAL)
        return "It refused this rank's user id: keep the launcher's, or set PMIX_MCA_psec=native";
    if (getenv("PRTE_LAUNCHED"))
        return "Pass on all PMIX_* variables, keep the launcher's user id, and share its network "
               "or give it PRTE_MCA_pmix_remote_connections=1";
    return "Pass on all PMIX_* variables, and keep the launcher's user id and network namespace";
}

/* PMIx's threads inherit the mask, and signals belong to the program. */
static int initialize(void)
{
    /* The other stores read the server's files, in a format that depends on its version. */
    setenv("PMIX_MCA_gds", "hash", 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pmix.Init(&client.self, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static void on_lost_server(size_t id, int status, const struct px_process *source,
                           struct px_info *info, size_t info_count, struct px_info *results,
                           size_t result_count, px_completion *complete, void *event)
{
    (void)id, (void)status, (void)source, (void)info, (void)info_count;
    (void)results, (void)result_count;
    if (client.connected)
        watcher_exit();
    if (complete)
        complete(PX_SUCCESS, NULL, 0, NULL, NULL, event);
}

static bool pmix_connect(int *channel, struct reason *why)
{
    if (!load(why))
        return false;
    int status = initialize();
    if (status != PX_SUCCESS)
        return refuse(why, "cannot reach the PMIx launcher (%s). %s%s", pmix.Error_string(status),
                      remedy(status), getenv("SLURM_STEP_ID") ? "; or use srun --mpi=pmi2" : "");
    client.connected = true;
    static int losses[] = {PX_LOST_CONNECTION, PX_LOST_SERVER};
    pmix.Register_event_handler(losses, sizeof losses / sizeof *losses, NULL, 0, on_lost_server,
                                NULL, NULL);
    *channel = -1; /* PMIx's own socket is out of reach */
    return true;
}

static struct px_process process_of(uint32_t rank)
{
    struct px_process process = client.self;
    process.rank = rank;
    return process;
}

/* -1 if the launcher did not give it. */
static int get_number(uint32_t rank, const char *key)
{
    static const struct px_info at_hand = {PX_OPTIONAL, .value = {PX_BOOL, {.flag = true}}};
    struct px_process process = process_of(rank);
    struct px_value *value;
    if (pmix.Get(&process, key, &at_hand, 1, &value) != PX_SUCCESS)
        return -1;
    int number = value->type == PX_UINT32 ? (int)value->data.number : -1;
    free(value);
    return number;
}

static enum joining pmix_join(const char *shm_group, struct pmi_job *job, struct reason *why)
{
    (void)shm_group;
    client.size = get_number(PX_RANK_WILDCARD, PX_JOB_SIZE);
    if (client.size < 1 || client.self.rank >= (uint32_t)client.size) {
        reason_write(why, "the PMIx launcher's data on the job cannot be read. Set "
                          "PMIX_MCA_gds=hash, for the launcher and the ranks");
        return JOINING_FAILED;
    }
    int appnum = get_number(client.self.rank, PX_APPNUM);
    int universe_size = get_number(PX_RANK_WILDCARD, PX_UNIVERSE_SIZE);
    *job = (struct pmi_job){.rank = (int)client.self.rank,
                            .size = client.size,
                            .appnum = MAX(appnum, 0),
                            .universe_size = MAX(universe_size, client.size),
                            .arena = -1,
                            .launcher = getppid() > 1 ? getppid() : 0};
    return JOINING_DONE;
}

static const char *round_key(void)
{
    static char key[PX_KEY_BYTES];
    snprintf(key, sizeof key, "kith.%u", client.round);
    return key;
}

static bool put(const void *data, size_t bytes, struct reason *why)
{
    struct px_value value = {PX_BYTE_OBJECT, {.object = {(void *)data, bytes}}};
    return check(pmix.Put(PX_SCOPE_GLOBAL, round_key(), &value), "Put", why);
}

/* Brings every rank's values to every host at once, so that no get has to ask another host. */
static bool collect(struct reason *why)
{
    static const struct px_info with_data = {PX_COLLECT_DATA, .value = {PX_BOOL, {.flag = true}}};
    return check(pmix.Commit(), "Commit", why) &&
           check(pmix.Fence(NULL, 0, &with_data, 1), "Fence", why);
}

static bool get(int rank, size_t bytes, void *data, struct reason *why)
{
    struct px_process process = process_of((uint32_t)rank);
    struct px_value *value;
    if (!check(pmix.Get(&process, round_key(), NULL, 0, &value), "Get", why))
        return false;
    bool whole = value->type == PX_BYTE_OBJECT && value->data.object.size == bytes;
    if (whole) {
        memcpy(data, value->data.object.bytes, bytes);
        free(value->data.object.bytes);
    }
    free(value);
    return whole || refuse(why, "the PMIx launcher returned a damaged value of rank %d", rank);
}

static bool pmix_share_secret(struct pmi_job *job, struct reason *why)
{
    client.round++;
    if (client.self.rank != 0)
        return collect(why) && get(0, sizeof job->secret, &job->secret, why);
    proof_random(&job->secret, sizeof job->secret);
    return put(&job->secret, sizeof job->secret, why) && collect(why);
}

static bool barrier(struct reason *why)
{
    return check(pmix.Fence(NULL, 0, NULL, 0), "Fence", why);
}

static bool pmix_exchange(const void *mine, size_t bytes, void *all, struct reason *why)
{
    if (bytes == 0)
        return barrier(why);
    client.round++;
    if (!put(mine, bytes, why) || !collect(why))
        return false;
    for (int rank = 0; rank < client.size; rank++)
        if (!get(rank, bytes, (char *)all + (size_t)rank * bytes, why))
            return false;
    return true;
}

static bool server_is_slurm(void)
{
    static const char prefix[] = "slurm.pmix.";
    return strncmp(client.self.job, prefix, strlen(prefix)) == 0;
}

/* Slurm 22.05 lets each host out of a fence without data as soon as its own ranks have come. */
static bool pmix_leave(struct reason *why)
{
    return server_is_slurm() ? collect(why) : barrier(why);
}

static void pmix_finish(void)
{
    client.connected = false;
    pmix.Finalize(NULL, 0);
}

static bool pmix_abort(int code)
{
    /* prterun can hang when ranks on two hosts abort at once, and a failing exit tells it enough.
     */
    int status = channel_abort_status(code);
    if (client.connected && !(status && getenv("PRTE_LAUNCHED")))
        pmix.Abort(status, "MPI_Abort", NULL, 0);
    return false;
}

const struct pmi_backend pmi_pmix = {
    .contacts = {"PMIX_NAMESPACE"},
    .connect = pmix_connect,
    .join = pmix_join,
    .share_secret = pmix_share_secret,
    .exchange = pmix_exchange,
    .leave = pmix_leave,
    .leave_is_timed = server_is_slurm,
    .finish = pmix_finish,
    .abort = pmix_abort,
};
