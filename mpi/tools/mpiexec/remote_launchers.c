#include "remote_launchers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binding.h"
#include "common.h"
#include "helper.h"
#include "runtime/settings.h"

enum { PLUGIN_LIST_MOST = 4096 };

enum launcher { SLURM, PRRTE, HYDRA, LAUNCHER_COUNT };

static const char *const launcher_names[LAUNCHER_COUNT] = {"Slurm", "PRRTE", "Hydra"};

/* Each launcher's name for a level, or NULL. */
static const struct level {
    const char *name, *spellings[LAUNCHER_COUNT];
} levels[] = {
    {"none", {"none", "none", "none"}},
    {"hwthread", {"threads", "hwthread", "hwthread"}},
    {"core", {"cores", "core", "core"}},
    {"l1cache", {NULL, "l1cache", "l1cache"}},
    {"l2cache", {NULL, "l2cache", "l2cache"}},
    {"l3cache", {NULL, "l3cache", "l3cache"}},
    {"numa", {"ldoms", "numa", "numa"}},
    {"socket", {"sockets", "package", "socket"}},
    {"package", {"sockets", "package", "socket"}},
};

static _Noreturn void refuse_flag(enum launcher launcher, const char *flag, const char *value)
{
    die(STATUS_USAGE,
        "%s %s cannot be handed to %s; leave it out, or choose another launcher with "
        "KITH_LAUNCHERS",
        flag, value, launcher_names[launcher]);
}

static const char *spell_level(enum launcher launcher, const char *flag, const char *name)
{
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
        if (strcasecmp(name, levels[i].name) == 0 && levels[i].spellings[launcher])
            return levels[i].spellings[launcher];
    refuse_flag(launcher, flag, name);
}

static const char *spell_binding(enum launcher launcher, const struct options *options)
{
    return spell_level(launcher, "--bind-to",
                       options->binding ? binding_name(options->binding) : "none");
}

static void refuse_universe_size(enum launcher launcher, const struct options *options)
{
    if (options->universe_size)
        refuse_flag(launcher, "-usize", "(or MPIEXEC_UNIVERSE_SIZE)");
}

static void add_item(struct buffer *list, const char *name, int count)
{
    char *item = count ? text_format(",%s:%d", name, count) : text_format(",%s", name);
    buffer_append(list, item, strlen(item));
    free(item);
}

static void add_list(struct line *line, const char *flag, struct buffer *list)
{
    line_add(line, flag);
    line_format(line, "%.*s", (int)list->used - 1, list->data + 1);
    free(list->data);
}

static void add_programs(const struct remote_job *job, struct line *line, const char *folder_flag)
{
    for (int i = 0; i < job->options->program_count; i++) {
        const struct remote_program *program = &job->programs[i];
        if (i > 0)
            line_add(line, ":");
        line_add(line, "-n");
        line_format(line, "%d", program->ranks);
        if (program->folder) {
            line_add(line, folder_flag);
            line_add(line, program->folder);
        }
        line_add_all(line, program->words);
    }
}

static void add_slurm_nodes(const struct remote_job *job, struct line *line)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    gethostname(own_name, sizeof own_name - 1);
    own_name[strcspn(own_name, ".")] = '\0';
    const char *own_node = getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : own_name;
    struct buffer list = {0};
    for (int rank = 0; rank < job->options->size; rank++) {
        const struct host *host = &job->hosts.list[job->host_of[rank]];
        add_item(&list, host->local ? own_node : host->name, 0);
    }
    line_add(line, "--distribution=arbitrary");
    add_list(line, "--nodelist", &list);
    /* The allocation's own shape would contradict the list. */
    unsetenv("SLURM_NNODES");
    unsetenv("SLURM_JOB_NUM_NODES");
    unsetenv("SLURM_NTASKS_PER_NODE");
}

/* Only with PMIx does srun exit with MPI_Abort's code. */
static bool slurm_can_use_pmix(const char *srun)
{
    int list = memfd_create("plugins", MFD_CLOEXEC);
    pid_t lister;
    char text[PLUGIN_LIST_MOST + 1] = "";
    bool listed = list >= 0 &&
                  helper_start((char *[]){(char *)srun, "--mpi=list", NULL}, list, &lister) == 0 &&
                  waitpid(lister, NULL, 0) == lister && pread(list, text, PLUGIN_LIST_MOST, 0) > 0;
    if (list >= 0)
        close(list);
    return listed && strstr(text, "pmix_v") && dlopen(settings.pmix_library, RTLD_LAZY);
}

void remote_words_for_slurm(const struct remote_job *job, struct line *line)
{
    const struct options *options = job->options;
    refuse_universe_size(SLURM, options);
    if (job->mapping)
        refuse_flag(SLURM, "--map-by", job->mapping);
    if (options->program_count > 1)
        refuse_flag(SLURM, "a second program after", "':'");
    if (!getenv("SLURM_MPI_TYPE"))
        line_add(line, slurm_can_use_pmix(job->launcher) ? "--mpi=pmix" : "--mpi=pmi2");
    line_add_all(
        line, (char *[]){"--kill-on-bad-exit", "--overcommit", "--export=ALL", "--input=0", NULL});
    if (job->hosts.count > 0)
        add_slurm_nodes(job, line);
    else if (options->ranks_per_host)
        line_format(line, "--ntasks-per-node=%d", options->ranks_per_host);
    if (job->hosts.count == 0 && job->cyclic)
        line_add(line, "--distribution=cyclic");
    if (options->binding)
        line_format(line, "--cpu-bind=%s", spell_binding(SLURM, options));
    if (options->tag_output)
        line_add(line, "--label");
    if (job->hosts.count > 0 || options->programs->counted)
        line_format(line, "--ntasks=%d", job->programs->ranks);
    if (job->programs->folder)
        line_format(line, "--chdir=%s", job->programs->folder);
    line_add_all(line, job->programs->words);
}

void remote_words_for_prrte(const struct remote_job *job, struct line *line)
{
    const struct options *options = job->options;
    refuse_universe_size(PRRTE, options);
    if (geteuid() == 0)
        line_add(line, "--allow-run-as-root");
    struct buffer list = {0};
    for (int i = 0; i < job->hosts.count; i++)
        if (job->hosts.list[i].ranks > 0)
            add_item(&list, job->hosts.list[i].name, job->hosts.list[i].ranks);
    add_list(line, "--host", &list);
    line_add(line, "--map-by");
    line_add(line, job->mapping ? job->mapping : job->cyclic ? "node" : "slot");
    if ((options->binding && !options->binding_is_implied) || !job->mapping) {
        const char *level = spell_binding(PRRTE, options);
        line_add(line, "--bind-to");
        line_format(line, "%s%s", level, strcmp(level, "none") == 0 ? "" : ":overload-allowed");
    }
    if (options->tag_output)
        line_add_all(line, (char *[]){"--output", "tag", NULL});
    line_add_all(line, (char *[]){"-x", "*", NULL});
    add_programs(job, line, "--wdir");
}

void remote_words_for_hydra(const struct remote_job *job, struct line *line)
{
    const struct options *options = job->options;
    struct buffer list = {0};
    for (int rank = 0, run = 1; rank < options->size; rank++, run++) {
        if (rank + 1 < options->size && job->host_of[rank + 1] == job->host_of[rank])
            continue;
        add_item(&list, job->hosts.list[job->host_of[rank]].name, run);
        run = 0;
    }
    add_list(line, "-hosts", &list);
    if (options->binding)
        line_add_all(line, (char *[]){"-bind-to", (char *)spell_binding(HYDRA, options), NULL});
    if (job->mapping) {
        line_add(line, "-map-by");
        line_add(line, spell_level(HYDRA, "--map-by", job->mapping));
    }
    if (options->universe_size) {
        line_add(line, "-usize");
        line_format(line, "%d", options->universe_size);
    }
    if (options->tag_output)
        line_add(line, "-prepend-rank");
    add_programs(job, line, "-wdir");
}
