#include "runtimes.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"
#include "container.h"
#include "keeper.h"
#include "linkage/elf_file.h"
#include "linkage/takeover.h"
#include "typed_run.h"

enum { SCRIPT_MOST_BYTES = 1 << 20, SCRIPTS_MOST = 32 };

/* Apptainer evaluates such a value as a shell would between double quotes, but escapes those. */
static void set_for_apptainer(struct environment *environment, const char *program,
                              const char *entry)
{
    bool old_name = strcmp(basename(program), "singularity") == 0;
    const char *prefixes[] = {APPTAINER_PREFIX, old_name ? "SINGULARITYENV_" : NULL, NULL};
    for (const char **prefix = prefixes; *prefix; prefix++) {
        struct buffer text = {0};
        buffer_append(&text, *prefix, strlen(*prefix));
        for (const char *at = entry; *at; at++) {
            if (strchr("$`\\", *at))
                buffer_append(&text, "\\", 1);
            buffer_append(&text, at, 1);
        }
        buffer_append(&text, "", 1);
        environment_put(environment, text.data);
        free(text.data);
    }
}

void runtime_outlast_apptainer(struct environment *environment, const char *program)
{
    for (size_t i = 0; i < environment->count; i++)
        if (starts_with(environment->entries[i], "KITH_"))
            set_for_apptainer(environment, program, environment->entries[i]);
}

/* The index of the word after which the flags of a new container go, or 0. An instance has its
 * mounts already, and a writable image has no place for more. */
static size_t find_action(char *const *words)
{
    size_t action = 1;
    while (words[action] && *words[action] == '-')
        action += 1 + (words[action + 1] &&
                       is_one_of(words[action], (const char *[]){"-c", "--config", NULL}));
    if (!words[action] || !is_one_of(words[action], (const char *[]){"exec", "run", "shell", NULL}))
        return 0;
    for (char *const *word = words + action; *word; word++)
        if (starts_with(*word, "instance://") || strcmp(*word, "--writable") == 0 ||
            (word == words + action + 1 && strcmp(*word, "-w") == 0))
            return 0;
    return action;
}

static struct line bring_kith(char **words, bool several, struct environment *environment)
{
    size_t action = find_action(words);
    struct line line = {0};
    for (size_t i = 0; i <= action; i++)
        line_add(&line, words[i]);
    if (action)
        container_mount_kith(&line);
    line_add_all(&line, words + action + 1);
    struct environment inside = {0};
    if (action)
        takeover_add_module(&inside, MOUNTED_PREFIX);
    if (several)
        takeover_add_guards(&inside);
    for (size_t i = 0; i < inside.count; i++)
        set_for_apptainer(environment, *words, inside.entries[i]);
    environment_free(&inside);
    runtime_outlast_apptainer(environment, *words);
    return line;
}

_Noreturn void runtime_stand_in(char **arguments)
{
    static struct environment environment;
    environment = environment_of_process();
    bool several = takeover_has_guards(&environment);
    takeover_remove(&environment);
    environ = environment.entries;
    const char *name = basename(*arguments);
    if (name == *arguments || strstr(*arguments, STAND_IN_FOLDER))
        *arguments = find_on_path(name, getenv("PATH"));
    if (!*arguments)
        die(STATUS_NOT_FOUND, "cannot find %s on PATH", name);
    if (is_one_of(name, (const char *[]){"apptainer", "singularity", NULL})) {
        arguments = bring_kith(arguments, several, &environment).words;
    } else if (several) {
        struct program program = {.ranks = 1, .arguments = arguments};
        struct options options = {.programs = &program, .program_count = 1, .as_rank = true};
        typed_run_translate(&options);
        if (program.container)
            keeper_run(&options);
    }
    execvpe(*arguments, arguments, environment.entries);
    die(STATUS_NOT_EXECUTABLE, "cannot run %s: %m", *arguments);
}

static bool mentions_docker(const char *word)
{
    struct stat status;
    return strstr(word, "docker") ||
           (stat(word, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_size <= SCRIPT_MOST_BYTES && file_holds(word, "docker"));
}

void runtime_offer_stand_in(const char *file, char *const *arguments,
                            struct environment *environment)
{
    if (!takeover_has_guards(environment))
        return;
    char *docker = find_on_path("docker", environment_get(environment, "PATH"));
    bool is_static = docker && !elf_file_is_dynamic(docker);
    free(docker);
    bool wanted = is_static && mentions_docker(file);
    for (int i = 0; is_static && !wanted && i < SCRIPTS_MOST && arguments[i]; i++)
        wanted = mentions_docker(arguments[i]);
    if (!wanted)
        return;
    char *folder = text_format("%s" STAND_IN_FOLDER, own_prefix());
    environment_prepend(environment, "PATH", folder);
    free(folder);
}
