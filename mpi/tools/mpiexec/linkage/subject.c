#include "subject.h"

#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf_file.h"
#include "prefix.h"

enum { WRAPPER_ARGUMENTS_MOST = 32 };

/* The real path, since $ORIGIN means that. NULL unless `mode` is allowed on a plain file. */
static char *find_file(const struct linkage *linkage, const char *path, int mode)
{
    char *full = text_format("%s/%s", *path == '/' ? "" : linkage->folder ?: ".", path);
    struct stat status;
    bool found = stat(full, &status) == 0 && S_ISREG(status.st_mode) && access(full, mode) == 0;
    char *real = found ? realpath(full, NULL) : NULL;
    free(full);
    return real;
}

/* Takes ownership of `folders`, a list with colons. */
static char *find_in(const struct linkage *linkage, char *folders, const char *name, int mode)
{
    char *found = NULL;
    for (char *rest = folders; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        char *path = text_format("%s/%s", folder, name);
        found = *folder ? find_file(linkage, path, mode) : NULL;
        free(path);
    }
    free(folders);
    return found;
}

static char *find_program(const struct linkage *linkage, const struct environment *environment,
                          const char *name)
{
    if (strchr(name, '/'))
        return find_file(linkage, name, X_OK);
    const char *path = environment_get(environment, "PATH") ?: _PATH_DEFPATH;
    return find_in(linkage, text_format("%s:%s:.", linkage->search ?: "", path), name, X_OK);
}

/* Spares what Kith's wrappers built the millisecond that asking the loader takes. */
static bool finds_kith_first(const struct linkage *linkage, const struct environment *environment,
                             const struct elf_file *file, const char *name)
{
    const char *late = elf_file_text(file, DT_RUNPATH, 0);
    const char *early = late ? NULL : elf_file_text(file, DT_RPATH, 0);
    char *folders = text_format("%s:%s:%s", early ?: "",
                                environment_get(environment, "LD_LIBRARY_PATH") ?: "", late ?: "");
    char *library = find_in(linkage, folders, name, R_OK);
    bool found = library_is_kith(library);
    free(library);
    return found;
}

/* The main library tells best; a companion may be all there is to see. */
static bool note_library(const struct linkage *linkage, const char *name, struct subject *subject)
{
    const struct abi *abi = abi_of_library(linkage->prefix, name);
    bool foreign = starts_with(name, "libmpi.so.") || starts_with(name, "libmpi_abi.so.");
    if (!subject->library && (abi || foreign)) {
        subject->library = text_format("%s", name);
        subject->abi = abi;
    }
    return abi && abi == subject->abi && abi_is_main_library(abi, name);
}

static void ask_loader(const struct linkage *linkage, const struct environment *environment,
                       const char *path, struct subject *subject)
{
    struct trace trace = loader_trace(&subject->loader, path, environment, LOOKUP_NONE);
    for (size_t i = 0; i < trace.names.count; i++)
        if (note_library(linkage, trace.names.words[i], subject))
            subject->on_kith |= library_is_kith(trace.paths.words[i]);
    trace_free(&trace);
}

static void examine(const struct linkage *linkage, const struct environment *environment,
                    const char *path, struct subject *subject)
{
    struct elf_file file;
    if (!path || !elf_file_open(path, &file))
        return;
    bool only_glibc = true;
    const char *name;
    for (size_t i = 0; file.loader && (name = elf_file_text(&file, DT_NEEDED, i)); i++) {
        if (library_is_glibc(name))
            continue;
        only_glibc = false;
        if (note_library(linkage, name, subject))
            subject->on_kith |= finds_kith_first(linkage, environment, &file, name);
    }
    elf_file_close(&file);
    if (!only_glibc && !subject->on_kith)
        ask_loader(linkage, environment, path, subject);
}

/* An argument may be mere data, so the loader that it names is never run. */
struct subject subject_find(const struct linkage *linkage, const struct environment *environment)
{
    struct subject subject = {.path = find_program(linkage, environment, linkage->program)};
    char *loader = loader_of(subject.path);
    subject.other_libc = loader && !loader_is_glibc(loader);
    subject.loader =
        (struct loader){.path = subject.other_libc ? NULL : loader, .folder = linkage->folder};
    if (subject.other_libc)
        free(loader);
    examine(linkage, environment, subject.path, &subject);
    for (int i = 0; !subject.library && i < WRAPPER_ARGUMENTS_MOST && linkage->arguments[i]; i++) {
        char *path = find_program(linkage, environment, linkage->arguments[i]);
        examine(linkage, environment, path, &subject);
        free(subject.library ? subject.path : path);
        if (subject.library) {
            subject.path = path;
            subject.wrapper_words = i + 1;
        }
    }
    return subject;
}

void subject_free(struct subject *subject)
{
    free(subject->path);
    free(subject->library);
    free(subject->loader.path);
}
