#include "ivshmem/vm/service.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "ivshmem/vm/devices.h"
#include "ivshmem/vm/nova.h"
#include "ivshmem/vm/regions.h"
#include "ivshmem/vm/unused.h"

/* No event tells of a device that a stopped domain's definition has lost, or of a closed file. */
enum { SWEEP_MILLISECONDS = 60 * 1000 };

struct service {
    virConnect *connection;
    const struct options *options;
    bool sweep_is_due, stopping;
};

static bool is_served(const struct service *service, xmlNode *live)
{
    const char *flavor = service->options->flavor;
    return nova_is_instance(live) && (!flavor || fnmatch(flavor, nova_flavor(live).chars, 0) == 0);
}

static void provide(struct service *service, struct domain *domain)
{
    xmlNode *live = domain->xml[VIEW_LIVE];
    struct text region;
    if (!is_served(service, live) || !nova_region(live, &region) ||
        devices_attached(live, region.chars, false))
        return;
    struct backing file;
    uint64_t size = service->options->size ? service->options->size : BACKING_DEFAULT_SIZE;
    if (!regions_claim(service->connection, region.chars, size, &file))
        return;
    if (service->options->size && file.size != size)
        warnx("%s keeps its %" PRIu64 " MiB until its last instance stops, whatever --size says",
              region.chars, file.size / MIB);
    if (!devices_attach(domain, VIEW_LIVE, &file, false))
        service->sweep_is_due = true;
    backing_close(&file);
}

static void on_start(struct service *service, virDomain *handle)
{
    struct domain domain;
    virDomainRef(handle);
    if (!domain_read(handle, &domain))
        return;
    provide(service, &domain);
    domain_close(&domain);
}

static bool bury(const char *region, void *handle)
{
    return unused_bury(region, handle);
}

/* Nova may have undefined the instance by now, and its project with it, so all regions are told. */
static void on_stop(struct service *service, virDomain *handle)
{
    if (virDomainIsActive(handle) != 1)
        backing_for_each(bury, handle);
    service->sweep_is_due = true;
}

static int on_event(virConnect *connection, virDomain *handle, int event, int detail, void *service)
{
    (void)connection;
    /* A domain that is migrating in takes no device until it resumes. */
    bool started = event == VIR_DOMAIN_EVENT_STARTED && detail != VIR_DOMAIN_EVENT_STARTED_MIGRATED;
    if (started || event == VIR_DOMAIN_EVENT_RESUMED)
        on_start(service, handle);
    else if (event == VIR_DOMAIN_EVENT_STOPPED || event == VIR_DOMAIN_EVENT_UNDEFINED)
        on_stop(service, handle);
    return 0;
}

static void on_timer(int timer, void *service)
{
    (void)timer;
    ((struct service *)service)->sweep_is_due = true;
}

static void on_signal(int watch, int fd, int events, void *service)
{
    (void)watch;
    (void)fd;
    (void)events;
    ((struct service *)service)->stopping = true;
}

static bool catch_up(struct service *service)
{
    struct domains domains;
    if (!domains_read(service->connection, &domains))
        return false;
    /* First, so that a project which comes back does not find what it left. */
    unused_sweep(service->connection, nova_owns_region);
    for (int i = 0; i < domains.count; i++)
        provide(service, &domains.items[i]);
    domains_close(&domains);
    return true;
}

static bool follow(struct service *service)
{
    puts("following libvirt's events");
    while (!service->stopping) {
        if (virConnectIsAlive(service->connection) != 1)
            return fail("lost the connection to libvirt");
        if (service->sweep_is_due) {
            service->sweep_is_due = false;
            unused_sweep(service->connection, nova_owns_region);
        } else if (virEventRunDefaultImpl() < 0) {
            return fail_in_libvirt("cannot wait for %s", "events");
        }
    }
    return true;
}

static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

bool service_run(virConnect *connection, const struct options *options)
{
    static struct service service; /* libvirt keeps the address */
    service = (struct service){.connection = connection, .options = options};
    struct owner owner;
    if (!host_qemu_owner(connection, &owner))
        return false;
    if (geteuid() != 0 && geteuid() != owner.user)
        return fail("regions belong to QEMU's user, %u: run as root", owner.user);

    /* Before catching up, so that no start is missed in between. */
    int callback = virConnectDomainEventRegisterAny(connection, NULL, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                                    VIR_DOMAIN_EVENT_CALLBACK((void *)on_event),
                                                    &service, NULL);
    if (callback < 0)
        return fail_in_libvirt("cannot follow %s", "libvirt's events");
    virEventAddHandle(open_signals(), VIR_EVENT_HANDLE_READABLE, on_signal, &service, NULL);
    virEventAddTimeout(SWEEP_MILLISECONDS, on_timer, &service, NULL);
    bool done = catch_up(&service) && follow(&service);
    virConnectDomainEventDeregisterAny(connection, callback);
    return done;
}
