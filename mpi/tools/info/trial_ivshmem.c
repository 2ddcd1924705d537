#include "tools/info/trial_ivshmem.h"

#include <inttypes.h>

#include "ivshmem/search.h"
#include "ivshmem/seats.h"

static const char *const remedies[] = {
    [REGION_ABSENT] = "give the guests a region with kith-vm, or name one in KITH_IVSHMEM",
    [REGION_INACCESSIBLE] = "let this user read and write it; a container needs it as a volume, "
                            "named in KITH_IVSHMEM",
    [REGION_TOO_SMALL] = "give the guests a larger region",
    [REGION_TOO_SLOW] = "attach the region as persistent memory, which is write-back, or lower "
                        "KITH_IVSHMEM_LEAST_SPEED",
    [REGION_FOREIGN] = "give the guests a region of their own; or if the data is not needed, fill "
                       "this one with zeros",
    [REGION_OTHER_VERSION] = "give each version of Kith a region of its own",
    [REGION_CORRUPT] = "end the jobs that use it, and make the region anew",
    [REGION_NOT_ATOMIC] = "give the guest room for a second CPU",
    [REGION_FULL] = "wait for other jobs to end, or give the guests a larger region",
};

static bool describe(const struct found_region *found, struct trial *trial)
{
    struct region_state state;
    if (!seats_count(&found->region, &state, &trial->reason))
        return false;
    reason_write(&trial->reason,
                 "%s is read at %u%% of the speed of ordinary memory; %s%u job%s, %" PRIu64
                 " of %" PRIu64 " KiB free",
                 found->path, found->region.speed, state.version ? "" : "it is blank: ", state.jobs,
                 state.jobs == 1 ? "" : "s", state.free_bytes >> 10, state.bytes >> 10);
    if (!state.free_bytes)
        return refuse(&trial->remedy, "%s", remedies[REGION_FULL]);
    if (state.held_bytes)
        reason_write(&trial->remedy,
                     "%" PRIu64 " KiB are held for guests that fell silent, until they resume or "
                     "boot again, or kith-vm finds them shut off",
                     state.held_bytes >> 10);
    return true;
}

bool trial_of_ivshmem(struct trial *trial)
{
    struct region_search search;
    search_regions(settings.ivshmem, (uint32_t)settings.ivshmem_least_speed, false, &search);
    if (!search.count) {
        trial->reason = search.why;
        return refuse(&trial->remedy, "%s", remedies[search.fault]);
    }
    if (search.fault > REGION_ABSENT)
        reason_write(&trial->remedy, "passed over: %.200s", search.why.text);
    bool usable = describe(&search.found[0], trial);
    search_keep(&search, -1);
    return usable;
}
