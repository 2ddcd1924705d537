#include "ivshmem/devices.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "locality/sysfs.h"

enum { IVSHMEM_VENDOR = 0x1af4, IVSHMEM_DEVICE = 0x1110, UUID_BYTES = 16 };

bool device_number(const char *folder, const char *attribute, uint64_t *number)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, attribute);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    int64_t value;
    bool read = fscanf(file, "%" SCNi64, &value) == 1;
    fclose(file);
    if (read)
        *number = (uint64_t)value;
    return read;
}

static bool is_of_ivshmem(const char *attribute)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", attribute);
    const char *folder = dirname(copy);
    uint64_t vendor, device;
    return device_number(folder, "vendor", &vendor) && vendor == IVSHMEM_VENDOR &&
           device_number(folder, "device", &device) && device == IVSHMEM_DEVICE;
}

bool device_is_ivshmem_memory(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && strcmp(strrchr(real, '/'), "/resource2") == 0 &&
           is_of_ivshmem(real);
}

bool devices_include_ivshmem(void)
{
    glob_t paths = {0};
    glob("/sys/bus/pci/devices/*/vendor", 0, NULL, &paths);
    bool any = false;
    for (size_t i = 0; i < paths.gl_pathc && !any; i++)
        any = is_of_ivshmem(paths.gl_pathv[i]);
    globfree(&paths);
    return any;
}

size_t devices_find(glob_t *paths)
{
    *paths = (glob_t){0};
    glob("/dev/dax[0-9]*", 0, NULL, paths);
    size_t dax_count = paths->gl_pathc, kept = dax_count;
    glob("/sys/bus/pci/devices/*/resource2", GLOB_APPEND, NULL, paths);
    for (size_t i = dax_count; i < paths->gl_pathc; i++) {
        char *path = paths->gl_pathv[i];
        if (!is_of_ivshmem(path))
            continue;
        paths->gl_pathv[i] = paths->gl_pathv[kept];
        paths->gl_pathv[kept++] = path;
    }
    while (paths->gl_pathc > kept)
        free(paths->gl_pathv[--paths->gl_pathc]);
    return dax_count;
}

static bool is_emulated(void)
{
#ifdef __x86_64__
    enum { HYPERVISOR_LEAF = 0x40000000 };
    unsigned highest_leaf, name[3];
    __cpuid(HYPERVISOR_LEAF, highest_leaf, name[0], name[1], name[2]);
    return memcmp(name, "TCGTCGTCGTCG", sizeof name) == 0;
#else
    return false;
#endif
}

bool machine_has_real_atomics(void)
{
    return !is_emulated() || strcmp(sysfs_read("/sys/devices/system/cpu/possible").text, "0") != 0;
}

/* Some container runtimes mount a file of their own over the kernel's. */
static bool read_uuid(const char *path, long file_system, uint8_t uuid[UUID_BYTES])
{
    struct statfs system;
    FILE *file =
        statfs(path, &system) == 0 && system.f_type == file_system ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    int count = 0;
    while (count < UUID_BYTES && fscanf(file, "%2" SCNx8 "%*[-]", &uuid[count]) == 1)
        count++;
    fclose(file);
    return count == UUID_BYTES;
}

struct machine machine_identify(void)
{
    struct machine machine;
    if (!read_uuid("/proc/sys/kernel/random/boot_id", PROC_SUPER_MAGIC, machine.boot))
        return (struct machine){0};
    if (!read_uuid("/sys/class/dmi/id/product_uuid", SYSFS_MAGIC, machine.uuid))
        memset(machine.uuid, 0, sizeof machine.uuid);
    return machine;
}
