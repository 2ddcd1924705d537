/* The ofi route. */
#include "p2p/parley.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "runtime/ofi_settings.h"

#ifdef KITH_HAVE_OFI

static void advertise(uint64_t kernel, struct card *card)
{
    struct ofi_setup setup = ofi_setup_from_settings();
    if (!*setup.providers && !setup.software_too &&
        !ports_glance(settings.sysfs_root).for_libfabric)
        return;
    ofi_prepare_environment(job.id);
    parley_advertise(&ofi_carrier, kernel, card);
}

static int start(void)
{
    struct ofi_setup setup = ofi_setup_from_settings();
    setup.wishes = parley_port_wishes();
    setup.network = job.peers[job.rank]->card.tcp.network;
    ofi_configure(&setup);
    struct reason why;
    if (job.peers[job.rank]->card.fabrics & 1U << ROUTE_OFI &&
        !ports_check_tags(&setup.wishes, &why))
        return error_raise(MPI_ERR_OTHER, "%s", why.text);
    return MPI_SUCCESS;
}

static bool serves(const struct peer *peer, struct reason *why)
{
    return parley_serves(&ofi_carrier, peer, why);
}

static bool poll_endpoints(bool patient)
{
    (void)patient;
    return ofi_poll();
}

const struct carrier ofi_carrier = {
    .route = ROUTE_OFI,
    .name = "ofi",
    .fabric = &ofi_fabric,
    .open = advertise,
    .start = start,
    .serves = serves,
    .prepare = parley_prepare,
    .connect = parley_connect,
    .describe = parley_describe,
    .poll = poll_endpoints,
    .arm = ofi_arm,
    .leave = ofi_leave,
    .stop = ofi_stop,
};

#else

static bool serves(const struct peer *peer, struct reason *why)
{
    (void)peer;
    return (*settings.ofi_providers || !settings_allow(ROUTE_TCP)) &&
           refuse(why, "this Kith was built without libfabric's headers");
}

static void stop(void)
{
}

const struct carrier ofi_carrier = {
    .route = ROUTE_OFI, .name = "ofi", .serves = serves, .stop = stop};

#endif
