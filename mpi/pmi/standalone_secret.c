/* Reads KITH_SECRET_FILE. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "locality/sha256.h"
#include "pmi/standalone.h"

#define RECIPE "Make one with: (umask 077; head -c 32 /dev/urandom | base64 > FILE)"

enum { SECRET_LEAST = 16, SECRET_MOST = 4096 };

/* Compares inodes, since one folder may be mounted at two paths. */
static bool lies_within(const char *file, const char *folder)
{
    char path[PATH_MAX];
    struct stat shared, ancestor;
    if (!folder || stat(folder, &shared) != 0 || !realpath(file, path))
        return false;
    for (char *slash; (slash = strrchr(path, '/'));) {
        slash[1] = '\0';
        if (stat(path, &ancestor) == 0 && ancestor.st_dev == shared.st_dev &&
            ancestor.st_ino == shared.st_ino)
            return true;
        *slash = '\0';
    }
    return false;
}

static bool check_apart(const struct pmi_standalone_job *job, struct reason *why)
{
    char *socket_folder = standalone_folder(job->server);
    bool by_socket = lies_within(job->secret_file, socket_folder);
    free(socket_folder);
    if (by_socket || lies_within(job->secret_file, job->meeting_folder))
        return refuse(why,
                      "KITH_SECRET_FILE=%.100s lies within %s, where anyone who shares that folder "
                      "could read it. Keep the two apart",
                      job->secret_file, by_socket ? "the folder of KITH_SERVER" : "KITH_DIR");
    return true;
}

static bool all_may_reach(const char *file)
{
    char path[PATH_MAX];
    if (!realpath(file, path))
        return false;
    struct stat folder;
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (stat(path, &folder) != 0 || !(folder.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

/* Compose and Kubernetes mount a secret read-only, and readable by all inside the container. */
static bool check_private(const char *file, struct reason *why)
{
    struct stat status;
    struct statvfs mount;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & (S_IROTH | S_IWOTH)) || !all_may_reach(file) ||
        (statvfs(file, &mount) == 0 && mount.f_flag & ST_RDONLY))
        return true;
    return refuse(why,
                  "KITH_SECRET_FILE=%.80s is open to all users, who could join the job. Make a new "
                  "one under umask 077, or 027 for a group; into a container, mount it read-only",
                  file);
}

static bool read_text(const char *path, char text[SECRET_MOST + 1], size_t *bytes,
                      struct reason *why)
{
    FILE *file = fopen(path, "re");
    if (file)
        *bytes = fread(text, 1, SECRET_MOST + 1, file);
    bool read =
        (file && !ferror(file)) || refuse(why, "cannot read KITH_SECRET_FILE=%.150s: %m", path);
    if (file)
        fclose(file);
    return read;
}

bool standalone_read_key(const struct pmi_standalone_job *job, struct secret *key,
                         struct reason *why)
{
    if (!*job->secret_file)
        return refuse(why, "KITH_SERVER needs KITH_SECRET_FILE, a file that only this job's ranks "
                           "can read, or anyone could join the job. " RECIPE);
    char text[SECRET_MOST + 1];
    size_t first = 0, end = 0;
    if (!check_apart(job, why) || !check_private(job->secret_file, why) ||
        !read_text(job->secret_file, text, &end, why))
        return false;
    bool too_long = end > SECRET_MOST;
    while (end > 0 && isspace((unsigned char)text[end - 1]))
        end--;
    while (first < end && isspace((unsigned char)text[first]))
        first++;
    if (too_long || end - first < SECRET_LEAST)
        return refuse(why, "KITH_SECRET_FILE=%.100s must hold from %d to %d bytes. " RECIPE,
                      job->secret_file, SECRET_LEAST, SECRET_MOST);
    struct sha256 hash;
    sha256_start(&hash);
    sha256_add(&hash, text + first, end - first);
    sha256_finish(&hash, key->bytes);
    explicit_bzero(text, sizeof text);
    return true;
}
