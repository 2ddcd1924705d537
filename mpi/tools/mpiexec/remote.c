#include "remote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "container.h"
#include "pmi/backend.h"
#include "remote_launchers.h"
#include "runtime/settings.h"
#include "typed_run.h"

/* In the order of the words of KITH_LAUNCHERS. */
static const struct launcher {
    const char *program;
    void (*add_words)(const struct remote_job *job, struct line *line);
} launchers[] = {
    {"srun", remote_words_for_slurm},
    {"prterun", remote_words_for_prrte},
    {"mpiexec.hydra", remote_words_for_hydra},
};

enum { SLURM, PRRTE, LAUNCHER_COUNT = sizeof launchers / sizeof *launchers };

/* In a batch script or salloc's shell, but not in a step that srun has spread already. */
static bool has_whole_allocation(void)
{
    return pmi_number(getenv("SLURM_JOB_NUM_NODES")) > 1 && pmi_number(getenv("SLURM_STEP_ID")) < 0;
}

static void count_ranks(struct options *options, const struct hosts *hosts)
{
    long slots = hosts->count ? hosts_slots(hosts) : options->ranks_per_host;
    if (options->program_count == 1 && !options->programs->counted && slots > 0) {
        if (slots > RANKS_MOST)
            die(STATUS_USAGE, "the hosts have %ld slots, but a job has at most %d ranks", slots,
                RANKS_MOST);
        options->size = options->programs->ranks = (int)slots;
    }
}

/* What lies inside the hosts is left to the launcher, if it can be told. */
static void read_mapping(const struct options *options, struct remote_job *job)
{
    job->cyclic = options->mapping.by_node;
    if (mapping_reaches_inside_hosts(&options->mapping))
        job->mapping = options->mapping.text;
}

/* Slurm takes one program only, so for several it is the last resort. */
static int choose_launcher(const struct remote_job *job, char **path)
{
    int first = job->options->program_count > 1 && job->hosts.count > 0 ? PRRTE : SLURM;
    for (int tried = 0; tried < (job->hosts.count > 0 ? LAUNCHER_COUNT : 1); tried++) {
        int choice = (first + tried) % LAUNCHER_COUNT;
        bool usable = settings.launchers & 1U << choice &&
                      (choice != SLURM || pmi_number(getenv("SLURM_JOB_ID")) >= 0);
        if (usable && (*path = find_on_path(launchers[choice].program, getenv("PATH"))))
            return choice;
    }
    return -1;
}

static _Noreturn void refuse_hosts(const struct hosts *hosts)
{
    die(STATUS_NOT_FOUND,
        "%s is another host, for which mpiexec needs a launcher%s. Run it inside a Slurm "
        "allocation, or put PRRTE's prterun (it comes with Open MPI 5) or Hydra's mpiexec.hydra "
        "(the package mpich) on PATH",
        hosts->list[hosts->list->local].name,
        settings.launchers == (1U << LAUNCHER_COUNT) - 1 ? "" : " that KITH_LAUNCHERS allows");
}

static bool is_inherited(const char *entry)
{
    char **own = environ;
    while (*own && strcmp(*own, entry) != 0)
        own++;
    return *own;
}

/* Every launcher passes the environment on. What differs from it is set by env(1), which takes any
 * text as it is, and keeps LD_AUDIT away from the launcher. */
static void plan_program(const struct options *options, const struct program *program,
                         struct remote_program *planned)
{
    *planned = (struct remote_program){.ranks = program->ranks};
    if (program->container) {
        planned->words = container_wrap(options, program);
        return;
    }
    struct command command;
    command_prepare(options, program, &command);
    struct line line = {0};
    for (char **entry = command.environment.entries; entry && *entry; entry++) {
        if (is_inherited(*entry))
            continue;
        if (line.count == 0)
            line_add_all(&line, (char *[]){"env", "--", NULL});
        line_add(&line, *entry);
    }
    /* env would take this name for one more variable. */
    if (line.count > 0 && strchr(command.file, '='))
        line_add_all(&line, (char *[]){"nice", "-n0", "--", NULL});
    line_format(&line, "%s%s", *command.file == '-' ? "./" : "", command.file);
    line_add_all(&line, program->arguments + 1);
    planned->words = line.words;
    planned->folder = command.folder ? text_format("%s", command.folder) : NULL;
    command_free(&command);
}

/* A PRRTE outside the system's folders has a PMIx beside it, where the loader does not look. */
static void offer_pmix_library(const char *prterun)
{
    char *real = realpath(prterun, NULL);
    if (!real)
        return;
    char *library = text_format("%.*s/../lib/libpmix.so.2", (int)(strrchr(real, '/') - real), real);
    if (access(library, R_OK) == 0)
        setenv("KITH_PMIX_LIBRARY", library, 0);
    free(library);
    free(real);
}

/* The launchers' own limits differ in unit and in exit status. */
static void add_timeout(double seconds, struct line *line)
{
    unsetenv("MPIEXEC_TIMEOUT");
    if (seconds <= 0)
        return;
    line_add_all(line, (char *[]){"timeout", "--foreground", "--verbose", "--kill-after=30", NULL});
    line_format(line, "%.10g", seconds);
}

static _Noreturn void become(const struct line *line, bool dry_run)
{
    if (dry_run) {
        fputs("exec", stdout);
        shell_print(stdout, line->words);
        putchar('\n');
        _exit(fflush(stdout) == 0 ? EXIT_SUCCESS : STATUS_FAILURE);
    }
    execvp(line->words[0], line->words);
    die(STATUS_NOT_EXECUTABLE, "cannot run %s: %m%s", line->words[0],
        errno == E2BIG ? "; start a job of this size with that launcher itself" : "");
}

void remote_hand_over(struct options *options)
{
    static struct remote_job job;
    job = (struct remote_job){options, .hosts = hosts_read(options)};
    count_ranks(options, &job.hosts);
    read_mapping(options, &job);
    if (options->mapping.forbids_oversubscribing && job.hosts.count > 0 &&
        options->size > hosts_slots(&job.hosts))
        die(STATUS_USAGE, "--map-by %s: the job has %d ranks, but the hosts have %ld slots",
            options->mapping.text, options->size, hosts_slots(&job.hosts));
    if (job.hosts.count > 0)
        job.host_of = hosts_place(&job.hosts, options->size, job.cyclic);
    if (job.hosts.count > 0 ? hosts_all_local(&job.hosts) : !has_whole_allocation())
        return;
    struct reason why;
    if (!settings_load(&why))
        die(STATUS_USAGE, "%s", why.text);
    char *path;
    int choice = choose_launcher(&job, &path);
    if (choice < 0 && job.hosts.count == 0)
        return;
    if (choice < 0)
        refuse_hosts(&job.hosts);
    job.launcher = path;
    options->handed_over = true;
    typed_run_translate(options);
    job.programs = allocate((size_t)options->program_count, sizeof *job.programs);
    for (int i = 0; i < options->program_count; i++)
        plan_program(options, &options->programs[i], &job.programs[i]);
    if (choice == PRRTE)
        offer_pmix_library(path);
    struct line line = {0};
    add_timeout(options->timeout, &line);
    line_add(&line, path);
    launchers[choice].add_words(&job, &line);
    become(&line, options->dry_run);
}
