/* Spawning: the root opens a port, has mpiexec start a job that is told its name, and accepts. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "calls/dynamic.h"
#include "coll/coll.h"
#include "comm/connection.h"
#include "comm/port.h"
#include "pmi/services.h"
#include "runtime/info.h"
#include "runtime/text.h"

/* The root's arguments. */
struct order {
    int count;
    char *const *commands;
    char **const *arguments; /* may be NULL */
    const int *maxprocs;
    const MPI_Info *infos;
};

/* Of one command's processes. Fixed-width. */
struct tally {
    int32_t asked, granted;
};

/* One element of the key "soft": first, first + step, and so on up or down to last. */
struct range {
    int64_t first, last, step;
};

static bool take_number(const char **text, int64_t *number)
{
    char *end;
    *number = strtoll(*text, &end, 10);
    bool found = end != *text && *number >= INT_MIN && *number <= INT_MAX;
    while (isspace((unsigned char)*end))
        end++;
    *text = end;
    return found;
}

static bool take_mark(const char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

static bool take_range(const char **text, struct range *range)
{
    if (!take_number(text, &range->first))
        return false;
    range->last = range->first;
    range->step = 1;
    if (take_mark(text, ':') && !take_number(text, &range->last))
        return false;
    return !take_mark(text, ':') || (take_number(text, &range->step) && range->step != 0);
}

/* Negative if the range has none. */
static int64_t largest_up_to(struct range range, int64_t most)
{
    if ((range.last - range.first) * (range.step < 0 ? -1 : 1) < 0)
        return -1;
    int64_t final = range.last - (range.last - range.first) % range.step;
    int64_t low = range.step < 0 ? final : range.first, high = range.step < 0 ? range.first : final;
    if (low > most)
        return -1;
    return high <= most ? high : most - (most - low) % llabs(range.step);
}

/* mpiexec has no slots to run out of, so a soft spawn gets the most that it allows. */
static bool apply_soft(struct approach *approach, const char *soft, int *ranks)
{
    int64_t best = -1;
    const char *text = soft;
    struct range range;
    bool sound;
    do {
        sound = take_range(&text, &range);
        if (sound && largest_up_to(range, *ranks) > best)
            best = largest_up_to(range, *ranks);
    } while (sound && take_mark(&text, ','));
    if (!sound || *text)
        return approach_fail(approach, MPI_ERR_INFO_VALUE,
                             "the info key 'soft' is '%.100s', not a list such as 1:4,8:16:2",
                             soft);
    if (best < 0)
        return approach_fail(approach, MPI_ERR_SPAWN,
                             "the info key 'soft' is '%.100s', which allows no number from 0 to %d",
                             soft, *ranks);
    *ranks = (int)best;
    return true;
}

static bool apply_errhandler(struct approach *approach, const struct info *hints,
                             struct pmi_program *program)
{
    const char *name = info_get(hints, INITIAL_ERRHANDLER_KEY);
    const struct errhandler *errhandler = name ? errhandler_named(name) : &errors_are_fatal;
    if (!errhandler)
        return approach_fail(approach, MPI_ERR_INFO_VALUE,
                             "the info key '%s' is '%.100s', not " ERRHANDLER_NAMES,
                             INITIAL_ERRHANDLER_KEY, name);
    program->errhandler = errhandler_name(errhandler);
    return true;
}

/* Children run on mpiexec's machine, so a key that asks for another must fail. Some are the
 * standard's, and the rest MPICH's and Open MPI's. mpiexec judges the names of hosts. */
static bool apply_place(struct approach *approach, const struct info *hints,
                        struct pmi_program *program)
{
    static const char *const file_keys[] = {"file", "hostfile", "add-hostfile", "machinefile"};
    static const char *const host_keys[] = {"host", "hosts", "add-host"};
    for (size_t i = 0; i < sizeof file_keys / sizeof *file_keys; i++)
        if (info_get(hints, file_keys[i]))
            return approach_fail(approach, MPI_ERR_SPAWN,
                                 "the info key '%s' is not supported; leave it out, and the "
                                 "processes run on mpiexec's machine",
                                 file_keys[i]);
    for (size_t i = 0; i < sizeof host_keys / sizeof *host_keys; i++) {
        const char *hosts = info_get(hints, host_keys[i]);
        if (hosts && program->hosts && strcmp(hosts, program->hosts) != 0)
            return approach_fail(approach, MPI_ERR_INFO_VALUE,
                                 "the info key '%s' names other hosts than another key does",
                                 host_keys[i]);
        if (hosts)
            program->hosts = hosts;
    }
    struct utsname machine;
    uname(&machine);
    const char *arch = info_get(hints, "arch");
    return !arch || text_is(arch, machine.machine) ||
           approach_fail(approach, MPI_ERR_SPAWN,
                         "the info key 'arch' is '%.100s', but this machine is %s", arch,
                         machine.machine);
}

static bool apply_hints(struct approach *approach, const struct info *hints,
                        struct pmi_program *program)
{
    program->folder = info_get(hints, "wdir");
    program->search = info_get(hints, "path");
    program->variables = info_get(hints, "env");
    if (!apply_errhandler(approach, hints, program) || !apply_place(approach, hints, program))
        return false;
    const char *appnum = info_get(hints, "appnum"), *soft = info_get(hints, "soft");
    int64_t number = program->appnum;
    if (appnum && (!info_get_number(hints, "appnum", &number) || number < 0 || number > INT_MAX))
        return approach_fail(approach, MPI_ERR_INFO_VALUE,
                             "the info key 'appnum' is '%.100s', not a number from 0 up", appnum);
    program->appnum = (int)number;
    return !soft || apply_soft(approach, soft, &program->ranks);
}

static bool check_order(struct approach *approach, const struct order *order)
{
    if (order->count < 1)
        return approach_fail(approach, MPI_ERR_ARG, "count is %d, not 1 or more", order->count);
    if (!order->commands || !order->maxprocs || !order->infos)
        return approach_fail(approach, MPI_ERR_ARG, "array_of_%s is a null pointer",
                             !order->commands   ? "commands"
                             : !order->maxprocs ? "maxprocs"
                                                : "info");
    for (int i = 0; i < order->count; i++) {
        if (!order->commands[i])
            return approach_fail(approach, MPI_ERR_ARG, "a command is a null pointer");
        if (order->maxprocs[i] < 0)
            return approach_fail(approach, MPI_ERR_ARG, "maxprocs is %d, which is negative",
                                 order->maxprocs[i]);
    }
    return true;
}

/* The programs point into `hints`, which the caller frees. */
static bool plan(struct approach *approach, const struct order *order, struct info **hints,
                 struct pmi_program *programs)
{
    bool any = false;
    for (int i = 0; i < order->count; i++) {
        programs[i] =
            (struct pmi_program){.ranks = order->maxprocs[i],
                                 .appnum = i,
                                 .command = order->commands[i],
                                 .arguments = order->arguments ? order->arguments[i] : NULL};
        if (!approach_copy_hints(approach, order->infos[i], &hints[i]) ||
            !apply_hints(approach, hints[i], &programs[i]))
            return false;
        any |= programs[i].ranks > 0;
    }
    return any || approach_fail(approach, MPI_ERR_SPAWN, "no process is to be started");
}

static void start(struct approach *approach, const struct pmi_program *programs, int count)
{
    struct port_name port = port_open();
    struct prospect children = {.remains = pmi_spawned_runs};
    if (!pmi_spawn(programs, count, port.text, &children.subject, &approach->why) ||
        !port_accept(port.text, &children, &approach->bridge, &approach->why))
        approach->error = MPI_ERR_SPAWN;
    struct reason ignored;
    port_close(port.text, &ignored);
}

/* Returns the tallies, for the caller to free, or NULL if the order makes no sense. */
static struct tally *lead(struct approach *approach, const struct order *order)
{
    if (!check_order(approach, order))
        return NULL;
    struct pmi_program *programs = allocate_or_abort(order->count * sizeof *programs);
    struct tally *tallies = allocate_or_abort(order->count * sizeof *tallies);
    struct info **hints = allocate_or_abort(order->count * sizeof(struct info *));
    memset(hints, 0, order->count * sizeof(struct info *));
    if (plan(approach, order, hints, programs))
        start(approach, programs, order->count);
    for (int i = 0; i < order->count; i++) {
        tallies[i] = (struct tally){order->maxprocs[i], approach->error ? 0 : programs[i].ranks};
        info_free(hints[i]);
    }
    free(hints);
    free(programs);
    return tallies;
}

/* Only the root knows how many codes there are. Takes over its `tallies`. */
static int give_codes(struct comm *comm, int root, struct tally *tallies, int32_t count, int *codes)
{
    int error = coll_bcast(comm, &count, sizeof count, root);
    if (!error && count > 0) {
        if (!tallies)
            tallies = allocate_or_abort(count * sizeof *tallies);
        error = coll_bcast(comm, tallies, count * sizeof *tallies, root);
        for (int i = 0; i < count && !error && codes != MPI_ERRCODES_IGNORE; i++)
            for (int process = 0; process < tallies[i].asked; process++)
                *codes++ = process < tallies[i].granted ? MPI_SUCCESS : MPI_ERR_SPAWN;
    }
    free(tallies);
    return error;
}

static int spawn(const struct order *order, int root, struct comm *comm, struct comm **intercomm,
                 int *codes)
{
    int error = connection_check(comm, root);
    if (error)
        return error;
    struct approach approach = {0};
    struct tally *tallies = comm->rank == root ? lead(&approach, order) : NULL;
    error = give_codes(comm, root, tallies, tallies ? order->count : 0, codes);
    return error ? error : connection_make(comm, root, &approach, intercomm);
}

int kith_comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
                    struct comm *comm, struct comm **intercomm, int array_of_errcodes[])
{
    struct order order = {1, (char *const *)&command, &argv, &maxprocs, &info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}

int kith_comm_spawn_multiple(int count, char *array_of_commands[], char **array_of_argv[],
                             const int array_of_maxprocs[], const MPI_Info array_of_info[],
                             int root, struct comm *comm, struct comm **intercomm,
                             int array_of_errcodes[])
{
    struct order order = {count, array_of_commands, array_of_argv, array_of_maxprocs,
                          array_of_info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}
