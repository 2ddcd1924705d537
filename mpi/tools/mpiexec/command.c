#include "command.h"

#include <errno.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"
#include "container.h"
#include "keeper.h"
#include "linkage/linkage.h"
#include "linkage/takeover.h"
#include "pmi/channel.h"
#include "runtime/settings.h"
#include "runtimes.h"

static bool is_from_outer_launcher(const char *entry)
{
    static const char *const prefixes[] = {"PMI_",
                                           "PMIX_NAMESPACE=",
                                           "PMIX_RANK=",
                                           JOB_PREFIX,
                                           "KITH_SERVER=",
                                           "KITH_RANK=",
                                           "KITH_SIZE=",
                                           (APPTAINER_PREFIX "KITH_"),
                                           NULL};
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        if (starts_with(entry, *prefix))
            return true;
    return false;
}

static void inherit(struct environment *environment)
{
    for (char **entry = environ; *entry; entry++)
        if (!is_from_outer_launcher(*entry))
            environment_put(environment, *entry);
}

static bool use_kith(const struct abi *abi, bool several, struct command *command,
                     struct failure *failure)
{
    if (command->keeps_mpi) {
        takeover_remove(&command->environment);
        return true;
    }
    struct linkage linkage = {.prefix = own_prefix(),
                              .several = several,
                              .abi = abi,
                              .program = command->file,
                              .arguments = command->arguments + 1,
                              .folder = command->folder};
    struct reason warning = {""};
    bool good = linkage_arrange(&linkage, &command->environment, &warning, failure);
    if (*warning.text)
        fprintf(stderr, "mpiexec: warning: %s\n", warning.text);
    if (good && several)
        runtime_offer_stand_in(command->file, command->arguments + 1, &command->environment);
    return good;
}

static void check_settings(const struct environment *environment)
{
    char **own = environ;
    environ = environment->entries;
    struct reason why;
    bool good = settings_load(&why);
    environ = own;
    if (!good)
        die(STATUS_USAGE, "%s", why.text);
}

/* `base` may be NULL. Takes ownership of `path`. */
static char *starting_at(const char *base, char *path)
{
    if (!base || *path == '/')
        return path;
    char *joined = text_format("%s/%s", base, path);
    free(path);
    return joined;
}

static bool find_folder(const char *base, const char *name, struct command *command,
                        struct failure *failure)
{
    /* The dot makes sure that it is a folder, and one that may be entered. */
    char *inside = starting_at(base, text_format("%s/.", name));
    errno = ENOENT;
    command->folder = *name && access(inside, X_OK) == 0 ? realpath(inside, NULL) : NULL;
    bool found =
        command->folder || fail(failure, STATUS_USAGE, "wdir: cannot enter '%s': %m", name);
    free(inside);
    if (found)
        environment_set(&command->environment, "PWD", command->folder);
    return found;
}

struct search {
    const char *base, *name;
    char *found;
    int error; /* the most telling one so far */
};

/* Takes ownership of `path`. */
static void try_file(struct search *search, char *path)
{
    path = starting_at(search->base, path);
    struct stat status;
    if (!search->found && stat(path, &status) == 0) {
        if (S_ISREG(status.st_mode) && access(path, X_OK) == 0) {
            search->found = path;
            return;
        }
        search->error = S_ISREG(status.st_mode) ? errno : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    } else if (!search->found && errno != ENOENT && errno != ENOTDIR && errno != EACCES) {
        search->error = errno;
    }
    free(path);
}

static void try_folders(struct search *search, const char *list)
{
    while (list && *list && !search->found) {
        size_t length = strcspn(list, ":");
        if (length > 0)
            try_file(search, text_format("%.*s/%s", (int)length, list, search->name));
        list += length + (list[length] == ':');
    }
}

static bool make_absolute(char **path, struct failure *failure)
{
    if (**path == '/')
        return true;
    char *here = get_current_dir_name();
    if (!here)
        return fail(failure, STATUS_FAILURE, "cannot find the working directory: %m");
    *path = starting_at(here, *path);
    free(here);
    return true;
}

static bool find_file(const char *base, const struct program *program, struct command *command,
                      struct failure *failure)
{
    struct search search = {.base = base, .name = program->arguments[0], .error = ENOENT};
    if (!*search.name)
        return command_refuse(search.name, ENOENT, failure);
    if (!strchr(search.name, '/')) {
        const char *path = environment_get(&command->environment, "PATH");
        try_folders(&search, program->search);
        try_folders(&search, path && *path ? path : _PATH_DEFPATH);
    }
    if (*search.name == '/') {
        try_file(&search, text_format("%s", search.name));
    } else {
        if (command->folder)
            try_file(&search, text_format("%s/%s", command->folder, search.name));
        try_file(&search, text_format("./%s", search.name));
    }
    command->file = search.found;
    if (!search.found)
        return command_refuse(search.name, search.error, failure);
    return !command->folder || make_absolute(&command->file, failure);
}

static struct command command_of(const struct program *program)
{
    size_t count = 1;
    while (program->arguments[count])
        count++;
    char **arguments = allocate(count + 1, sizeof *arguments);
    for (size_t i = 0; i < count; i++)
        arguments[i] = text_format("%s", program->arguments[i]);
    return (struct command){program->ranks, program->appnum, .arguments = arguments};
}

/* The keeper takes the rank's variables from its arguments, and itself runs without them. */
static void prepare_keeper(const struct options *options, const struct program *program,
                           struct command *command)
{
    *command = command_of(program);
    command->keeper = container_wrap(options, program);
    command->file = text_format("%s", *command->keeper);
    inherit(&command->environment);
    takeover_remove(&command->environment);
    keeper_share_complaint(&command->environment);
    struct environment variables = keeper_variables(options, program);
    check_settings(&variables);
    environment_free(&variables);
}

/* A spawn goes into a container like its parent's. Its folder is no -wdir, which would let a
 * container have any folder of the host mounted. Of two flags, the later one holds. */
static void derive_keeper(const struct command *parent, const char *base,
                          const struct program *program, struct command *command)
{
    size_t count = 0;
    while (parent->keeper[count])
        count++;
    for (char **argument = parent->arguments; *argument; argument++)
        count--;
    struct line line = {0};
    for (size_t i = 0; i + 1 < count; i++) /* not the "--" */
        line_add(&line, parent->keeper[i]);
    char *folder = starting_at(base, text_format("%s", program->folder ? program->folder : base));
    line_format(&line, "--spawn-folder=%s", folder);
    free(folder);
    if (program->search)
        line_format(&line, "-path=%s", program->search);
    for (size_t i = 0; i < program->variables.count; i++)
        line_format(&line, "-env=%s", program->variables.entries[i]);
    line_add(&line, "--");
    line_add_all(&line, program->arguments);
    command->keeper = line.words;
    command->file = text_format("%s", parent->file);
}

void command_prepare(const struct options *options, const struct program *program,
                     struct command *command)
{
    if (program->container) {
        prepare_keeper(options, program, command);
        return;
    }
    *command = command_of(program);
    struct environment *environment = &command->environment;
    inherit(environment);
    struct failure failure;
    if (program->folder && !find_folder(NULL, program->folder, command, &failure))
        die(failure.status, "-%s", failure.why.text);
    environment_merge(environment, &options->variables);
    environment_merge(environment, &program->variables);
    command->keeps_mpi = options->keeps_mpi;
    check_settings(environment);
    if (!find_file(NULL, program, command, &failure) ||
        !use_kith(options->abi, options_has_several(options), command, &failure))
        die(failure.status, "%s", failure.why.text);
}

bool command_derive(const struct command *parent, const char *base, const struct program *program,
                    struct command *command, struct failure *failure)
{
    struct command made = command_of(program);
    environment_merge(&made.environment, &parent->environment);
    environment_merge(&made.environment, &program->variables);
    made.keeps_mpi = parent->keeps_mpi;
    const char *folder = program->folder ? program->folder : base;
    if (parent->keeper) {
        derive_keeper(parent, base, program, &made);
    } else if ((folder && !find_folder(base, folder, &made, failure)) ||
               !find_file(base, program, &made, failure) || !use_kith(NULL, true, &made, failure)) {
        command_free(&made);
        return false;
    }
    *command = made;
    return true;
}

static void free_words(char **words)
{
    for (char **word = words; word && *word; word++)
        free(*word);
    free(words);
}

void command_free(struct command *command)
{
    free_words(command->arguments);
    free_words(command->keeper);
    free(command->file);
    free(command->folder);
    environment_free(&command->environment);
}

bool command_refuse(const char *name, int error, struct failure *failure)
{
    return fail(failure, error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE,
                "cannot run '%.200s': %s", name, strerror(error));
}
