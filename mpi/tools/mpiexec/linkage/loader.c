#include "loader.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "elf_file.h"
#include "tools/mpiexec/common.h"

#define ARROW " => "
#define NOT_PRELOADED "ERROR: ld.so: object '"
#define UNDEFINED "undefined symbol: "

static char *loader_named_by(const char *path)
{
    struct elf_file file;
    if (!path || !elf_file_open(path, &file))
        return NULL;
    char *loader = file.loader ? text_format("%s", file.loader) : NULL;
    elf_file_close(&file);
    return loader;
}

char *loader_of(const char *file)
{
    char *loader = loader_named_by(file);
    return loader ? loader : loader_named_by(_PATH_BSHELL);
}

static bool starts_with_one_of(const char *name, const char *const *prefixes)
{
    while (*prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return *prefixes;
}

bool loader_is_glibc(const char *path)
{
    return starts_with_one_of(basename(path), (const char *[]){"ld-linux", "ld64.", "ld.so", NULL});
}

bool library_is_glibc(const char *name)
{
    static const char *const own[] = {"libc.so.",  "libm.so.",       "libdl.so.",
                                      "librt.so.", "libpthread.so.", NULL};
    return starts_with_one_of(name, own) || loader_is_glibc(name);
}

/* The caller may have threads, so the child makes only system calls. */
static struct buffer output_of(const struct loader *loader, const char *file, char **variables)
{
    struct buffer output = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return output;
    pid_t child = fork();
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0 &&
            (!loader->folder || chdir(loader->folder) == 0))
            execve(loader->path, (char *[]){loader->path, (char *)file, NULL}, variables);
        _exit(STATUS_NOT_EXECUTABLE);
    }
    close(ends[1]);
    for (ssize_t bytes;
         (bytes = TEMP_FAILURE_RETRY(read(ends[0], buffer_reserve(&output, BUFSIZ), BUFSIZ))) > 0;)
        output.used += (size_t)bytes;
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return output;
}

/* "NAME => PATH (ADDRESS)", "NAME => not found", or "PATH (ADDRESS)" for one that is preloaded. */
static void add_library(char *text, struct trace *trace)
{
    char *address = strrchr(text, '('), *arrow = strstr(text, ARROW);
    if (address && address > text)
        address[-1] = '\0';
    if (!arrow && !strchr(text, '/'))
        return;
    if (arrow)
        *arrow = '\0';
    line_add(&trace->names, basename(text));
    line_add(&trace->paths, !address ? "" : arrow ? arrow + strlen(ARROW) : text);
}

/* "SYMBOL\t(FILE)", perhaps with ", version NAME" after the symbol. */
static void add_missing(const char *text, struct trace *trace)
{
    const char *file = strstr(text, "\t(");
    if (!file)
        return;
    line_format(&trace->missing, "%.*s", (int)strcspn(text, ",\t"), text);
    file = basename(file + strlen("\t("));
    line_format(&trace->wanters, "%.*s", (int)strlen(file) - 1, file);
}

/* "NAME' from LD_PRELOAD cannot be preloaded". */
static void add_absent(const char *text, struct trace *trace)
{
    line_format(&trace->names, "%.*s", (int)strcspn(text, "'"), text);
    line_add(&trace->paths, "");
}

struct trace loader_trace(const struct loader *loader, const char *file,
                          const struct environment *environment, enum lookup lookup)
{
    struct trace trace = {0};
    if (!loader->path)
        return trace;
    struct environment variables = {0};
    environment_merge(&variables, environment);
    environment_set(&variables, "LD_TRACE_LOADED_OBJECTS", "1");
    environment_set(&variables, "LD_WARN", lookup == LOOKUP_NONE ? "" : "1");
    if (lookup == LOOKUP_ALL)
        environment_set(&variables, "LD_BIND_NOW", "1");
    if (loader->later)
        environment_append(&variables, "LD_PRELOAD", loader->later);
    struct buffer output = output_of(loader, file, variables.entries);
    environment_free(&variables);
    buffer_append(&output, "", 1);
    for (char *rest = output.data; rest;) {
        char *text = strsep(&rest, "\n");
        if (*text == '\t')
            add_library(text + 1, &trace);
        else if (starts_with(text, UNDEFINED))
            add_missing(text + strlen(UNDEFINED), &trace);
        else if (starts_with(text, NOT_PRELOADED))
            add_absent(text + strlen(NOT_PRELOADED), &trace);
    }
    free(output.data);
    return trace;
}

void trace_free(struct trace *trace)
{
    line_free(&trace->names);
    line_free(&trace->paths);
    line_free(&trace->missing);
    line_free(&trace->wanters);
}
