#include "ivshmem/search.h"

#include <stdlib.h>
#include <string.h>

#include "ivshmem/devices.h"

bool search_is_promising(const char *named)
{
    if (*named)
        return true;
    glob_t paths;
    devices_find(&paths);
    bool any = paths.gl_pathc > 0;
    globfree(&paths);
    return any;
}

static enum region_fault open_one(const char *path, struct region_terms terms, bool adopt,
                                  struct found_region *found, struct reason *why)
{
    enum region_fault fault = region_open(path, terms, &found->region, why);
    if (fault)
        return fault;
    if (found->region.mapping.kind != MAPPING_FILE && !machine_has_real_atomics()) {
        reason_write(why, "QEMU emulates this guest with room for one CPU, and so its atomic "
                          "operations are not atomic between guests: give it -smp 1,maxcpus=2");
        fault = REGION_NOT_ATOMIC;
    } else if (adopt) {
        fault = region_adopt(&found->region, path, why);
    }
    if (!fault && !(found->path = strdup(path))) {
        reason_write(why, "out of memory");
        fault = REGION_INACCESSIBLE;
    }
    if (fault)
        region_close(&found->region);
    return fault;
}

static void try_path(const char *path, struct region_terms terms, bool adopt,
                     struct region_search *search)
{
    struct reason why;
    enum region_fault fault = open_one(path, terms, adopt, &search->found[search->count], &why);
    if (!terms.blank_will_do && (fault == REGION_FOREIGN || fault == REGION_INACCESSIBLE))
        fault = REGION_ABSENT;
    if (!fault) {
        search->count++;
    } else if (search->fault <= REGION_ABSENT) {
        search->fault = fault;
        search->why = why;
    }
}

void search_regions(const char *named, uint32_t least_speed, bool adopt,
                    struct region_search *search)
{
    *search = (struct region_search){0};
    if (*named) {
        try_path(named, (struct region_terms){true, least_speed}, adopt, search);
        return;
    }
    glob_t paths;
    size_t dax_count = devices_find(&paths);
    for (size_t i = 0; i < paths.gl_pathc && search->count < SEARCH_MOST_REGIONS; i++)
        try_path(paths.gl_pathv[i], (struct region_terms){i >= dax_count, least_speed}, adopt,
                 search);
    if (!paths.gl_pathc) {
        search->fault = REGION_ABSENT;
        reason_write(&search->why, devices_include_ivshmem()
                                       ? "the ivshmem device has no address, as after it is "
                                         "plugged in: run kith-rescan as root, or reboot"
                                       : "there is no ivshmem or DAX device");
    }
    globfree(&paths);
}

void search_keep(struct region_search *search, int kept)
{
    for (int i = 0; i < search->count; i++) {
        if (i == kept)
            continue;
        region_close(&search->found[i].region);
        free(search->found[i].path);
    }
    if (kept >= 0)
        search->found[0] = search->found[kept];
    search->count = kept >= 0;
}
