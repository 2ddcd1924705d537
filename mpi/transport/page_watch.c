#include "transport/page_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "locality/stdio_guard.h"
#include "locality/thread.h"

enum { NEWS_SLOTS = 256, SETTLE_TRIES = 64 };

/* The thread takes no lock and allocates nothing: whoever waits for it may be inside malloc. */
static struct {
    int faults, stop;
    pthread_t thread;
    atomic_bool reading; /* news has left the kernel, and may not be in a slot yet */
    atomic_bool overflowed;
    _Atomic uint32_t written, taken;
    struct {
        uintptr_t start, end;
    } news[NEWS_SLOTS];
} watch = {.faults = -1};

static void record(uintptr_t start, uintptr_t end)
{
    uint32_t slot = atomic_load(&watch.written);
    if (slot - atomic_load(&watch.taken) == NEWS_SLOTS) {
        atomic_store(&watch.overflowed, true);
        return;
    }
    watch.news[slot % NEWS_SLOTS].start = start;
    watch.news[slot % NEWS_SLOTS].end = end;
    atomic_store(&watch.written, slot + 1);
}

static void read_news(void)
{
    struct uffd_msg message;
    atomic_store(&watch.reading, true);
    if (read(watch.faults, &message, sizeof message) == sizeof message) {
        if (message.event == UFFD_EVENT_REMAP)
            record(message.arg.remap.from, message.arg.remap.from + message.arg.remap.len);
        else
            record(message.arg.remove.start, message.arg.remove.end);
    }
    atomic_store(&watch.reading, false);
}

static void close_faults(void)
{
    if (watch.faults >= 0)
        close(watch.faults);
    watch.faults = -1;
}

/* A thread that ends discards its stack, which may be watched, so it closes the descriptor first.
 */
static void *run(void *unused)
{
    struct pollfd sources[] = {{watch.faults, POLLIN, 0}, {watch.stop, POLLIN, 0}};
    while (poll(sources, 2, -1) < 0 || !sources[1].revents)
        read_news();
    close_faults();
    return unused;
}

/* This request is for shared memory, so on private memory it changes nothing. But the kernel first
 * makes sure that the range lies in one watched mapping. */
static bool is_in_watched_mapping(uintptr_t start, uintptr_t end)
{
    struct uffdio_continue request = {.range = {start, end - start}};
    return ioctl(watch.faults, UFFDIO_CONTINUE, &request) && errno != ENOENT && errno != EAGAIN;
}

bool page_watch_covers(uintptr_t start, uintptr_t end)
{
    uintptr_t page = (uintptr_t)getpagesize(), middle = start + (end - start) / page / 2 * page;
    return is_in_watched_mapping(start, end) ||
           (middle > start && page_watch_covers(start, middle) && page_watch_covers(middle, end));
}

/* A kernel that does not know the request would seem to watch everything. */
static bool can_tell_what_is_watched(void)
{
    uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)&watch / page * page;
    return !is_in_watched_mapping(start, start + page);
}

/* Any user may have one that handles no fault of the kernel's. */
static bool open_faults(struct reason *why)
{
    watch.faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (watch.faults < 0)
        return refuse(why, "userfaultfd is refused (%m)");
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP};
    if (!ioctl(watch.faults, UFFDIO_API, &api) && api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP &&
        can_tell_what_is_watched())
        return true;
    close_faults();
    return refuse(why,
                  "this kernel's userfaultfd lacks write protection, or is older than Linux 5.13");
}

bool page_watch_start(struct reason *why)
{
    if (!STDIO_GUARDED(open_faults(why)))
        return false;
    watch.stop = ABOVE_STDIO(eventfd(0, EFD_CLOEXEC));
    if (watch.stop < 0) {
        reason_write(why, "cannot make a descriptor: %m");
    } else if (thread_start(run, NULL, &watch.thread, why)) {
        /* A child's copy would keep the watch alive after the thread, and munmap waiting. */
        pthread_atfork(NULL, NULL, close_faults);
        return true;
    } else {
        close(watch.stop);
    }
    close_faults();
    return false;
}

void page_watch_stop(void)
{
    if (watch.faults < 0)
        return;
    eventfd_write(watch.stop, 1);
    pthread_join(watch.thread, NULL);
    close(watch.stop);
}

struct mapping {
    uintptr_t start, end;
    bool is_own; /* private, with no file behind it that could be cut */
};

/* A line is "start-end rwxp offset device inode path". */
static struct mapping parse_mapping(char *line)
{
    struct mapping mapping;
    mapping.start = strtoull(line, &line, 16);
    mapping.end = strtoull(line + 1, &line, 16);
    bool is_private = line[strlen(" rwx")] == 'p';
    mapping.is_own = is_private && (strstr(line, " 00:00 0 ") || strstr(line, " /anon_hugepage"));
    return mapping;
}

/* The mappings that hold a range, as one. */
static bool find_mappings(uintptr_t start, uintptr_t end, struct mapping *whole)
{
    FILE *maps = STDIO_GUARDED(fopen("/proc/self/maps", "re"));
    if (!maps)
        return false;
    char *line = NULL;
    size_t room = 0;
    *whole = (struct mapping){start, start, true};
    while (whole->end < end && getline(&line, &room, maps) > 0) {
        struct mapping each = parse_mapping(line);
        if (each.end <= whole->end)
            continue;
        if (each.start > whole->end)
            break;
        *whole = (struct mapping){each.start < whole->start ? each.start : whole->start, each.end,
                                  whole->is_own && each.is_own};
    }
    free(line);
    fclose(maps);
    return whole->end >= end;
}

/* Whole mappings are watched, because watching a part would split one, and mremap would then
 * refuse it. No page is ever write-protected, so the program's faults are not affected. */
bool page_watch_add(uintptr_t start, uintptr_t end, void (*forget)(uintptr_t start, uintptr_t end))
{
    struct mapping whole;
    if (!find_mappings(start, end, &whole) || !whole.is_own)
        return false;
    if (!page_watch_covers(whole.start, whole.end))
        forget(whole.start, whole.end);
    struct uffdio_register request = {.range = {whole.start, whole.end - whole.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return !ioctl(watch.faults, UFFDIO_REGISTER, &request);
}

/* munmap frees the addresses before it sends its news, so another thread can have mapped them
 * again by then. From before the one until after the other, the kernel answers any request with
 * EAGAIN, even this empty one. */
static bool loss_is_under_way(void)
{
    struct uffdio_writeprotect nothing = {{0, 0}, 0};
    return ioctl(watch.faults, UFFDIO_WRITEPROTECT, &nothing) && errno != EINVAL;
}

bool page_watch_settle(void)
{
    for (int tries = 0; tries < SETTLE_TRIES; tries++) {
        if (!loss_is_under_way() && !atomic_load(&watch.reading))
            return true;
        sched_yield();
    }
    return false;
}

bool page_watch_take(uintptr_t *start, uintptr_t *end)
{
    if (atomic_load(&watch.overflowed)) {
        atomic_store(&watch.overflowed, false);
        *start = 0;
        *end = UINTPTR_MAX;
        return true;
    }
    uint32_t slot = atomic_load(&watch.taken);
    if (slot == atomic_load(&watch.written))
        return false;
    *start = watch.news[slot % NEWS_SLOTS].start;
    *end = watch.news[slot % NEWS_SLOTS].end;
    atomic_store(&watch.taken, slot + 1);
    return true;
}
