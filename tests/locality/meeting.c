/* Ranks that meet, in the scenario that the argument names. It makes namespaces, in which /tmp,
 * /run and /dev/shm start empty. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <utime.h>

#include "child.h"
#include "locality/arena.h"
#include "locality/meeting.h"
#include "locality/place.h"
#include "timer.h"

#define FOLDER "/run/meet"

enum { MOST_RANKS = 200, SILENT_CALLERS = 300, STOP_MS = 12000 };
enum apart { OWN_NETWORK = 1, OWN_SHM = 2, OWN_TMP = 4, OWN_USER = 8 };
enum { APART = OWN_NETWORK | OWN_SHM | OWN_TMP };

struct party {
    int ranks;
    unsigned apart;
    const char *folder;
    int groups; /* ranks are dealt out to this many labels */
};

static struct secret secret;
static struct reason why;

static void cover(const char *folder)
{
    CHECK_EQ(mount("tmpfs", folder, "tmpfs", 0, NULL), 0);
}

static void set_apart(unsigned apart, int rank)
{
    CHECK_EQ(unshare(CLONE_NEWNS | (apart & OWN_NETWORK ? CLONE_NEWNET : 0)), 0);
    if (apart & OWN_SHM)
        cover("/dev/shm");
    if (apart & OWN_TMP)
        cover("/tmp");
    if (apart & OWN_USER)
        CHECK(setgid(2000 + rank) == 0 && setuid(2000 + rank) == 0);
    umask(077);
}

static uint64_t attend(const char *group, const char *folder, struct meeting **meeting)
{
    int fd;
    struct arena arena;
    if (!meeting_attend(&secret, group, folder, meeting, &fd, &why) ||
        !arena_join(fd, &arena, &why))
        FAIL("%s", why.text);
    uint64_t id = arena.id;
    arena_leave(&arena);
    return id;
}

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static int count_distinct(const uint64_t *ids, int count)
{
    int distinct = 0;
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (ids[first] != ids[i])
            first++;
        distinct += first == i;
    }
    return distinct;
}

/* Lets all ranks attend at the same moment, and returns how many arenas they hold. */
static int gather(struct party party)
{
    struct {
        pthread_barrier_t barrier;
        uint64_t ids[MOST_RANKS];
    } *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t across;
    pthread_barrierattr_init(&across);
    pthread_barrierattr_setpshared(&across, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &across, party.ranks);
    for (int rank = 0; rank < party.ranks; rank++) {
        if (child_start() != 0)
            continue;
        struct meeting *meeting;
        const char group[] = {party.groups ? (char)('a' + rank % party.groups) : '\0', '\0'};
        set_apart(party.apart, rank);
        size_t descriptors = count_matches("/proc/self/fd/*");
        pthread_barrier_wait(&shared->barrier);
        shared->ids[rank] = attend(group, party.folder, &meeting);
        pthread_barrier_wait(&shared->barrier);
        meeting_close(meeting);
        CHECK_EQ(count_matches("/proc/self/fd/*"), descriptors);
        _exit(0);
    }
    children_succeed();
    return count_distinct(shared->ids, party.ranks);
}

static void test_races(void)
{
    for (int round = 0; round < 20; round++) {
        CHECK_EQ(gather((struct party){.ranks = 4}), 1);
        CHECK_EQ(gather((struct party){.ranks = 4, .folder = FOLDER}), 1);
    }
    CHECK_EQ(gather((struct party){.ranks = MOST_RANKS}), 1);
    CHECK_EQ(gather((struct party){.ranks = 7, .groups = 3}), 3);
}

static void test_any_one_place(void)
{
    CHECK_EQ(gather((struct party){5, APART & ~OWN_NETWORK}), 1);
    CHECK_EQ(gather((struct party){5, APART & ~OWN_SHM}), 1);
    CHECK_EQ(gather((struct party){5, APART & ~OWN_TMP}), 1);
    CHECK_EQ(gather((struct party){5, APART, FOLDER}), 1);
    CHECK_EQ(gather((struct party){5, APART}), 5);
    CHECK_EQ(mkdir("/run/kith", ACCESSPERMS), 0);
    CHECK_EQ(gather((struct party){5, APART}), 1);
}

static void test_odd_folders(void)
{
    char long_path[NAME_MAX];
    snprintf(long_path, sizeof long_path, "/run/%0200d", 0);
    CHECK_EQ(mkdir(long_path, ACCESSPERMS), 0);
    CHECK_EQ(gather((struct party){3, APART, long_path}), 1);
    CHECK_EQ(gather((struct party){3, OWN_NETWORK, "/tmp"}), 1);
    CHECK_EQ(mount(NULL, "/dev/shm", NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    CHECK_EQ(gather((struct party){3, OWN_NETWORK}), 1);

    const char *unusable[] = {"/run/absent", "/dev/shm", "/dev/null"};
    for (size_t i = 0; i < sizeof unusable / sizeof *unusable; i++) {
        CHECK(!meeting_check_folder(unusable[i], &why));
        CHECK_CONTAINS(why.text, "KITH_DIR");
        CHECK_CONTAINS(why.text, unusable[i]);
    }
}

static void test_different_users(void)
{
    CHECK_EQ(chmod(FOLDER, S_ISVTX | ACCESSPERMS), 0);
    CHECK_EQ(gather((struct party){5, APART | OWN_USER, FOLDER}), 1);
    CHECK_EQ(gather((struct party){5, OWN_USER}), 1);
}

static struct sockaddr_un hosts_address(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    glob_t found;
    CHECK_EQ(glob(FOLDER "/*", 0, NULL, &found), 0);
    CHECK_EQ(found.gl_pathc, 1);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return address;
}

static int dial(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(fd >= 0);
    CHECK_EQ(connect(fd, (const struct sockaddr *)address, sizeof *address), 0);
    return fd;
}

static void test_wrong_callers(void)
{
    struct meeting *host, *guest;
    uint64_t id = attend("", FOLDER, &host);
    struct sockaddr_un address = hosts_address();
    for (int i = 0; i < SILENT_CALLERS; i++)
        dial(&address);
    for (size_t bytes = 1; bytes <= 100; bytes++) {
        char packet[100];
        int fd = dial(&address);
        CHECK_EQ(recv(fd, packet, sizeof packet, 0), sizeof(struct nonce));
        random_fill(bytes, packet, bytes);
        CHECK_EQ(send(fd, packet, bytes, 0), bytes);
        CHECK_EQ(recv(fd, packet, sizeof packet, 0), 0);
        close(fd);
    }
    CHECK_EQ(attend("", FOLDER, &guest), id);
    meeting_close(guest);
    secret.bytes[0] ^= 1;
    CHECK(attend("", FOLDER, &guest) != id);
    meeting_close(guest);
    meeting_close(host);
}

/* Follows the protocol, and offers a real arena, but cannot give the proof. */
static _Noreturn void pose_as_host(int listener)
{
    int arena;
    char packet[100] = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof arena)] = {0};
    struct iovec proof = {packet, sizeof(struct proof)};
    struct msghdr message = {NULL, 0, &proof, 1, control, sizeof control};
    *(struct cmsghdr *)control = (struct cmsghdr){CMSG_LEN(sizeof arena), SOL_SOCKET, SCM_RIGHTS};
    for (;;) {
        int fd = accept(listener, NULL, NULL);
        CHECK(fd >= 0 && arena_create(&arena, &why));
        memcpy(CMSG_DATA((struct cmsghdr *)control), &arena, sizeof arena);
        CHECK(send(fd, packet, sizeof(struct nonce), 0) > 0);
        CHECK(recv(fd, packet, sizeof packet, 0) > 0);
        CHECK(sendmsg(fd, &message, 0) > 0);
    }
}

static void test_wrong_and_dead_hosts(void)
{
    struct meeting *meeting, *second;
    attend("", FOLDER, &meeting);
    struct sockaddr_un address = hosts_address();
    meeting_close(meeting);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(listener >= 0);
    CHECK_EQ(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    CHECK_EQ(gather((struct party){3, APART, FOLDER}), 1);

    CHECK_EQ(listen(listener, 1), 0);
    pid_t impostor = child_start();
    if (impostor == 0)
        pose_as_host(listener);
    uint64_t id = attend("", FOLDER, &meeting);
    CHECK_EQ(attend("", FOLDER, &second), id);
    meeting_close(second);
    meeting_close(meeting);
    kill(impostor, SIGKILL);
    unlink(address.sun_path);
}

static void leave_socket(const char *path, time_t age, bool alive)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(fd >= 0);
    CHECK_EQ(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    CHECK_EQ(utime(path, &(struct utimbuf){.modtime = time(NULL) - age}), 0);
    if (!alive)
        close(fd);
}

static void test_stale_names(void)
{
    const time_t old = 2 * PLACE_STALE_SECONDS;
    const char *young = "/tmp/kith-00000000000000000000000000000001";
    const char *alive = "/tmp/kith-00000000000000000000000000000002", *other = "/tmp/kith-mine";
    leave_socket("/tmp/kith-0123456789abcdef0123456789abcdef", old, false);
    leave_socket(FOLDER "/kith-0123456789abcdef0123456789abcdef", old, false);
    leave_socket(young, 0, false);
    leave_socket(alive, old, true);
    leave_socket(other, old, false);
    CHECK_EQ(gather((struct party){.ranks = 2, .folder = FOLDER}), 1);
    CHECK(unlink(young) == 0 && unlink(alive) == 0 && unlink(other) == 0);
}

/* As launchers do it: SIGKILL, to the host's whole group. */
static void test_killed_host(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    pid_t host = child_start();
    if (host == 0) {
        struct meeting *meeting;
        setsid();
        attend("", FOLDER, &meeting);
        CHECK_EQ(count_matches("/tmp/*"), 1);
        kill(0, SIGKILL);
    }
    int status;
    CHECK(waitpid(host, &status, 0) == host && WTERMSIG(status) == SIGKILL);
    /* The janitor has inherited the pipe. */
    close(ends[1]);
    CHECK_EQ(read(ends[0], &status, 1), 0);
}

/* The folder is the only place that the two have in common. */
static void test_stopped_host(void)
{
    int ends[2];
    uint64_t id;
    struct meeting *meeting;
    CHECK_EQ(pipe(ends), 0);
    pid_t host = child_start();
    if (host == 0) {
        set_apart(APART, 0);
        id = attend("", FOLDER, &meeting);
        CHECK_EQ(write(ends[1], &id, sizeof id), sizeof id);
        signal_after(SIGCONT, STOP_MS);
        raise(SIGSTOP);
        CHECK_EQ(read(ends[0], &id, 1), 1);
        meeting_close(meeting);
        _exit(0);
    }
    CHECK_EQ(waitpid(host, NULL, WUNTRACED), host);
    CHECK_EQ(read(ends[0], &id, sizeof id), sizeof id);
    CHECK_EQ(attend("", FOLDER, &meeting), id);
    meeting_close(meeting);
    CHECK_EQ(write(ends[1], "", 1), 1);
    children_succeed();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"races", test_races},
        {"any-one-place", test_any_one_place},
        {"odd-folders", test_odd_folders},
        {"different-users", test_different_users},
        {"wrong-callers", test_wrong_callers},
        {"wrong-and-dead-hosts", test_wrong_and_dead_hosts},
        {"stale-names", test_stale_names},
        {"killed-host", test_killed_host},
        {"stopped-host", test_stopped_host},
    };
    CHECK_EQ(argc, 2);
    CHECK_EQ(unshare(CLONE_NEWNS | CLONE_NEWNET), 0);
    CHECK_EQ(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    cover("/tmp");
    cover("/run");
    cover("/dev/shm");
    CHECK_EQ(mkdir(FOLDER, ACCESSPERMS), 0);
    proof_random(&secret, sizeof secret);

    size_t chosen = 0;
    while (strcmp(scenarios[chosen].name, argv[1]) != 0)
        CHECK(++chosen < sizeof scenarios / sizeof *scenarios);
    scenarios[chosen].run();
    CHECK_EQ(count_matches("/run/*/*") + count_matches("/tmp/*") + count_matches("/dev/shm/*"), 0);
}
