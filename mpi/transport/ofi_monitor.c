#include "transport/ofi_monitor.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>

#include "transport/region_cache.h"

_Thread_local const struct ofi_endpoint *ofi_caller;

static int start(struct fid_mem_monitor *unused)
{
    (void)unused;
    return 0;
}

static void stop(struct fid_mem_monitor *unused)
{
    (void)unused;
}

/* After a refusal, the provider uses its registration once. It may have rounded to whole pages. */
static int subscribe(struct fid_mem_monitor *unused, const void *base, size_t bytes)
{
    (void)unused;
    return ofi_caller && (ofi_slabs_hold(ofi_caller, base, bytes) ||
                          ofi_moves_hold(ofi_caller, base, bytes))
               ? 0
               : -FI_EFAULT;
}

static void unsubscribe(struct fid_mem_monitor *unused, const void *base, size_t bytes)
{
    (void)unused, (void)base, (void)bytes;
}

/* Not every provider asks, so a buffer is checked before it is posted instead. */
static bool is_valid(struct fid_mem_monitor *unused, const void *base, size_t bytes)
{
    (void)unused, (void)base, (void)bytes;
    return true;
}

static struct fi_ops_mem_monitor calls = {sizeof calls, start,       stop,
                                          subscribe,    unsubscribe, is_valid};

/* It is never closed: libfabric would go on calling it for its other users. */
static struct fid_mem_monitor monitor = {.fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &calls};

bool ofi_monitor_start(void)
{
    struct fid *cache;
    if (!monitor.import_ops && libfabric.open &&
        libfabric.open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &cache, NULL) == 0) {
        fi_import_fid(cache, &monitor.fid, 0);
        fi_close(cache);
    }
    return monitor.import_ops;
}

static void report(struct region *region)
{
    monitor.import_ops->notify(&monitor, (void *)region->start, region->bytes);
}

struct region *ofi_monitor_region(const void *base, size_t bytes)
{
    struct region *region = region_cache_find(base, bytes, MEMORY_OF_PROGRAM);
    if (!region) {
        struct page_range pages = pages_around(base, bytes);
        region = region_new((void *)pages.start, pages.end - pages.start, REGION_NO_DMABUF, 0);
    }
    /* What the provider has of a new region came from others, which may have gone stale. */
    if (region && !region->deregister[REGION_OFI]) {
        report(region);
        region->deregister[REGION_OFI] = report;
    }
    return region;
}
