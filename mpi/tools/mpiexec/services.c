#include "services.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hosts.h"
#include "pmi/backend.h"

/* The part of a request that has not been read. */
struct words {
    char *next, *end;
    bool malformed;
};

static char *take_word(struct words *words)
{
    static char none[] = "";
    char *word = words->next, *zero = memchr(word, '\0', (size_t)(words->end - word));
    words->malformed |= !zero;
    words->next = zero ? zero + 1 : words->end;
    return zero ? word : none;
}

static const char *take_optional_word(struct words *words)
{
    const char *word = take_word(words);
    return *word ? word : NULL;
}

static int take_number(struct words *words, int least)
{
    int number = pmi_number(take_word(words));
    words->malformed |= number < least;
    return number;
}

static bool check_words(const struct words *words, struct reason *why)
{
    return !words->malformed || refuse(why, "mpiexec does not understand the request");
}

/* Gives an array that ends with NULL, for the caller to free. It starts with `spare` empty places.
 */
static char **take_list(struct words *words, size_t spare)
{
    int count = take_number(words, 0);
    words->malformed |= count > words->end - words->next;
    if (words->malformed)
        count = 0;
    char **list = allocate(spare + (size_t)count + 1, sizeof *list);
    for (int i = 0; i < count; i++)
        list[spare + (size_t)i] = take_word(words);
    return list;
}

/* The process that asks for a spawn. */
struct parent {
    const struct rank *rank;
    const char *folder, *host;
    char **variables;
    enum {
        VIEW_SAME,  /* it has mpiexec's root folder */
        VIEW_OTHER, /* a wrapper of the user's has put it into a container */
        VIEW_UNKNOWN,
    } view;
};

/* Whether the parent has another file than mpiexec under this absolute path, if mpiexec may look.
 */
static bool is_replaced(const struct parent *parent, const char *path, bool *seen)
{
    char *inside = text_format("/proc/%d/root%s", (int)parent->rank->process, path);
    struct stat ours, theirs;
    *seen = lstat(path, &ours) == 0 && lstat(inside, &theirs) == 0;
    free(inside);
    return *seen && (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
}

static struct parent take_parent(struct words *words, const struct rank *asker)
{
    struct parent parent = {.rank = asker, .folder = take_word(words)};
    parent.host = take_word(words);
    parent.variables = take_list(words, 0);
    bool seen, replaced = is_replaced(&parent, "/.", &seen);
    parent.view = asker->command->keeper || !seen ? VIEW_UNKNOWN
                  : replaced                      ? VIEW_OTHER
                                                  : VIEW_SAME;
    /* Its folder may exist only in its container. */
    if (!asker->command->keeper && access(parent.folder, X_OK) != 0)
        parent.folder = asker->command->folder;
    return parent;
}

static bool check_hosts(const struct parent *parent, char *hosts, struct reason *why)
{
    for (char *name, *rest; (name = strtok_r(hosts, ", \t\r\n", &rest)); hosts = NULL) {
        name[strcspn(name, ":")] = '\0';
        if (strcasecmp(name, parent->host) != 0 && !host_is_local(name))
            return refuse(why,
                          "the info names the host '%.100s', but processes can be spawned "
                          "only on mpiexec's own machine",
                          name);
    }
    return true;
}

static bool is_variable(const char *entry)
{
    return *entry != '=' && strchr(entry, '=');
}

/* Those that describe the parent's job are not for its children. */
static void pass_on(struct environment *variables, const char *entry)
{
    if (is_variable(entry) && !starts_with(entry, JOB_PREFIX))
        environment_put(variables, entry);
}

/* A container's variables describe its files, and so stay in it. */
static bool choose_variables(const struct parent *parent, char *lines, const char *errhandler,
                             struct environment *variables, struct reason *why)
{
    for (char **entry = parent->variables; parent->view == VIEW_SAME && *entry; entry++)
        pass_on(variables, *entry);
    for (char *line, *rest; (line = strtok_r(lines, "\r\n", &rest)); lines = NULL) {
        if (!is_variable(line))
            return refuse(why, "the info key 'env' has the line '%.100s', not NAME=VALUE", line);
        pass_on(variables, line);
    }
    environment_set(variables, JOB_ERRHANDLER, errhandler);
    return true;
}

/* The caller frees the array of arguments and the variables, also after a failure. */
static bool take_program(struct words *words, const struct parent *parent, struct program *program,
                         struct reason *why)
{
    program->ranks = take_number(words, 1);
    program->appnum = take_number(words, 0);
    program->folder = take_optional_word(words);
    program->search = take_optional_word(words);
    const char *errhandler = take_word(words);
    char *hosts = take_word(words), *lines = take_word(words), *name = take_word(words);
    program->arguments = take_list(words, 1);
    program->arguments[0] = name;
    return check_words(words, why) && check_hosts(parent, hosts, why) &&
           choose_variables(parent, lines, errhandler, &program->variables, why);
}

/* Children run outside a container that mpiexec did not make. The host's python3 is then not the
 * one that the parent means. A link may lead from a shared folder to such a file. */
static bool check_same_program(const struct parent *parent, const struct command *command,
                               struct reason *why)
{
    if (parent->view != VIEW_OTHER)
        return true;
    char *target = realpath(command->file, NULL);
    bool seen, replaced = (*command->file == '/' && is_replaced(parent, command->file, &seen)) ||
                          (target && is_replaced(parent, target, &seen));
    free(target);
    return !replaced ||
           refuse(why,
                  "'%.80s' would run outside the parent's container, where it is another file; "
                  "start the parent with mpiexec --container, or spawn the container's command",
                  command->file);
}

static bool check_room(const struct services *services, const struct world *world, int more,
                       struct reason *why)
{
    int present = services->job->running + world->size;
    if (more > RANKS_MOST - present)
        return refuse(why, "mpiexec runs at most %d ranks at once", RANKS_MOST);
    return launch_has_room(services->launcher, present + more, why);
}

static bool add_programs(const struct services *services, const struct rank *asker,
                         struct words *words, struct world *world, struct failure *failure)
{
    struct parent parent = take_parent(words, asker);
    bool added;
    do {
        struct program program = {0};
        struct command command;
        added = take_program(words, &parent, &program, &failure->why) &&
                check_room(services, world, program.ranks, &failure->why) &&
                command_derive(asker->command, parent.folder, &program, &command, failure);
        if (added) {
            added = check_same_program(&parent, &command, &failure->why);
            world_add_command(world, &command);
        }
        free(program.arguments);
        environment_free(&program.variables);
    } while (added && words->next < words->end);
    free(parent.variables);
    return added;
}

static bool spawn(struct services *services, const struct rank *asker, struct words *words,
                  struct answer *answer, struct reason *why)
{
    struct job *job = services->job;
    if (job->phase != PHASE_RUNNING)
        return refuse(why, "the job is ending");
    struct world *world = job_add_world(job);
    world->parent_port = text_format("%s", take_word(words));
    struct failure failure;
    bool prepared = add_programs(services, asker, words, world, &failure);
    world_make_ranks(world);
    if (prepared && launch_world(services->launcher, job, world, NULL, &failure)) {
        snprintf(answer->text, sizeof answer->text, "%d", world->number);
        return true;
    }
    world_abandon(world);
    *why = failure.why;
    return false;
}

static bool check_spawned(struct services *services, struct words *words, struct reason *why)
{
    int number = take_number(words, 1);
    if (!check_words(words, why))
        return false;
    struct world *world = job_find_world(services->job, number);
    if (!world)
        return refuse(why, "the spawned processes ended without connecting in MPI_Init");
    if (!world->abandoned)
        return true;
    *why = world->untold;
    *world->untold.text = '\0';
    return false;
}

static bool serve_name(struct names *names, int owner, enum frame_type type, struct words *words,
                       struct answer *answer, struct reason *why)
{
    const char *service = take_word(words), *port = take_word(words);
    if (!check_words(words, why))
        return false;
    if (type == FRAME_PUBLISH)
        return names_publish(names, service, port, owner, why);
    if (type == FRAME_UNPUBLISH)
        return names_unpublish(names, service, port, why);
    if (!names_lookup(names, service, &port, why))
        return false;
    snprintf(answer->text, sizeof answer->text, "%s", port);
    return true;
}

bool services_answer(struct services *services, const struct rank *asker, const struct frame *frame,
                     char *payload, struct answer *answer, struct reason *why)
{
    struct words words = {.end = payload + frame->bytes};
    words.next = payload;
    *answer->text = '\0';
    if (frame->type == FRAME_SPAWN)
        return spawn(services, asker, &words, answer, why);
    if (frame->type == FRAME_SPAWNED)
        return check_spawned(services, &words, why);
    return serve_name(&services->names, asker->world->number, frame->type, &words, answer, why);
}
