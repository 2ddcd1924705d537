#include "typed_run.h"

#include <stdlib.h>

#include "common.h"

/* The flags of either runtime's `run` that take no value. */
#define BARE_LETTERS "diPqt"
static const char *const bare_flags[] = {"--detach",
                                         "--disable-content-trust",
                                         "--env-host",
                                         "--help",
                                         "--http-proxy",
                                         "--init",
                                         "--interactive",
                                         "--no-healthcheck",
                                         "--no-hostname",
                                         "--no-hosts",
                                         "--oom-kill-disable",
                                         "--passwd",
                                         "--privileged",
                                         "--publish-all",
                                         "--quiet",
                                         "--read-only",
                                         "--read-only-tmpfs",
                                         "--replace",
                                         "--rm",
                                         "--rmi",
                                         "--rootfs",
                                         "--sig-proxy",
                                         "--tls-verify",
                                         "--tty",
                                         "--unsetenv-all",
                                         "--use-api-socket",
                                         NULL};

/* The rank's own streams take the place of the runtime's. */
static const char *const dropped_flags[] = {"-i", "--interactive", "-t", "--tty", NULL};

static bool is_engine(const char *word)
{
    return is_one_of(basename(word), (const char *[]){"docker", "podman", NULL});
}

/* Adds a word such as -itv, with its value, as single flags. Returns the next word. */
static char **take_letters(char **word, struct line *flags)
{
    const char *letter = *word + 1;
    for (; *letter && strchr(BARE_LETTERS, *letter) && letter[1] != '='; letter++)
        line_format(flags, "-%c", *letter);
    if (*letter)
        line_format(flags, "-%s", letter);
    if (*letter && !letter[1] && word[1])
        line_add(flags, *++word);
    return word + 1;
}

/* Long flags are added as --flag=value. Returns the word that names the image. */
static char **take_flags(char **word, struct line *flags)
{
    while (*word && **word == '-') {
        if (strcmp(*word, "--") == 0)
            return word + 1;
        if (!starts_with(*word, "--")) {
            word = take_letters(word, flags);
        } else if (strchr(*word, '=') || is_one_of(*word, bare_flags) || !word[1]) {
            line_add(flags, *word++);
        } else {
            line_format(flags, "%s=%s", word[0], word[1]);
            word += 2;
        }
    }
    return word;
}

/* Returns false for a container that mpiexec could not wait for, or whose image it cannot ask. */
static bool translate(struct program *program, char **run)
{
    static const char *const refused[] = {"-d", "--detach", "--detach=true", "--rootfs", NULL};
    struct line flags = {0}, kept = {0};
    char **image = take_flags(run + 1, &flags);
    bool possible = *image;
    for (size_t i = 0; i < flags.count; i++) {
        possible &= !is_one_of(flags.words[i], refused);
        if (!is_one_of(flags.words[i], dropped_flags))
            line_add(&kept, flags.words[i]);
    }
    if (possible) {
        program->typed_runtime = *program->arguments;
        program->container = text_format("%s://%s", basename(program->typed_runtime), *image);
        program->container_args = shell_join(kept.words);
        program->arguments = image;
    }
    line_free(&flags);
    line_free(&kept);
    return possible;
}

/* The `run` or `exec` of a runtime's command, after its global flags and their values; or NULL. */
static char **find_verb(char **engine)
{
    static const char *const groups[] = {"container", "compose", NULL};
    for (char **word = engine + 1; *word; word++) {
        if (is_one_of(*word, (const char *[]){"run", "exec", NULL}))
            return word;
        if (**word != '-' && *word[-1] != '-' && !is_one_of(*word, groups))
            return NULL;
    }
    return NULL;
}

/* Ranks that are told their job in this way need nothing from mpiexec. */
static bool describes_its_job(char **words)
{
    while (*words && !strstr(*words, "KITH_SIZE") && !strstr(*words, "KITH_SERVER"))
        words++;
    return *words;
}

static void check_program(struct program *program)
{
    char **engine = program->arguments;
    /* Behind any other wrapper, the runtime's command comes back to mpiexec (runtimes.h). */
    if (strcmp(basename(*engine), "sudo") == 0)
        while (*engine && !is_engine(*engine))
            engine++;
    char **verb = *engine && is_engine(*engine) ? find_verb(engine) : NULL;
    if (!verb || describes_its_job(verb))
        return;
    bool plain =
        engine == program->arguments && strcmp(*verb, "run") == 0 &&
        (verb == engine + 1 || (verb == engine + 2 && strcmp(engine[1], "container") == 0));
    const char *name = basename(*engine);
    if (!plain || !translate(program, verb))
        die(STATUS_USAGE,
            "an MPI program under this '%s %s' would run as a job of one rank. Use a plain '%s run "
            "IMAGE' in the foreground, or --container; if it is meant to run alone, give it -e "
            "KITH_SIZE=1, or mpiexec --abi none",
            name, *verb, name);
}

void typed_run_translate(struct options *options)
{
    if (options->keeps_mpi || !options_has_several(options))
        return;
    for (int i = 0; i < options->program_count; i++)
        if (!options->programs[i].container)
            check_program(&options->programs[i]);
}
