/* Programs that start the MPI program, and would take the job away from it or disturb it. Each is
 * executed anew, before any of its code has run. */
#include <string.h>
#include <unistd.h>

#include "audit.h"
#include "pmi/guard.h"

#define SUPPRESSIONS_FLAG "--suppressions="

static struct path program;

/* Puts `words` after the first `place` arguments, unless they are there. `variable` may be NULL. */
static void start_with(size_t place, char *const *words, char *variable)
{
    size_t count = list_length(process.arguments), added = list_length(words);
    if (count <= place || strcmp(process.arguments[place], *words) == 0)
        return;
    char *arguments[count + added + 1];
    memcpy(arguments, process.arguments, place * sizeof *arguments);
    memcpy(arguments + place, words, added * sizeof *arguments);
    memcpy(arguments + place + added, process.arguments + place,
           (count - place + 1) * sizeof *arguments);
    size_t variable_count = list_length(process.variables);
    char *variables[variable_count + 2];
    memcpy(variables, process.variables, variable_count * sizeof *variables);
    variables[variable_count] = variable;
    variables[variable_count + 1] = NULL;
    path_set_to_program(&program);
    execve(program.text, arguments, variables);
}

/* A container would shut out the job, so mpiexec takes its runtime's place (runtimes.h). */
static void hand_over_runtime(void)
{
    path_set_to_program(&program);
    if (strcmp(basename(program.text), "mpiexec") == 0)
        return;
    path_set(&program, process.prefix);
    path_add(&program, "/bin/mpiexec");
    execve(program.text, process.arguments, process.variables);
}

/* Valgrind would blame the program for what glibc does to any audit module (valgrind.supp). And a
 * program under it cannot be started again for its thread-local data, so that gets room now. */
static void prepare_valgrind(void)
{
    static struct path flag;
    path_set(&flag, SUPPRESSIONS_FLAG);
    path_add(&flag, process.prefix);
    path_add(&flag, "/lib/kith/valgrind.supp");
    if (access(flag.text + strlen(SUPPRESSIONS_FLAG), R_OK) == 0)
        start_with(1, (char *[]){flag.text, NULL},
                   process_variable(TUNABLES) ? NULL : TUNABLES TLS_TUNABLE "=16384");
}

/* Where env's flags end, if one of them clears the environment; else 0. */
static size_t end_of_clearing_flags(char *const *words)
{
    bool clears = false;
    size_t i = 1;
    while (words[i] && *words[i] == '-') {
        const char *flag = words[i++], *letter = flag + 1;
        if (strcmp(flag, "--") == 0)
            return words[i] && strcmp(words[i], "-") == 0 ? i + 1 : clears ? i : 0;
        if (!*letter)
            return i;
        for (; *letter && strchr("iv0", *letter); letter++)
            clears |= *letter == 'i';
        clears |= starts_with(flag, "--ignore-e");
        bool has_value = strcmp(letter, "u") == 0 || strcmp(letter, "C") == 0 ||
                         strcmp(flag, "--unset") == 0 || strcmp(flag, "--chdir") == 0;
        i += has_value && words[i];
    }
    return clears ? i : 0;
}

/* After `env -i`, another MPI would run each rank alone. Kith's finds the job, or says why not. */
static void outlast_env(void)
{
    size_t place = end_of_clearing_flags(process.arguments);
    char **guard = process_variable(GUARD_OPENMPI "=" GUARD_VALUE);
    if (place && guard)
        start_with(place,
                   (char *[]){*process_variable("LD_AUDIT="), *guard, GUARD_MPICH "=" GUARD_VALUE,
                              GUARD_OLD_OPENMPI "=" GUARD_VALUE, NULL},
                   NULL);
}

void wrappers_adjust(void)
{
    const char *name = basename(*process.arguments ?: "");
    if (is_container_runtime(name))
        hand_over_runtime();
    /* Debian's has a script in front of it. */
    if (strcmp(name, "valgrind") == 0 || strcmp(name, "valgrind.bin") == 0)
        prepare_valgrind();
    if (strcmp(name, "env") == 0)
        outlast_env();
}
