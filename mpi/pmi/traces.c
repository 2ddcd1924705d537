#include "pmi/traces.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmi/backend.h"

#define ADVICE                                                                                 \
    "a wrapper or container cleared the environment. Pass the PMI_* and PMIX_* variables on, " \
    "or use mpiexec --container; KITH_SIZE=1 runs it alone"

enum { ANCESTORS_MOST = 16, DESCRIPTORS_SEARCHED = 256, LINE_BYTES = 256 };

static FILE *open_fact(pid_t process, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return fopen(path, "re");
}

/* Empty if it cannot be read. */
static void read_start(pid_t process, const char *name, char text[LINE_BYTES])
{
    FILE *file = open_fact(process, name);
    text[file ? fread(text, 1, LINE_BYTES - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

static pid_t parent_of(pid_t process)
{
    char status[LINE_BYTES];
    read_start(process, "status", status);
    const char *line = strstr(status, "\nPPid:");
    return line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* A variable as the process was given it at its start, which the caller frees; or NULL. */
static char *value_told(pid_t process, const char *name)
{
    FILE *file = open_fact(process, "environ");
    if (!file)
        return NULL;
    char *entry = NULL, *found = NULL;
    size_t room = 0;
    while (!found && getdelim(&entry, &room, '\0', file) > 0) {
        char *value = entry;
        if (strcmp(strsep(&value, "="), name) == 0 && value)
            found = strdup(value);
    }
    free(entry);
    fclose(file);
    return found;
}

/* The largest of these numbers that the process was told, or -1. */
static int size_told(pid_t process, const char *const *size_variables)
{
    int size = -1;
    for (const char *const *variable = size_variables; *variable; variable++) {
        char *value = value_told(process, *variable);
        size = MAX(size, pmi_number(value));
        free(value);
    }
    return size;
}

/* Slurm's calls itself "slurmstepd: [JOB.STEP]". A batch script's step has a word for a number. */
static const char *launcher_name(pid_t process)
{
    static const char *const daemons[] = {"hydra_pmi_proxy", "prted", "prterun", "prte", NULL};
    char command[LINE_BYTES];
    read_start(process, "cmdline", command);
    const char *step = strchr(command, '.');
    if (strncmp(command, "slurmstepd:", strlen("slurmstepd:")) == 0)
        return step && isdigit((unsigned char)step[1]) ? "srun" : NULL;
    const char *const *daemon = daemons;
    while (*daemon && strcmp(basename(command), *daemon) != 0)
        daemon++;
    return *daemon;
}

/* PMI-1's descriptor is an unnamed stream, which a container inherits from a process that it cannot
 * see. */
static bool leads_out_of_container(int descriptor)
{
    int type = 0;
    struct sockaddr_un address = {0};
    socklen_t length = sizeof address;
    return fcntl(descriptor, F_GETFD) == 0 &&
           getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM &&
           getpeername(descriptor, (struct sockaddr *)&address, &length) == 0 &&
           address.sun_family == AF_UNIX && length == sizeof address.sun_family &&
           channel_peer(descriptor).pid == 0;
}

/* As with --containall: neither the caller's variables nor its processes can be seen. */
static bool sealed_by_apptainer(void)
{
    return getenv("SINGULARITY_CONTAINER") && !getenv("USER") && getsid(0) == 0;
}

static bool is_pipe(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* tcgetpgrp works only on the controlling terminal. */
static bool is_users_terminal(int descriptor)
{
    return tcgetpgrp(descriptor) >= 0;
}

/* Each step of srun listens on a socket named NODE_JOB.STEP. A batch script's step has a number
 * just below 2^32. */
static bool host_runs_slurm_step(void)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        return false;
    regex_t step;
    char line[LINE_BYTES];
    bool found = false;
    if (regcomp(&step, "/[^/]+_[0-9]+\\.[0-9]{1,9}$", REG_EXTENDED | REG_NEWLINE) == 0) {
        while (!found && fgets(line, sizeof line, sockets))
            found = regexec(&step, line, 0, NULL, 0) == 0;
        regfree(&step);
    }
    fclose(sockets);
    return found;
}

/* Only the streams and the host's sockets are left to go by. PRRTE gives a rank a terminal of its
 * own for stdout, and every launcher gives it a pipe for stderr alone. */
static bool check_sealed(struct reason *why)
{
    if (is_users_terminal(STDERR_FILENO))
        return true;
    if (host_runs_slurm_step())
        return refuse(why, "srun may have started this process, but " ADVICE);
    if (!is_pipe(STDERR_FILENO) || is_same_file(STDOUT_FILENO, STDERR_FILENO))
        return true;
    if (isatty(STDOUT_FILENO) && !is_users_terminal(STDOUT_FILENO))
        return refuse(why, "prterun seems to have started this process, but " ADVICE);
    return refuse(why, "a launcher may have started this process, but " ADVICE);
}

void traces_recover_job(void)
{
    static const char *const names[] = {JOB_RANK, JOB_SIZE, JOB_WORLD, JOB_DOOR, JOB_SOCKET, NULL};
    pid_t ancestor = getppid();
    int size = -1;
    for (int i = 0; i < ANCESTORS_MOST && ancestor > 1 && !launcher_name(ancestor); i++) {
        if ((size = size_told(ancestor, (const char *[]){JOB_SIZE, NULL})) > 0)
            break;
        ancestor = parent_of(ancestor);
    }
    if (size <= 1 || size_told(ancestor, (const char *[]){JOB_JOINED, NULL}) > 0)
        return;
    for (const char *const *name = names; *name; name++) {
        char *value = value_told(ancestor, *name);
        if (value)
            setenv(*name, value, 1);
        free(value);
    }
}

bool traces_check_none(const char *const *size_variables, struct reason *why)
{
    pid_t ancestor = getppid();
    for (int i = 0; i < ANCESTORS_MOST && ancestor > 1; i++, ancestor = parent_of(ancestor)) {
        const char *launcher = launcher_name(ancestor);
        if (launcher)
            return refuse(why, "%s started this process, but " ADVICE, launcher);
        int size = size_told(ancestor, size_variables);
        if (size > 1)
            return refuse(why, "this process was started as one of %d ranks, but " ADVICE, size);
        if (size == 1)
            return true;
    }
    for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS_SEARCHED; descriptor++)
        if (leads_out_of_container(descriptor))
            return refuse(why, "descriptor %d looks like a launcher's, but " ADVICE, descriptor);
    return !sealed_by_apptainer() || check_sealed(why);
}
