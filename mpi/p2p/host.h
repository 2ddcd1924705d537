/* Ranks in different guests finding that they share a region, and so a host.
 *
 * Ranks that have proved it to each other get the same card.host. The proof takes three exchanges:
 * the ids of the regions that each rank has, with a nonce; the share that each has claimed, in
 * which it has answered those nonces; and a digest of the ranks whose answers each could read. */
#ifndef KITH_HOST_H
#define KITH_HOST_H

#include "ivshmem/search.h"
#include "runtime/peer.h"
#include "transport/shm_region.h"

/* What a rank has come to. */
struct host_outcome {
    uint8_t fault;    /* an enum region_fault */
    bool same_region; /* by its id, as this rank */
};

struct host {
    struct region_search search; /* at most one region is left in it; else it says why */
    struct region_member member;
    bool joined;
    struct shm_share *shares; /* of this rank, and of its peers through the region */
    int share_count;
    struct host_outcome *outcomes; /* by rank; NULL if the ranks did not look for regions */
};

extern struct host host;

/* Until host_meet, card.host says only whether the rank has anything to try. */
void host_offer(struct card *card);

/* Collective. A rank that cannot use its region fails nothing: it is just on no host. */
int host_meet(void);
void host_leave(void);

bool peer_shares_host(const struct peer *peer);

/* Zeroed memory of the region for a window: its offset, or 0 if it does not fit. */
uint64_t host_claim(size_t bytes);
void host_release(uint64_t offset, size_t bytes);

/* After loads from a window in the region: ends the process if the device has gone meanwhile. */
void host_check(void);

/* NULL if the bytes are not all in the region. */
char *host_address(uint64_t offset, size_t bytes);

#endif
