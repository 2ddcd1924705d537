#include "ivshmem/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "ivshmem/devices.h"
#include "ivshmem/format.h"
#include "locality/clock.h"

enum { DISK_BLOCK = 512, TIMINGS = 8, PASSES = 8, PERCENT = 100 };

/* No firmware has enabled a device that was plugged in later. Only root can. */
static void enable_device(const char *resource)
{
    char path[PATH_MAX];
    const char *slash = strrchr(resource, '/');
    snprintf(path, sizeof path, "%.*senable", slash ? (int)(slash + 1 - resource) : 0, resource);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    char count;
    if (read(fd, &count, 1) == 1 && count == '0')
        (void)!pwrite(fd, "1", 1, 0);
    close(fd);
}

static bool measure_dax(dev_t device, struct mapping *mapping)
{
    char folder[64], link[PATH_MAX], subsystem[PATH_MAX];
    snprintf(folder, sizeof folder, "/sys/dev/char/%u:%u", major(device), minor(device));
    snprintf(link, sizeof link, "%s/subsystem", folder);
    mapping->kind = MAPPING_DAX;
    return realpath(link, subsystem) && strcmp(strrchr(subsystem, '/'), "/dax") == 0 &&
           device_number(folder, "size", &mapping->bytes);
}

/* Before the path is opened, since opening is enough to set some devices going. */
static bool measure(const char *path, struct mapping *mapping, struct reason *why)
{
    struct stat status;
    struct statfs system;
    if (stat(path, &status) < 0 || statfs(path, &system) < 0)
        return refuse(why, "cannot open %s: %m", path);
    if (S_ISCHR(status.st_mode) && measure_dax(status.st_rdev, mapping))
        return true;
    if (!S_ISREG(status.st_mode))
        return refuse(why, "%s is neither a file nor a DAX device", path);
    mapping->bytes = (uint64_t)status.st_size;
    mapping->kind = system.f_type == SYSFS_MAGIC ? MAPPING_PCI : MAPPING_FILE;
    mapping->sparse =
        mapping->kind == MAPPING_FILE && status.st_blocks * DISK_BLOCK < status.st_size;
    if (mapping->kind == MAPPING_PCI && !device_is_ivshmem_memory(path))
        return refuse(why, "%s is not the resource2 of an ivshmem device", path);
    return true;
}

bool mapping_open(const char *path, struct mapping *mapping, struct reason *why)
{
    char resource[PATH_MAX];
    snprintf(resource, sizeof resource, "%s/resource2", path);
    if (access(resource, F_OK) == 0)
        path = resource;
    struct mapping made = {0};
    if (!measure(path, &made, why))
        return false;
    if ((made.fd = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return refuse(why, "cannot open %s: %m", path);
    if (made.kind == MAPPING_PCI)
        enable_device(path);
    if (made.bytes)
        made.base = mmap(NULL, made.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, made.fd, 0);
    if (made.base == MAP_FAILED) {
        reason_write(why, "cannot map %s: %m%s", path,
                     errno == EPERM && made.kind == MAPPING_PCI
                         ? " (a kernel in lockdown maps no PCI memory; DAX works there)"
                         : "");
        close(made.fd);
        return false;
    }
    *mapping = made;
    return true;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->base)
        munmap(mapping->base, mapping->bytes);
    close(mapping->fd);
}

bool mapping_back(const struct mapping *mapping, uint64_t offset, uint64_t bytes,
                  struct reason *why)
{
    if (!mapping->sparse ||
        TEMP_FAILURE_RETRY(
            fallocate(mapping->fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes)) == 0 ||
        errno == EOPNOTSUPP)
        return true;
    return refuse(why, "its file system gives it no more memory: %m");
}

uint64_t mapping_skip_holes(const struct mapping *mapping, uint64_t offset)
{
    off_t data = mapping->sparse ? lseek(mapping->fd, (off_t)offset, SEEK_DATA) : (off_t)offset;
    return data >= 0 ? (uint64_t)data : errno == ENXIO ? mapping->bytes : offset;
}

/* Sanitizers would slow the two pages differently. */
__attribute__((noinline, no_sanitize("address", "thread"))) static int64_t
time_page(const volatile uint64_t *words)
{
    int64_t start = clock_now();
    for (int pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < REGION_PAGE / sizeof *words; i++)
            (void)words[i];
    return clock_now() - start;
}

/* The least of many timings, which no interruption spoils. */
uint32_t mapping_speed(const void *page)
{
    uint64_t ordinary[REGION_PAGE / sizeof(uint64_t)] = {0};
    int64_t best = INT64_MAX, best_ordinary = INT64_MAX;
    for (int i = 0; i < TIMINGS; i++) {
        int64_t time = time_page(page), ordinary_time = time_page(ordinary);
        best = time < best ? time : best;
        best_ordinary = ordinary_time < best_ordinary ? ordinary_time : best_ordinary;
    }
    /* A coarse clock sees no time pass. */
    return best <= best_ordinary || !best_ordinary ? PERCENT
                                                   : (uint32_t)(PERCENT * best_ordinary / best);
}
