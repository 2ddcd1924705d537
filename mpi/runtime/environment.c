#include "runtime/environment.h"

#include <errno.h>
#include <limits.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "calls/environment.h"
#include "calls/info.h"
#include "runtime/error.h"
#include "runtime/info.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"
#include "runtime/memory_kinds.h"
#include "runtime/text.h"

static struct info info_env;

__attribute__((constructor(102))) static void predefine_info_env(void)
{
    object_predefine(KIND_INFO, &info_env.object, (intptr_t)MPI_INFO_ENV);
}

static void release_info_env(void)
{
    info_clear(&info_env);
}
RELEASE_AT_EXIT(release_info_env)

/* Joins the words with blanks, and cuts them to what an info value holds. */
static int set_words(struct info *info, const char *key, int count, char *const *words)
{
    char value[MPI_MAX_INFO_VAL] = "";
    size_t length = 0;
    for (int i = 0; i < count && words[i]; i++) {
        length += text_copy(i ? " " : "", sizeof value - length, value + length);
        length += text_copy(words[i], sizeof value - length, value + length);
    }
    return length ? info_set(info, key, value) : MPI_SUCCESS;
}

static int describe_process(int argc, char **argv, struct info *info)
{
    if (!argv || argc < 1) {
        argc = 1;
        argv = &program_invocation_name;
    }
    struct utsname machine;
    uname(&machine);
    char path[PATH_MAX], *folder = getcwd(path, sizeof path);
    int error;
    if ((error = initial_errhandler_check()) || (error = set_words(info, "command", 1, argv)) ||
        (error = set_words(info, "argv", argc - 1, argv + 1)) ||
        (error = info_set(info, "host", machine.nodename)) ||
        (error = info_set(info, "arch", machine.machine)) ||
        (error = set_words(info, "wdir", 1, &folder)) ||
        (error = info_set(info, INITIAL_ERRHANDLER_KEY, errhandler_name(initial_errhandler))))
        return error;
    return info_set(info, MEMORY_KINDS_KEY, memory_kinds());
}

int environment_describe(int argc, char **argv, const char *thread_level)
{
    int error;
    threadsafe_enter();
    if (!(error = describe_process(argc, argv, &info_env)) &&
        !(error = info_set_number(&info_env, "maxprocs", job.size)))
        error = info_set(&info_env, "thread_level", thread_level);
    threadsafe_leave();
    return error;
}

/* Gives the same at any time, so it leaves out what only a running MPI knows. */
int kith_info_create_env(int argc, char *argv[], struct info **info)
{
    struct info *made;
    int error = info_new(NULL, &made);
    return error ? error : info_deliver(describe_process(argc, argv, made), made, info);
}

int kith_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int kith_get_library_version(char *version, int *resultlen)
{
    *resultlen = text_copy("Kith " KITH_VERSION " (MPI 5.0, " ABI_NAME " ABI)",
                           MPI_MAX_LIBRARY_VERSION_STRING, version);
    return MPI_SUCCESS;
}

int kith_get_processor_name(char *name, int *resultlen)
{
    struct utsname machine;
    uname(&machine);
    *resultlen = text_copy(machine.nodename, MPI_MAX_PROCESSOR_NAME, name);
    return MPI_SUCCESS;
}

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double kith_wtime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return seconds_of(now);
}

double kith_wtick(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return seconds_of(resolution);
}

/* It exists for profilers to override. */
int kith_pcontrol(const int level)
{
    (void)level;
    return MPI_SUCCESS;
}
