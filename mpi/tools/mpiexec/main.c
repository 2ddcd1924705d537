/* mpiexec: checks the command line, starts the ranks, and hands them to the supervisor. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"
#include "keeper.h"
#include "linkage/takeover.h"
#include "preflight.h"
#include "preview.h"
#include "remote.h"
#include "runtimes.h"
#include "supervisor.h"
#include "typed_run.h"

static int open_null(int flags)
{
    int null = open("/dev/null", O_RDWR | flags);
    if (null < 0)
        die(STATUS_FAILURE, "cannot open /dev/null: %m");
    return null;
}

/* Otherwise the next descriptor that mpiexec opens would take a closed stream's place. */
static void fill_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open_null(0);
}

static bool outputs_are_one_file(void)
{
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static struct world *plan_world(const struct options *options, struct job *job)
{
    struct world *world = job_add_world(job);
    for (int i = 0; i < options->program_count; i++) {
        struct command command;
        command_prepare(options, &options->programs[i], &command);
        command.appnum = i;
        world_add_command(world, &command);
    }
    world_make_ranks(world);
    return world;
}

static void prepare(const struct options *options, struct supervisor *supervisor)
{
    struct launcher *launcher = &supervisor->launcher;
    launch_reserve(launcher, options->size);
    launcher->null = open_null(O_CLOEXEC);
    supervisor->job.oom_kills_before = oom_kills_read();
    supervisor->timeout = options->timeout;
    int universe_size = options->universe_size ? options->universe_size : binding_cpu_count();
    supervisor->server = server_create(&supervisor->job, launcher, universe_size);
    int news = eventfd(0, EFD_CLOEXEC);
    if (news < 0)
        die(STATUS_FAILURE, "cannot set up the ranks' output: %m");
    supervisor->relay_news = news;
    launcher->output = relay_create(STDOUT_FILENO, options->tag_output, news);
    launcher->errors = outputs_are_one_file()
                           ? launcher->output
                           : relay_create(STDERR_FILENO, options->tag_output, news);
}

static void start_ranks(const struct options *options, struct world *world,
                        struct supervisor *supervisor)
{
    struct cpu_mask *masks = binding_plan(options);
    struct failure failure;
    if (!launch_world(&supervisor->launcher, &supervisor->job, world, masks, &failure))
        die(failure.status, "%s", failure.why.text);
    /* Rank 0 alone holds the input now, so its writer learns when that rank is done with it. */
    dup2(supervisor->launcher.null, STDIN_FILENO);
    free(masks);
}

int main(int argc, char **argv)
{
    (void)argc;
    fill_standard_streams();
    if (*argv && is_container_runtime(*argv))
        runtime_stand_in(argv);
    struct options options;
    options_parse(argv, &options);
    if (options.as_rank)
        keeper_run(&options);
    remote_hand_over(&options);
    typed_run_translate(&options);
    struct supervisor supervisor = {.job.phase_end = NEVER};
    struct world *world = plan_world(&options, &supervisor.job);
    if (options.dry_run) {
        preview_print(&options);
        _exit(fflush(stdout) == 0 ? EXIT_SUCCESS : STATUS_FAILURE);
    }
    preflight_run(&options);
    front_split(&supervisor.launcher.front);
    prepare(&options, &supervisor);
    start_ranks(&options, world, &supervisor);
    /* A relay may still be stuck in a write, so nothing is torn down. */
    _exit(supervisor_run(&supervisor));
}
