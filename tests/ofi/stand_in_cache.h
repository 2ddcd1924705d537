/* The stand-in's cache of registrations, as EFA, Slingshot and opx have one.
 *
 * It keeps whole pages until its memory monitor reports them, and never asks whether they are still
 * valid. An imported monitor is the only one that reports anything here. libfabric's own miss some
 * changes, and the one for userfaultfd fails the domain where that call is refused. */
#ifndef KITH_TESTS_OFI_STAND_IN_CACHE_H
#define KITH_TESTS_OFI_STAND_IN_CACHE_H

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../verbs/stand_in/counts.h"
#include "check.h"

enum { MOST_CACHED = 1024 };

struct counts stand_in_counts;
static struct fid_mem_monitor *monitor;
static struct cached {
    uintptr_t start, end;
} cached[MOST_CACHED];
static int cached_count;

static void notify(struct fid_mem_monitor *from, const void *base, size_t bytes)
{
    CHECK(from == monitor);
    for (int i = cached_count - 1; i >= 0; i--)
        if (cached[i].start < (uintptr_t)base + bytes && (uintptr_t)base < cached[i].end)
            cached[i] = cached[--cached_count];
}

static int import_monitor(struct fid *cache, struct fid *imported, uint64_t flags)
{
    static struct fi_ops_mem_notify calls = {sizeof calls, notify};
    CHECK(cache && !flags && !monitor && imported->fclass == FI_CLASS_MEM_MONITOR);
    monitor = (struct fid_mem_monitor *)imported;
    CHECK(monitor->export_ops->size >= sizeof *monitor->export_ops);
    monitor->import_ops = &calls;
    return 0;
}

static int close_cache(struct fid *cache)
{
    CHECK(cache);
    return 0;
}

int fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
            struct fid **fid, void *context)
{
    static struct fi_ops calls = {sizeof calls, close_cache, import_monitor};
    static struct fid cache = {.ops = &calls};
    CHECK(version >= FI_VERSION(1, 13) && strcmp(name, "mr_cache") == 0);
    CHECK(!attr && !attr_len && !flags && !context);
    *fid = &cache;
    return getenv("STAND_IN_OLD") ? -FI_ENOSYS : 0;
}

static bool cache_start(void)
{
    const char *named = getenv("FI_MR_CACHE_MONITOR");
    if (monitor)
        return monitor->export_ops->start(monitor) == 0;
    if (named && strcmp(named, "userfaultfd") == 0)
        return close((int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)) == 0;
    return !named || strcmp(named, "disabled") != 0;
}

static void cache_register(const void *base, size_t bytes)
{
    uintptr_t page = (uintptr_t)getpagesize();
    struct cached pages = {(uintptr_t)base / page * page,
                           ((uintptr_t)base + bytes + page - 1) / page * page};
    for (int i = 0; i < cached_count; i++)
        if (cached[i].start <= pages.start && pages.end <= cached[i].end)
            return;
    stand_in_counts.registrations++;
    if (cached_count < MOST_CACHED &&
        (!monitor || monitor->export_ops->subscribe(monitor, (void *)pages.start,
                                                    pages.end - pages.start) == 0))
        cached[cached_count++] = pages;
}

#endif
