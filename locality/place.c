#include "locality/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "locality/proof.h"

#define PREFIX "kith-"

enum {
    NUMBER_DIGITS = 16,
    JOB_PART = sizeof PREFIX - 1 + NUMBER_DIGITS,
    NAME_LENGTH = JOB_PART + NUMBER_DIGITS,
    LISTING_BYTES = 8192,
};

struct address {
    struct sockaddr_un name;
    socklen_t length;
    int folder; /* open while the address is in use, or -1 for an abstract one */
};

/* Returns -1 and keeps errno, so that a failure is one statement. */
static int discard(int fd)
{
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
    return -1;
}

static void set_number(uint64_t number, struct place *place)
{
    snprintf(place->name + JOB_PART, sizeof place->name - JOB_PART, "%016" PRIx64, number);
}

void place_name(uint64_t job, uint64_t number, struct place *place)
{
    snprintf(place->name, sizeof place->name, PREFIX "%016" PRIx64, job);
    set_number(number, place);
}

static bool address_open(const struct place *place, struct address *address)
{
    *address = (struct address){{.sun_family = AF_UNIX}, sizeof address->name, -1};
    char *path = address->name.sun_path;
    const size_t room = sizeof address->name.sun_path;
    if (!place->folder) {
        int length = snprintf(path + 1, room - 1, "%s", place->name);
        address->length = offsetof(struct sockaddr_un, sun_path) + 1 + length;
        return true;
    }
    address->folder = open(place->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* An address holds about a hundred bytes, so a long folder is named by its descriptor. */
    if (snprintf(path, room, "%s/%s", place->folder, place->name) >= (int)room)
        snprintf(path, room, "/proc/self/fd/%d/%s", address->folder, place->name);
    return address->folder >= 0;
}

static int call(const struct address *address)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address->name, address->length) == 0)
        return fd;
    return discard(fd);
}

int place_call(const struct place *place)
{
    struct address address;
    if (!address_open(place, &address))
        return -1;
    int fd = call(&address);
    if (fd < 0 && errno == ECONNREFUSED && !place->folder)
        errno = ENOENT;
    discard(address.folder);
    return fd;
}

static int listen_at(const struct address *address)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address->name, address->length) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    if (errno == EADDRINUSE)
        errno = EEXIST;
    return discard(fd);
}

/* The socket gets its name only once it is ready, so a name that refuses calls is never about to
 * accept them: its socket is dead, or belongs to another kernel that mounts the same folder. */
static int claim_in_folder(const struct place *place)
{
    struct place draft = *place;
    struct address address;
    uint64_t unique;
    proof_random(&unique, sizeof unique);
    set_number(unique, &draft);
    if (!address_open(&draft, &address))
        return -1;
    int fd = listen_at(&address), folder = address.folder;
    if (fd >= 0) {
        (void)!fchmodat(folder, draft.name, DEFFILEMODE, AT_SYMLINK_NOFOLLOW);
        if (linkat(folder, draft.name, folder, place->name, 0) != 0)
            fd = discard(fd);
    }
    int error = errno;
    unlinkat(folder, draft.name, 0);
    close(folder);
    errno = error;
    return fd;
}

int place_claim(const struct place *place)
{
    struct address address;
    if (place->folder)
        return claim_in_folder(place);
    address_open(place, &address);
    return listen_at(&address);
}

void place_vacate(const struct place *place)
{
    char path[PATH_MAX];
    if (place->folder &&
        snprintf(path, sizeof path, "%s/%s", place->folder, place->name) < PATH_MAX)
        unlink(path);
}

static bool is_name(const char *name)
{
    return strlen(name) == NAME_LENGTH && strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
           strspn(name + strlen(PREFIX), "0123456789abcdef") == NAME_LENGTH - strlen(PREFIX);
}

typedef bool judge(int folder, const char *name, const struct place *model);

/* Does without opendir, which allocates. */
static void remove_names(const struct place *model, judge *is_condemned)
{
    int folder = open(model->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char listing[LISTING_BYTES];
    for (ssize_t bytes; (bytes = getdents64(folder, listing, sizeof listing)) > 0;) {
        for (const char *at = listing; at < listing + bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            if (is_name(entry->d_name) && is_condemned(folder, entry->d_name, model))
                unlinkat(folder, entry->d_name, 0);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

static bool is_of_job(int folder, const char *name, const struct place *model)
{
    (void)folder;
    return strncmp(name, model->name, JOB_PART) == 0;
}

void place_clear_job(const struct place *place)
{
    if (place->folder)
        remove_names(place, is_of_job);
}

static bool is_stale(int folder, const char *name, const struct place *model)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISSOCK(status.st_mode) ||
        status.st_mtime > time(NULL) - PLACE_STALE_SECONDS)
        return false;
    struct place place = *model;
    memcpy(place.name, name, NAME_LENGTH + 1);
    struct address address;
    if (!address_open(&place, &address))
        return false;
    /* A live socket answers a call of the wrong type with EPROTOTYPE, and is not disturbed. */
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool dead = probe >= 0 && connect(probe, (struct sockaddr *)&address.name, address.length) &&
                errno == ECONNREFUSED;
    discard(probe);
    close(address.folder);
    return dead;
}

void place_clear_stale(const char *folder)
{
    if (folder)
        remove_names(&(struct place){.folder = folder}, is_stale);
}
