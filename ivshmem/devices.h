/* What a guest's stock kernel tells of its ivshmem and DAX devices, and of itself. */
#ifndef KITH_IVSHMEM_DEVICES_H
#define KITH_IVSHMEM_DEVICES_H

#include <glob.h>
#include <stdbool.h>

#include "ivshmem/format.h"

/* The paths to map: DAX devices, which are always write-back, and then ivshmem devices. Returns how
 * many are DAX devices. globfree frees the list. */
size_t devices_find(glob_t *paths);

/* Whether there is an ivshmem device at all, be it one that the kernel could give no address. */
bool devices_include_ivshmem(void);

/* Whether a path is the shared memory of an ivshmem device, in sysfs. */
bool device_is_ivshmem_memory(const char *path);

/* Reads an attribute that is one number. */
bool device_number(const char *folder, const char *attribute, uint64_t *number);

/* False in a guest that QEMU emulates with room for one CPU. It then spares itself real atomic
 * operations, so two guests could claim the same memory. */
bool machine_has_real_atomics(void);

struct machine machine_identify(void);

#endif
