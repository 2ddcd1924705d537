/* A region: memory that several guests, and their host, have in common.
 *
 * Opening one only reads. Data that is not Kith's is never written to, and nothing that is read
 * from a region is trusted. */
#ifndef KITH_IVSHMEM_REGION_H
#define KITH_IVSHMEM_REGION_H

#include "ivshmem/format.h"
#include "ivshmem/mapping.h"

/* Why a process has no use of a region. These numbers travel between ranks. */
enum region_fault {
    REGION_SOUND,
    REGION_ABSENT,
    REGION_INACCESSIBLE,
    REGION_TOO_SMALL,
    REGION_TOO_SLOW,
    REGION_FOREIGN,
    REGION_OTHER_VERSION,
    REGION_CORRUPT,
    REGION_NOT_ATOMIC,
    REGION_FULL,
};

struct vm_region {
    struct mapping mapping;
    char *base; /* in the mapping */
    uint64_t bytes;
    uint64_t id;      /* 0 while the region is blank */
    uint32_t version; /* likewise */
    uint32_t speed;   /* see mapping_speed */

    struct seat *seats;
    _Atomic uint64_t *owners; /* by unit, counted from `base` */
    uint32_t seat_count, first_unit, unit_count;
};

struct region_terms {
    bool blank_will_do;
    uint32_t least_speed;
};

/* Sets `region` if it is sound, and else `why`, which names the path. */
enum region_fault region_open(const char *path, struct region_terms terms, struct vm_region *region,
                              struct reason *why);
void region_close(struct vm_region *region);

/* Makes an open region Kith's if it is still blank. Any number of processes may do so at once. */
enum region_fault region_adopt(struct vm_region *region, const char *path, struct reason *why);

/* mapping_back, for an offset in the region. */
bool region_back(const struct vm_region *region, uint64_t offset, uint64_t bytes,
                 struct reason *why);

/* The rest is for the host, and works on the backing file. */

/* Makes a region of a file that has its final size and holds only zeros. With `for_dax`, a guest
 * that is given the file as persistent memory gets a DAX device without being set up; that takes
 * the file's first 2 MiB, and a size that is a multiple of 2 MiB. */
bool region_prepare(const char *path, bool for_dax, struct reason *why);

struct region_state {
    uint32_t version; /* 0 for a blank file */
    bool for_dax;
    uint32_t jobs, ranks; /* that are running, or are not known to have ended */
    uint64_t bytes;       /* that jobs can have in all */
    uint64_t free_bytes;
    uint64_t held_bytes; /* kept back for guests that fell silent and may yet resume */
};

/* Changes nothing. Refuses what is foreign, corrupt, too small or of another version. */
bool region_inspect(const char *path, struct region_state *state, struct reason *why);

/* How many ranks may map the region in the domain with this UUID: those that are not known to have
 * ended, or to be elsewhere. */
bool region_count_ranks(const char *path, const uint8_t uuid[16], uint32_t *count,
                        struct reason *why);

/* Tells a region that the domain with this UUID has been off, not just paused, which frees all that
 * its ranks held. NULL says so of every guest. Ranks that are running are spared; making sure of
 * that takes a second if the domain has any in the region. */
bool region_bury(const char *path, const uint8_t uuid[16], struct reason *why);

#endif
