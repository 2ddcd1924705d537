/* The first process of a container that mpiexec starts. It runs the program in its arguments with
 * the keeper's descriptors, and ends the container as soon as the program or the keeper is gone. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"
#include "tools/mpiexec/descendants.h"
#include "tools/mpiexec/linkage/linkage.h"
#include "tools/mpiexec/linkage/prefix.h"
#include "tools/mpiexec/linkage/takeover.h"

static struct {
    struct order order;
    _Alignas(cpu_set_t) char payload[AGENT_PAYLOAD_MOST + 1];
} packet;

static char search[AGENT_PAYLOAD_MOST + 1];

/* Its prefix is NULL under --abi none. */
static struct linkage linkage = {.in_image = true, .search = search};

static _Noreturn void give_up(const char *action)
{
    fprintf(stderr, "kith-agent: cannot %s: %s\n", action, strerror(errno));
    _exit(EXIT_FAILURE);
}

/* For die(), which here runs only in a process that has started nothing. */
void descendants_kill(void)
{
}

static int call_keeper(void)
{
    struct sockaddr_un address = {AF_UNIX, AGENT_FOLDER "/" AGENT_SOCKET_NAME};
    int keeper = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (keeper < 0 || connect(keeper, (struct sockaddr *)&address, sizeof address) != 0)
        give_up("reach mpiexec, whose kernel the container must share, at " AGENT_FOLDER);
    return keeper;
}

/* Gives the payload's length, or -1 if the keeper is gone. */
static ssize_t receive(int keeper, int *descriptor)
{
    ssize_t bytes =
        channel_receive(keeper, &packet, sizeof packet.order + AGENT_PAYLOAD_MOST, descriptor) -
        (ssize_t)sizeof packet.order;
    if (bytes < 0)
        return -1;
    packet.payload[bytes] = '\0';
    return bytes;
}

static bool take_door(int descriptor)
{
    int door = fcntl(descriptor, F_DUPFD, DOOR_LEAST);
    struct stat status;
    if (door < 0 || fstat(door, &status) != 0)
        return false;
    snprintf(packet.payload, sizeof packet.payload, "%d:%ju", door, (uintmax_t)status.st_ino);
    return setenv(JOB_DOOR, packet.payload, 1) == 0;
}

static bool obey(size_t bytes, int descriptor)
{
    char *value = packet.payload;
    switch (packet.order.type) {
    case ORDER_STREAM:
        return dup2(descriptor, packet.order.value) >= 0;
    case ORDER_DOOR:
        return take_door(descriptor);
    case ORDER_VARIABLE:
        strsep(&value, "=");
        return value && setenv(packet.payload, value, 1) == 0;
    case ORDER_SEARCH:
        memcpy(search, packet.payload, bytes + 1);
        return true;
    case ORDER_CPUS:
        /* This fails if the user has given the container other CPUs, which then hold. */
        sched_setaffinity(0, bytes, (cpu_set_t *)packet.payload);
        return true;
    case ORDER_ABI:
        linkage.prefix = MOUNTED_PREFIX;
        linkage.abi = abi_named(packet.payload);
        return true;
    default:
        return true;
    }
}

static void prepare(int keeper)
{
    do {
        int descriptor = -1;
        ssize_t bytes = receive(keeper, &descriptor);
        if (bytes < 0)
            _exit(EXIT_SUCCESS);
        if (!obey((size_t)bytes, descriptor))
            give_up("set up the rank");
        if (descriptor >= 0)
            close(descriptor);
    } while (packet.order.type != ORDER_START);
}

static void try_folder(const char *folder, char **arguments)
{
    char path[PATH_MAX];
    if (*folder && snprintf(path, sizeof path, "%s/%s", folder, *arguments) < (int)sizeof path)
        execvp(path, arguments);
}

/* Looks where mpiexec would on the host. Returns the error. */
static int execute(char **arguments)
{
    bool bare = !strchr(*arguments, '/');
    for (char *rest = search; bare && rest;)
        try_folder(strsep(&rest, ":"), arguments);
    execvp(*arguments, arguments);
    if (bare && errno == ENOENT)
        try_folder(".", arguments);
    return errno;
}

static void use_kith(int keeper, char **arguments)
{
    static struct environment environment;
    environment = environment_of_process();
    linkage.several = strcmp(getenv(JOB_SIZE) ?: "", "1") != 0;
    linkage.program = *arguments;
    linkage.arguments = arguments + 1;
    struct reason warning = {""};
    struct failure failure;
    if (!linkage_arrange(&linkage, &environment, &warning, &failure)) {
        order_send(keeper, (struct order){ORDER_REFUSED, failure.status}, failure.why.text,
                   strlen(failure.why.text), -1);
        _exit(EXIT_FAILURE);
    }
    if (*warning.text && strcmp(getenv(JOB_RANK) ?: "", "0") == 0)
        fprintf(stderr, "mpiexec: warning: %s\n", warning.text);
    environ = environment.entries;
}

static pid_t start(int keeper, char **arguments, const sigset_t *mask)
{
    pid_t program = fork();
    if (program < 0)
        give_up("start the rank");
    setpgid(program, program);
    if (program > 0) {
        close(STDIN_FILENO);
        return program;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (linkage.prefix)
        use_kith(keeper, arguments);
    sigprocmask(SIG_SETMASK, mask, NULL);
    order_send(keeper, (struct order){ORDER_UNRUNNABLE, execute(arguments)}, NULL, 0, -1);
    _exit(EXIT_FAILURE);
}

/* Each of these two returns whether to go on. */
static bool serve_keeper(int keeper, pid_t program)
{
    if (receive(keeper, NULL) < 0)
        return false;
    kill(packet.order.type == ORDER_SIGNAL_ALL ? -program : program, packet.order.value);
    return true;
}

static bool serve_signal(int signals, int keeper, pid_t program)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD)
        kill(-program, (int)info.ssi_signo);
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        if (ended == program) {
            order_send(keeper, (struct order){ORDER_EXITED, status}, NULL, 0, -1);
            return false;
        }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("kith-agent: only mpiexec --container runs this program\n", stderr);
        return EXIT_FAILURE;
    }
    int keeper = call_keeper();
    prepare(keeper);
    sigset_t watched, initial;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM); /* from `docker stop` */
    sigprocmask(SIG_BLOCK, &watched, &initial);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC);
    if (signals < 0)
        give_up("watch for signals");
    pid_t program = start(keeper, argv + 1, &initial);
    struct pollfd events[] = {{keeper, POLLIN, 0}, {signals, POLLIN, 0}};
    do
        TEMP_FAILURE_RETRY(poll(events, 2, -1));
    while (events[0].revents ? serve_keeper(keeper, program)
                             : serve_signal(signals, keeper, program));
    kill(-program, SIGKILL);
    return EXIT_SUCCESS;
}
