#include "launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmi/channel.h"
#include "runtimes.h"
#include "spawn.h"

enum {
    DESCRIPTORS_PER_RANK = 3, /* its output, its errors and its channel */
    DESCRIPTORS_BESIDES = 32,
};

static int descriptors_for(int ranks)
{
    return DESCRIPTORS_PER_RANK * ranks + DESCRIPTORS_BESIDES;
}

bool launch_has_room(const struct launcher *launcher, int ranks, struct reason *why)
{
    rlim_t most = launcher->open_files.rlim_max;
    return most >= (rlim_t)descriptors_for(ranks) ||
           refuse(why, "%d ranks need %d open files, but the hard limit (ulimit -Hn) is %ju", ranks,
                  descriptors_for(ranks), (uintmax_t)most);
}

void launch_reserve(struct launcher *launcher, int ranks)
{
    getrlimit(RLIMIT_NOFILE, &launcher->open_files);
    struct reason why;
    if (!launch_has_room(launcher, ranks, &why))
        die(STATUS_FAILURE, "%s", why.text);
    rlim_t most = launcher->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    /* Growing the kernel's table takes milliseconds once threads share it, so do that now. */
    int last = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, descriptors_for(ranks) - 1);
    if (last >= 0)
        close(last);
}

static bool start_rank(const struct launcher *launcher, const struct rank *rank, struct spawn spawn,
                       pid_t *child, struct failure *failure)
{
    bool merged = launcher->errors == launcher->output;
    int world = rank->world->number, number = rank_number(rank);
    spawn.output = relay_open_pipe(launcher->output, world, number);
    spawn.errors = merged ? spawn.output : relay_open_pipe(launcher->errors, world, number);
    bool started =
        spawn.output >= 0 && spawn.errors >= 0
            ? spawn_rank(&spawn, child, failure)
            : fail(failure, STATUS_FAILURE, "cannot make a pipe for rank %d: %m", number);
    if (spawn.output >= 0)
        close(spawn.output);
    if (!merged && spawn.errors >= 0)
        close(spawn.errors);
    return started;
}

bool launch_world(const struct launcher *launcher, struct job *job, struct world *world,
                  const struct cpu_mask *masks, struct failure *failure)
{
    for (int i = 0; i < world->command_count; i++) {
        struct environment *environment = &world->commands[i].environment;
        environment_merge(environment, &launcher->contacts);
        environment_set_number(environment, JOB_SIZE, world->size);
        if (world->number)
            environment_set_number(environment, JOB_WORLD, world->number);
    }
    for (int number = 0; number < world->size; number++) {
        struct rank *rank = &world->ranks[number];
        environment_set_number(&rank->command->environment, JOB_RANK, number);
        runtime_outlast_apptainer(&rank->command->environment, rank->command->file);
        bool reads = world->number == 0 && number == 0;
        struct spawn spawn = {.command = rank->command,
                              .input = reads ? STDIN_FILENO : launcher->null,
                              .cpus = masks ? &masks[number] : NULL,
                              .front = &launcher->front,
                              .open_files = launcher->open_files};
        pid_t child;
        if (!start_rank(launcher, rank, spawn, &child, failure))
            return false;
        job_rank_started(job, rank, child);
    }
    return true;
}
