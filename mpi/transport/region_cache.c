#include "transport/region_cache.h"

#include <string.h>

#include "transport/page_faults.h"
#include "transport/page_watch.h"

enum {
    MOST_ENTRIES = 1024,
    WORTH_ONE_USE = 1 << 20, /* a smaller buffer is copied sooner than it is registered */
};

/* Entries may overlap. They are never merged: the program could be discarding the part that it is
 * not sending, and the kernel tells of that before it does it. */
struct entry {
    uintptr_t start, end;
    struct region *region; /* NULL while it is better copied */
    bool suits, watched;
    long faults; /* of the process, at its last use; only where the watch is not enough */
};

static struct {
    enum { UNTRIED, WATCHING, BLIND, TOO_LATE } state;
    struct reason obstacle;
    bool has_guard_pages;
    int count;
    struct entry entries[MOST_ENTRIES]; /* the last is the most recently used */
} cache;

static struct entry take_out(int index)
{
    struct entry entry = cache.entries[index];
    cache.count--;
    memmove(&cache.entries[index], &cache.entries[index + 1],
            (size_t)(cache.count - index) * sizeof entry);
    return entry;
}

static void forget(uintptr_t start, uintptr_t end)
{
    for (int i = cache.count - 1; i >= 0; i--)
        if (cache.entries[i].start < end && start < cache.entries[i].end)
            region_release(take_out(i).region);
}

void region_cache_forget(const void *base, size_t bytes)
{
    forget((uintptr_t)base, (uintptr_t)base + bytes);
}

void region_cache_review(void)
{
    for (uintptr_t start, end; page_watch_take(&start, &end);)
        forget(start, end);
}

bool region_cache_evict(void)
{
    for (int i = 0; i < cache.count; i++) {
        if (cache.entries[i].region && cache.entries[i].region->holds == 1) {
            region_release(take_out(i).region);
            return true;
        }
    }
    return false;
}

static struct region *put_last(struct entry entry)
{
    if (cache.count == MOST_ENTRIES)
        region_release(take_out(0).region);
    cache.entries[cache.count++] = entry;
    return entry.region && !entry.region->refused ? region_hold(entry.region) : NULL;
}

static struct region *region_of(const struct entry *entry)
{
    return region_new((void *)entry->start, entry->end - entry->start, REGION_NO_DMABUF, 0);
}

static bool watch_is_enough(const struct entry *entry)
{
    return entry->watched && !cache.has_guard_pages;
}

/* A refusal that has gone stale costs only speed. */
static struct region *add(struct page_range pages, enum memory_owner owner)
{
    struct entry entry = {.start = pages.start, .end = pages.end};
    entry.watched = cache.state == WATCHING && page_watch_add(entry.start, entry.end, forget);
    entry.suits = entry.watched || owner == MEMORY_OF_LIBRARY;
    if (entry.suits)
        entry.region = region_of(&entry);
    entry.faults = page_faults_count();
    return put_last(entry);
}

/* For changes that send no news. Only the pages that are about to be used are looked at, so that
 * the cost follows the message. A program that keeps having page faults would register its buffers
 * for one use each, so the smaller ones wait until it has stopped. */
static struct region *renew(struct entry entry, struct page_range pages)
{
    if (!entry.suits || watch_is_enough(&entry))
        return put_last(entry);
    long faults = page_faults_count();
    bool quiet = faults == entry.faults;
    entry.faults = faults;
    if (quiet && entry.region && pages_are_present(pages.start, pages.end))
        return put_last(entry);
    region_release(entry.region);
    entry.region = NULL;
    if (quiet || pages.end - pages.start >= WORTH_ONE_USE) {
        entry.start = pages.start;
        entry.end = pages.end;
        entry.region = region_of(&entry);
    }
    return put_last(entry);
}

static bool is_up_to_date(void)
{
    if (cache.state == UNTRIED) {
        cache.state = page_watch_start(&cache.obstacle) ? WATCHING : BLIND;
        cache.has_guard_pages = kernel_has_guard_pages();
    }
    return cache.state == WATCHING && page_watch_settle();
}

struct region *region_cache_find(const void *base, size_t bytes, enum memory_owner owner)
{
    if (!is_up_to_date() && (owner == MEMORY_OF_PROGRAM || cache.state == WATCHING))
        return NULL;
    region_cache_review();
    struct page_range pages = pages_around(base, bytes);
    for (int i = cache.count - 1; i >= 0; i--) {
        const struct entry *entry = &cache.entries[i];
        if (pages.start < entry->start || entry->end < pages.end)
            continue;
        if (!entry->watched || page_watch_covers(pages.start, pages.end))
            return renew(take_out(i), pages);
        forget(pages.start, pages.end);
        break;
    }
    return add(pages, owner);
}

void region_cache_start_no_thread(void)
{
    if (cache.state == UNTRIED)
        cache.state = TOO_LATE;
}

const char *region_cache_obstacle(void)
{
    return cache.state == BLIND ? cache.obstacle.text : NULL;
}

void region_cache_stop(void)
{
    page_watch_stop();
    forget(0, UINTPTR_MAX);
    cache.state = TOO_LATE;
}
