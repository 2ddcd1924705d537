#include "linkage.h"

#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf_file.h"
#include "verdict.h"

#define WAY_OUT "--abi none runs it as it is"

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* What the user preloads stays in front, where a profiler must be. */
static bool preload(struct environment *environment, const char *library)
{
    return environment_append(environment, "LD_PRELOAD", library);
}

/* A program's DT_RPATH comes before LD_LIBRARY_PATH, and only preloading beats it. That is kept for
 * this case, since it also beats a profiler or a sanitizer that the program is linked with. */
static bool displace(const struct linkage *linkage, const struct abi *abi, const char *name,
                     const char *path, struct environment *environment)
{
    char *own = abi_find_library(abi, linkage->prefix, name);
    bool changed = own && !is_same_file(own, path) && preload(environment, own);
    free(own);
    return changed;
}

/* Each library has its own folder, so that none hides one that the image has. */
static bool bring(const struct linkage *linkage, const char *name, struct environment *environment)
{
    char *folder = text_format("%s/%s", linkage->brought, name);
    bool changed =
        access(folder, X_OK) == 0 && environment_append(environment, "LD_LIBRARY_PATH", folder);
    free(folder);
    return changed;
}

/* Changes the variables until the loader finds Kith's libraries, and returns what it then says. */
static struct trace settle(const struct linkage *linkage, const struct subject *subject,
                           const struct abi *abi, struct environment *environment)
{
    struct elf_file file;
    bool dynamic = subject->path && elf_file_open(subject->path, &file);
    if (dynamic)
        elf_file_close(&file);
    struct loader loader = subject->loader;
    loader.later = linkage->brought ? KITH_HWLOC_LIBRARY : NULL;
    for (;;) {
        struct trace trace = loader_trace(&loader, dynamic ? subject->path : _PATH_BSHELL,
                                          environment, subject->abi ? LOOKUP_ALL : LOOKUP_NONE);
        bool changed = false;
        for (size_t i = 0; i < trace.names.count; i++) {
            const char *name = trace.names.words[i], *path = trace.paths.words[i];
            if (*path)
                changed |= displace(linkage, abi, name, path, environment);
            else if (linkage->brought)
                changed |= bring(linkage, name, environment);
        }
        if (!changed)
            return trace;
        trace_free(&trace);
    }
}

static bool offer(const struct linkage *linkage, const struct abi *abi,
                  struct environment *environment, struct failure *failure)
{
    char *library = text_format("%s/%s/%s", linkage->prefix, abi->folder, abi->library);
    bool present = access(library, R_OK) == 0 ||
                   fail(failure, STATUS_FAILURE, "%s: %m; build Kith with %s in KITH_ABIS", library,
                        abi->name);
    *strrchr(library, '/') = '\0';
    if (present)
        environment_prepend(environment, "LD_LIBRARY_PATH", library);
    free(library);
    return present;
}

/* With --abi, the MPI program may be hidden in a script or a module, and have any DT_RPATH. */
static void preload_all(const struct linkage *linkage, struct environment *environment)
{
    struct line names = abi_list_libraries(linkage->abi, linkage->prefix);
    for (size_t i = 0; i < names.count; i++) {
        char *path = abi_find_library(linkage->abi, linkage->prefix, names.words[i]);
        struct stat status;
        if (path && lstat(path, &status) == 0 && !S_ISLNK(status.st_mode))
            preload(environment, path);
        free(path);
    }
    line_free(&names);
}

static bool check_path(const struct linkage *linkage, const struct environment *environment,
                       struct failure *failure)
{
    bool preloaded = strstr(environment_get(environment, "LD_PRELOAD") ?: "", linkage->prefix);
    return !strpbrk(linkage->prefix, preloaded ? " :;" : ":;") ||
           fail(failure, STATUS_FAILURE,
                "the loader cannot preload from '%.150s'; move Kith to a path without blanks, "
                "colons or semicolons",
                linkage->prefix);
}

static bool check_choice(const struct linkage *linkage, const struct subject *subject,
                         struct failure *failure)
{
    if (subject->library && !subject->abi)
        return fail(failure, STATUS_NOT_EXECUTABLE,
                    "%.60s needs %.60s, which is of no ABI that Kith offers; rebuild it with "
                    "Kith's wrappers, or " WAY_OUT,
                    basename(subject->path), subject->library);
    if (linkage->abi && subject->abi && linkage->abi != subject->abi)
        return fail(failure, STATUS_USAGE,
                    "--abi %s: %.60s needs %.60s, which is of the %s ABI; leave the flag out",
                    linkage->abi->name, basename(subject->path), subject->library,
                    subject->abi->name);
    if (linkage->brought && subject->other_libc)
        return fail(failure, STATUS_NOT_EXECUTABLE,
                    "Kith can be mounted only into an image with glibc, and this one has another C "
                    "library; build Kith in the image, or " WAY_OUT);
    return true;
}

static bool is_left_alone(const struct linkage *linkage, const struct subject *subject)
{
    /* Another C library's loader cannot be asked whether the library is a Kith. */
    return !linkage->abi && (!subject->library || subject->on_kith ||
                             (subject->other_libc && subject->abi == &abis[ABI_STANDARD]));
}

static bool arrange(const struct linkage *linkage, const struct subject *subject,
                    struct environment *environment, struct reason *warning,
                    struct failure *failure)
{
    const struct abi *abi = linkage->abi ?: subject->abi;
    if (!check_choice(linkage, subject, failure) || !offer(linkage, abi, environment, failure))
        return false;
    if (linkage->abi)
        preload_all(linkage, environment);
    if (!subject->abi && !linkage->brought)
        return check_path(linkage, environment, failure);
    struct trace trace = settle(linkage, subject, abi, environment);
    bool good =
        check_path(linkage, environment, failure) &&
        (!linkage->brought || verdict_on_glibc(linkage->prefix, &trace, failure)) &&
        (!subject->abi || verdict_on_symbols(subject, environment, &trace, warning, failure));
    trace_free(&trace);
    return good;
}

bool linkage_arrange(const struct linkage *linkage, struct environment *environment,
                     struct reason *warning, struct failure *failure)
{
    struct subject subject = subject_find(linkage, environment);
    bool good = is_left_alone(linkage, &subject) ||
                arrange(linkage, &subject, environment, warning, failure);
    subject_free(&subject);
    return good;
}
