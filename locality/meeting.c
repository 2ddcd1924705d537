/* Every rank visits the places in the same order. It claims each free one and goes on; at the first
 * that has a host it takes that host's arena and stops. A rank that met no host makes the arena.
 * A host answers only once it has an arena itself, and since it can be waiting only at a later
 * place than those it holds, no two ranks wait for each other. */
#include "locality/meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "locality/arena.h"
#include "locality/clock.h"
#include "locality/handover.h"
#include "locality/janitor.h"
#include "locality/place.h"
#include "locality/stdio_guard.h"
#include "locality/thread.h"

#define DEFAULT_FOLDER "/run/kith"
#define JOB_PURPOSE "places"

enum {
    PLACES = HANDOVER_MOST_LISTENERS,
    MOST_NAMES = 4096, /* in one place: each kernel that mounts a network folder takes one */
    MOST_DROPS = 2000, /* of calls to one name */
    RETRY_PAUSE_US = 1000,
};

enum visit {
    VISIT_JOINED,
    VISIT_OVER,
    VISIT_DROPPED,
    VISIT_BUSY, /* the name is taken, but takes no calls just now: its host may be stopped */
    VISIT_NEXT_NAME,
};

/* Where a job's ranks may meet. Of each name, only the job's part is set. */
struct tour {
    struct place places[PLACES];
};

struct meeting {
    struct handover_host host;
    struct place claimed[PLACES]; /* one for each of the host's listeners */
    char *folder;
    struct tour tour;
    uint64_t job;
    struct janitor janitor;
    pthread_t thread;
    bool serving;
};

static pthread_mutex_t claiming = PTHREAD_MUTEX_INITIALIZER;

static struct tour plan_tour(uint64_t job, const char *folder)
{
    struct tour tour = {{{.folder = folder && *folder ? folder : DEFAULT_FOLDER},
                         {.folder = NULL},
                         {.folder = "/dev/shm"},
                         {.folder = "/tmp"}}};
    for (int index = 0; index < PLACES; index++)
        place_name(job, 0, &tour.places[index]);
    return tour;
}

static void clear_places(const void *tour)
{
    for (int index = 0; index < PLACES; index++)
        place_clear_job(&((const struct tour *)tour)->places[index]);
}

static enum visit claim(struct meeting *meeting, const struct place *place)
{
    if (place->folder && access(place->folder, F_OK) == 0)
        janitor_hire(&meeting->janitor, clear_places, &meeting->tour);
    pthread_mutex_lock(&claiming);
    int listener = place_claim(place);
    pthread_mutex_unlock(&claiming);
    if (listener < 0)
        return errno == EEXIST ? VISIT_BUSY : VISIT_OVER;
    meeting->claimed[meeting->host.listener_count] = *place;
    meeting->host.listeners[meeting->host.listener_count++] = listener;
    return VISIT_OVER;
}

static enum visit knock(struct meeting *meeting, const struct place *place)
{
    int socket = place_call(place);
    if (socket < 0 && errno == ENOENT)
        return claim(meeting, place);
    if (socket < 0 && errno == EAGAIN)
        return VISIT_BUSY;
    if (socket < 0)
        return errno == ECONNREFUSED ? VISIT_NEXT_NAME : VISIT_OVER;
    enum handover_result result =
        handover_receive(socket, &meeting->host.secret, &meeting->host.arena);
    close(socket);
    if (result == HANDOVER_DONE)
        return VISIT_JOINED;
    return result == HANDOVER_DROPPED ? VISIT_DROPPED : VISIT_NEXT_NAME;
}

static enum visit keep_knocking(struct meeting *meeting, const struct place *place)
{
    int64_t deadline = clock_running() + HANDOVER_PATIENCE_SECONDS * (int64_t)SECOND;
    for (int drops = 0;; usleep(RETRY_PAUSE_US)) {
        enum visit outcome = knock(meeting, place);
        bool again = outcome == VISIT_DROPPED ? ++drops < MOST_DROPS
                                              : outcome == VISIT_BUSY && clock_running() < deadline;
        if (!again)
            return outcome;
    }
}

/* Names come from the secret, so nobody else can take one in advance. They differ from place to
 * place, so a rank cannot call itself where two of its folders are one. */
static void name_place(const struct meeting *meeting, int index, int attempt, struct place *place)
{
    char purpose[32];
    snprintf(purpose, sizeof purpose, "place %d, name %d", index, attempt);
    place_name(meeting->job, proof_derive_number(&meeting->host.secret, purpose), place);
}

/* Returns whether a host there handed over its arena. */
static bool visit(struct meeting *meeting, int index)
{
    struct place place = meeting->tour.places[index];
    for (int attempt = 0; attempt < MOST_NAMES; attempt++) {
        name_place(meeting, index, attempt, &place);
        enum visit outcome = keep_knocking(meeting, &place);
        if (outcome == VISIT_JOINED || outcome == VISIT_OVER)
            return outcome == VISIT_JOINED;
    }
    return false;
}

static bool obtain_arena(struct meeting *meeting, struct reason *why)
{
    meeting->tour = plan_tour(meeting->job, meeting->folder);
    for (int index = 0; index < PLACES; index++)
        if (visit(meeting, index))
            return true;
    return arena_create(&meeting->host.arena, why);
}

static void *serve(void *host)
{
    handover_serve(host);
    return NULL;
}

static bool start_serving(struct meeting *meeting, struct reason *why)
{
    if (meeting->host.listener_count == 0)
        return true;
    meeting->host.stop = eventfd(0, EFD_CLOEXEC);
    if (meeting->host.stop < 0)
        return refuse(why, "cannot serve shared memory to other ranks (eventfd): %m");
    meeting->serving = thread_start(serve, &meeting->host, &meeting->thread, why);
    return meeting->serving;
}

bool meeting_check_folder(const char *folder, struct reason *why)
{
    if (!folder || !*folder)
        return true;
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    if (fd < 0 || access(folder, W_OK | X_OK) != 0)
        return refuse(why, "KITH_DIR must be a folder that every rank can write to: %.150s: %m",
                      folder);
    return true;
}

static bool choose_folder(struct meeting *meeting, const char *folder, struct reason *why)
{
    if (folder && *folder && !(meeting->folder = strdup(folder)))
        return refuse(why, "no memory for meeting other ranks");
    return true;
}

static bool copy_arena(const struct meeting *meeting, int *arena, struct reason *why)
{
    int copy = fcntl(meeting->host.arena, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return refuse(why, "no descriptor is left for shared memory: %m");
    *arena = copy;
    return true;
}

/* Each group has a secret of its own, and so its own names. */
static struct secret group_secret(const struct secret *secret, const char *group)
{
    static const struct nonce none;
    struct proof derived = proof_derive(secret, "meeting");
    struct secret result;
    memcpy(result.bytes, derived.bytes, sizeof result.bytes);
    derived = proof_answer(&result, group, group ? strlen(group) : 0, &none, &none);
    memcpy(result.bytes, derived.bytes, sizeof result.bytes);
    return result;
}

bool meeting_attend(const struct secret *secret, const char *group, const char *folder,
                    struct meeting **meeting, int *arena, struct reason *why)
{
    struct meeting *made = malloc(sizeof *made);
    if (!made)
        return refuse(why, "no memory for meeting other ranks");
    *made = (struct meeting){.host = {group_secret(secret, group), .arena = -1, .stop = -1},
                             .job = proof_derive_number(secret, JOB_PURPOSE)};
    if (!choose_folder(made, folder, why) || !obtain_arena(made, why) ||
        !start_serving(made, why) || !copy_arena(made, arena, why)) {
        meeting_close(made);
        return false;
    }
    *meeting = made;
    return true;
}

void meeting_close(struct meeting *meeting)
{
    if (!meeting)
        return;
    struct handover_host *host = &meeting->host;
    if (meeting->serving) {
        eventfd_write(host->stop, 1);
        pthread_join(meeting->thread, NULL);
    }
    for (int i = 0; i < host->listener_count; i++) {
        place_vacate(&meeting->claimed[i]);
        close(host->listeners[i]);
        place_clear_stale(meeting->claimed[i].folder);
    }
    janitor_dismiss(&meeting->janitor);
    if (host->stop >= 0)
        close(host->stop);
    if (host->arena >= 0)
        close(host->arena);
    free(meeting->folder);
    free(meeting);
}

void meeting_clear_away(const struct secret *secret, const char *folder)
{
    struct tour tour = plan_tour(proof_derive_number(secret, JOB_PURPOSE), folder);
    pthread_mutex_lock(&claiming);
    stdio_guard_begin();
    clear_places(&tour);
    stdio_guard_end();
}
