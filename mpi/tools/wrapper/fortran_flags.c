#include "tools/wrapper/fortran_flags.h"

#include <err.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_NESTED_FILES = 8, /* one may name itself, which the compiler then reports */
    EXIT_SIGNALLED = 128,
};

static bool matches(const char *pattern, const char *argument)
{
    return fnmatch(pattern, argument, FNM_EXTMATCH) == 0;
}

/* Only a regular file can be read again by the compiler. */
static void read_response_file(struct fortran_flags *flags, const char *path)
{
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    FILE *file = regular && flags->depth < MOST_NESTED_FILES ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    flags->depth++;
    for (size_t room = 0; getline(&line, &room, file) > 0;)
        fortran_flags_read_line(flags, line);
    flags->depth--;
    free(line);
    fclose(file);
}

void fortran_flags_read(struct fortran_flags *flags, const char *argument)
{
    if (argument[0] == '@')
        read_response_file(flags, argument + 1);
    if (matches("-f@(default-@(integer|real|double)|@(integer|real)-[48]-*)-+([0-9])", argument))
        flags->widens_kinds = true;
    if (matches("?(-)-std=*", argument))
        flags->forbids_descriptors = matches("*=f@(95|2003|2008)", argument);
    if (strcmp(argument, "-fdefault-integer-8") == 0)
        flags->integer_note =
            "under -fdefault-integer-8, MPI's arguments must still be integer(4) and logical(4)";
    if (strcmp(argument, "-finteger-4-integer-8") == 0)
        flags->integer_note = "-finteger-4-integer-8 leaves no integer(4) for MPI's arguments";
}

/* Quotes and backslashes mean what they do in a response file. */
void fortran_flags_read_line(struct fortran_flags *flags, const char *line)
{
    char *word = malloc(strlen(line) + 1);
    if (!word)
        errx(EXIT_FAILURE, "out of memory");
    while (*(line += strspn(line, " \t\r\n"))) {
        char *end = word;
        for (char quote = 0; *line && (quote || !strchr(" \t\r\n", *line)); line++) {
            if (*line == '\\' && line[1])
                *end++ = *++line;
            else if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = quote ? '\0' : *line;
            else
                *end++ = *line;
        }
        *end = '\0';
        fortran_flags_read(flags, word);
    }
    free(word);
}

void fortran_flags_explain_failure(const struct fortran_flags *flags)
{
    if (!flags->integer_note)
        return;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        return;
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot run the compiler");
    if (WIFSIGNALED(status))
        exit(EXIT_SIGNALLED + WTERMSIG(status));
    if (WEXITSTATUS(status) == EXIT_FAILURE)
        warnx("note: %s", flags->integer_note);
    exit(WEXITSTATUS(status));
}
