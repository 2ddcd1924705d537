/* The ivshmem route. */
#include "p2p/carrier.h"
#include "p2p/host.h"
#include "p2p/protocol.h"
#include "runtime/error.h"
#include "runtime/job.h"

/* The listener is where other guests ask whether this kernel runs: see transport/host_probe.h. */
static void offer(uint64_t kernel, struct card *card)
{
    host_offer(card);
    if (card->host && !job.is_local)
        tcp_carrier.open(kernel, card);
}

static void on_called(struct process_id id, struct link *link)
{
    carrier_called(&ivshmem_carrier, id, link);
}

static void on_damaged(const char *what)
{
    error_fatal("ivshmem: %s is corrupt: %s. Something other than Kith has written to it",
                host.search.found[0].path, what);
}

static int start(void)
{
    static const struct link_events events = {.called = on_called,
                                              .early = incoming_is_early,
                                              .packet = incoming_packet,
                                              .lost = carrier_lost,
                                              .starved = carrier_starved};
    int error = host_meet();
    if (error || !host.joined)
        return error;
    struct shm_region_setup setup = {
        &host.member, job.peers[job.rank]->id, host.shares, host.share_count, &events, on_damaged};
    if (!shm_region_start(&setup))
        return error_no_memory((size_t)host.share_count * sizeof(void *));
    carrier_activate(&ivshmem_carrier);
    return MPI_SUCCESS;
}

static const char *fault_of_peer(uint8_t fault)
{
    static const char *const words[] = {
        [REGION_ABSENT] = "has no region",
        [REGION_INACCESSIBLE] = "cannot map its region",
        [REGION_TOO_SMALL] = "found its region too small",
        [REGION_TOO_SLOW] = "found its mapping of the region too slow",
        [REGION_FOREIGN] = "found data in its region that is not Kith's",
        [REGION_OTHER_VERSION] = "found another version of the format in its region",
        [REGION_CORRUPT] = "found its region corrupt",
        [REGION_NOT_ATOMIC] = "is emulated without atomic operations",
        [REGION_FULL] = "found its region full",
    };
    return words[fault <= REGION_FULL ? fault : REGION_ABSENT];
}

static bool serves(const struct peer *peer, struct reason *why)
{
    if (peer_shares_host(peer))
        return true;
    if (!host.outcomes)
        return false;
    if (peer_is_foreign(peer))
        return refuse(why, "it joins only the ranks of one job");
    const struct host_outcome *mine = &host.outcomes[job.rank],
                              *theirs = &host.outcomes[peer->id.rank];
    if (mine->fault > REGION_ABSENT)
        return refuse(why, "%s", host.search.why.text);
    if (mine->fault && theirs->fault == REGION_ABSENT)
        return false;
    if (theirs->fault)
        return refuse(why, "the peer %s", fault_of_peer(theirs->fault));
    if (mine->fault)
        return refuse(why, "this rank has no region");
    if (!theirs->same_region)
        return refuse(why, "the ranks have different regions");
    return refuse(why, "the challenge was not answered through the region: one rank has a copy of "
                       "it, as QEMU makes without share=on");
}

static bool prepare(const struct peer *peer, struct reason *why)
{
    (void)peer, (void)why;
    return true;
}

static struct link *call(struct peer *peer)
{
    return (struct link *)shm_region_connect((int)peer->id.rank);
}

static void describe(const struct peer *peer, struct reason *proof)
{
    (void)peer;
    const struct found_region *found = &host.search.found[0];
    reason_write(
        proof,
        "the peer answered the challenge through %s, which is read at %u%% of the speed of "
        "ordinary memory",
        found->path, found->region.speed);
}

static void stop(void)
{
    if (host.joined)
        shm_region_stop();
    host_leave();
}

const struct carrier ivshmem_carrier = {
    .route = ROUTE_IVSHMEM,
    .name = "ivshmem",
    .open = offer,
    .start = start,
    .serves = serves,
    .prepare = prepare,
    .connect = call,
    .describe = describe,
    .poll = shm_region_poll,
    .arm = shm_region_arm,
    .stop = stop,
};
