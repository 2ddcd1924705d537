#include "linkage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "takeover.h"
#include "verdict.h"

#define WAY_OUT "--abi none runs it as it is"

static char *main_library(const struct linkage *linkage, const struct abi *abi)
{
    return text_format("%s/%s/%s", linkage->prefix, abi->folder, abi->library);
}

/* This serves a loader that has no audit modules, and a program that asks for libmpi.so. */
static bool offer(const struct linkage *linkage, const struct abi *abi,
                  struct environment *environment, struct failure *failure)
{
    char *library = main_library(linkage, abi);
    bool present = access(library, R_OK) == 0 ||
                   fail(failure, STATUS_FAILURE, "%s: %m; build Kith with %s in KITH_ABIS", library,
                        abi->name);
    *strrchr(library, '/') = '\0';
    if (present)
        environment_prepend(environment, "LD_LIBRARY_PATH", library);
    free(library);
    return present;
}

static bool check_prefix(const struct linkage *linkage, struct failure *failure)
{
    return (takeover_is_possible(linkage->prefix) && !strchr(linkage->prefix, ';')) ||
           fail(failure, STATUS_FAILURE,
                "the loader cannot use %.100s" AUDIT_MODULE "; install Kith whole, at a short path "
                "without colons or semicolons",
                linkage->prefix);
}

/* It clears the environment, and loads no audit module that could see to that. */
static bool is_behind_sudo(const struct linkage *linkage, const struct subject *subject)
{
    for (int i = 0; i < subject->wrapper_words; i++)
        if (strcmp(basename(i == 0 ? linkage->program : linkage->arguments[i - 1]), "sudo") == 0)
            return true;
    return false;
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
    if (linkage->several && is_behind_sudo(linkage, subject))
        return fail(failure, STATUS_USAGE,
                    "sudo clears the environment, so each rank of %.60s would run alone on another "
                    "MPI; put it before mpiexec, or " WAY_OUT,
                    basename(subject->path));
    if (linkage->in_image && subject->other_libc)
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

static bool check_start(const struct linkage *linkage, const struct subject *subject,
                        const struct abi *abi, const struct environment *environment,
                        struct reason *warning, struct failure *failure)
{
    if (!subject->abi && !linkage->in_image)
        return true;
    struct loader loader = subject->loader;
    loader.later = linkage->in_image ? KITH_HWLOC_LIBRARY : NULL;
    char *library = main_library(linkage, abi);
    struct trace trace = subject->abi
                             ? loader_trace(&loader, subject->path, environment, LOOKUP_ALL)
                             : loader_trace(&loader, library, environment, LOOKUP_NONE);
    bool good =
        (!linkage->in_image || verdict_on_glibc(linkage->prefix, &trace, failure)) &&
        (!subject->abi || verdict_on_symbols(subject, environment, &trace, warning, failure));
    trace_free(&trace);
    free(library);
    return good;
}

static void take_over(const struct linkage *linkage, struct environment *environment)
{
    if (takeover_is_possible(linkage->prefix))
        takeover_add_module(environment, linkage->prefix);
    if (linkage->several)
        takeover_add_guards(environment);
}

bool linkage_arrange(const struct linkage *linkage, struct environment *environment,
                     struct reason *warning, struct failure *failure)
{
    takeover_remove(environment);
    struct subject subject = subject_find(linkage, environment);
    if (!subject.on_kith || subject.wrapper_words > 0 || linkage->in_image)
        take_over(linkage, environment);
    const struct abi *abi = linkage->abi ?: subject.abi;
    bool good = is_left_alone(linkage, &subject) ||
                (check_choice(linkage, &subject, failure) &&
                 offer(linkage, abi, environment, failure) && check_prefix(linkage, failure) &&
                 check_start(linkage, &subject, abi, environment, warning, failure));
    subject_free(&subject);
    return good;
}
