/* The verbs route. */
#include "p2p/parley.h"

#ifdef KITH_HAVE_VERBS

#include <string.h>

#include "locality/clock.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "transport/region_cache.h"
#include "transport/verbs.h"

enum { KIB = 1024 };

static bool is_cramped(const struct peer *peer)
{
    return peer->card.verbs_lock_limit != 0;
}

static bool advertises(const struct peer *peer)
{
    return peer->card.fabrics & 1U << ROUTE_VERBS;
}

/* Looks at sysfs and the limits only; rdma-core is loaded when a peer first needs it. */
static void open_carrier(uint64_t kernel, struct card *card)
{
    if (!ports_glance(settings.sysfs_root).for_verbs)
        return;
    size_t limit = verbs_lock_limit();
    if (limit < VERBS_LOCKED_BYTES)
        card->verbs_lock_limit = (uint32_t)limit + 1;
    else
        parley_advertise(&verbs_carrier, kernel, card);
}

static bool refuse_cramped(const struct peer *peer, struct reason *why)
{
    return refuse(why, "locked memory is limited to %u KiB on rank %d, and RDMA needs %d KiB: %s",
                  (peer->card.verbs_lock_limit - 1) / KIB, (int)peer->id.rank,
                  VERBS_LOCKED_BYTES / KIB, VERBS_LOCK_REMEDY);
}

/* The first rank that loses the route to its limit speaks for the job. */
static void warn_if_cramped(void)
{
    const struct peer *me = job.peers[job.rank];
    bool loses = false;
    for (int rank = 0; rank < job.size; rank++) {
        const struct peer *peer = job.peers[rank];
        if (rank < job.rank && is_cramped(peer))
            return;
        const struct carrier *carrier = peer_is_neighbour(peer) ? NULL : carrier_of(peer);
        loses |= carrier && carrier->route > ROUTE_VERBS && (advertises(peer) || is_cramped(peer));
    }
    struct reason why;
    refuse_cramped(me, &why);
    if (loses)
        fprintf(stderr, "kith: warning: taking a slower route than verbs: %s\n", why.text);
}

static int start(void)
{
    const struct peer *me = job.peers[job.rank];
    if (is_cramped(me))
        warn_if_cramped();
    if (!advertises(me))
        return MPI_SUCCESS;
    struct verbs_setup setup = {
        .wishes = parley_port_wishes(),
        .job = job.id,
        .rails = (int)settings.verbs_rails,
        .timeout = settings.fabric_timeout * SECOND,
        .wants_cm = settings.verbs_cm,
        .service_level = (uint8_t)settings.verbs_sl,
        .traffic_class = (uint8_t)settings.verbs_tclass,
        .pin_limit = (size_t)settings.verbs_pin_limit,
    };
    verbs_configure(&setup);
    struct reason why;
    return ports_check_tags(&setup.wishes, &why) ? MPI_SUCCESS
                                                 : error_raise(MPI_ERR_OTHER, "%s", why.text);
}

static bool serves(const struct peer *peer, struct reason *why)
{
    const struct peer *me = job.peers[job.rank];
    if (is_cramped(me) || (advertises(me) && is_cramped(peer)))
        return refuse_cramped(is_cramped(me) ? me : peer, why);
    return parley_serves(&verbs_carrier, peer, why);
}

static void describe(const struct peer *peer, struct reason *proof)
{
    parley_describe(peer, proof);
    size_t used = strlen(proof->text);
    if (region_cache_obstacle())
        snprintf(proof->text + used, sizeof proof->text - used,
                 "; large messages are copied, since %s", region_cache_obstacle());
    else if (verbs_lock_budget() < (size_t)settings.verbs_pin_limit)
        snprintf(proof->text + used, sizeof proof->text - used,
                 "; messages over %zu KiB are copied, since `ulimit -l` is low",
                 verbs_lock_budget() / KIB);
}

static bool poll_ports(bool patient)
{
    (void)patient;
    return verbs_poll();
}

const struct carrier verbs_carrier = {
    .route = ROUTE_VERBS,
    .name = "verbs",
    .fabric = &verbs_fabric,
    .open = open_carrier,
    .start = start,
    .serves = serves,
    .prepare = parley_prepare,
    .connect = parley_connect,
    .describe = describe,
    .expose = verbs_expose,
    .poll = poll_ports,
    .arm = verbs_arm,
    .leave = verbs_leave,
    .stop = verbs_stop,
};

#else

#include "locality/ports.h"

static bool serves(const struct peer *peer, struct reason *why)
{
    (void)peer;
    return ports_glance(settings.sysfs_root).for_verbs &&
           refuse(why, "this Kith was built without rdma-core's headers");
}

static void stop(void)
{
}

const struct carrier verbs_carrier = {
    .route = ROUTE_VERBS, .name = "verbs", .serves = serves, .stop = stop};

#endif
