#include "ivshmem/vm/regions.h"

#include <inttypes.h>
#include <stdio.h>

#include "ivshmem/vm/devices.h"
#include "ivshmem/vm/hook.h"
#include "ivshmem/vm/nova.h"
#include "ivshmem/vm/unused.h"

bool regions_claim(virConnect *connection, const char *region, uint64_t size, struct backing *file)
{
    struct owner owner;
    struct domains domains;
    if (!host_qemu_owner(connection, &owner) || !domains_read(connection, &domains))
        return false;
    uint64_t defined = devices_size(&domains, region);
    bool running = false;
    for (int i = 0; i < domains.count; i++)
        running = running || devices_find_any(domains.items[i].xml[VIEW_LIVE], region);
    domains_close(&domains);
    if (defined && !backing_size_is_valid(defined))
        return fail("a domain has %s with %" PRIu64 " MiB, and a region takes " BACKING_SIZES,
                    region, defined / MIB);
    hook_install(owner);
    bool made;
    if (!backing_claim(region, defined ? defined : size, owner, file, &made))
        return false;
    if (made)
        printf("created %s: %s, %" PRIu64 " MiB\n", region, file->path.chars, file->size / MIB);
    if (made && running)
        warnx("the old file of %s was removed while domains ran with it: they share the new one "
              "only after a restart, or after a detach and an attach",
              region);
    return true;
}

bool regions_create(virConnect *connection, const struct options *options)
{
    struct backing file;
    uint64_t size = options->size ? options->size : BACKING_DEFAULT_SIZE;
    if (!regions_claim(connection, options->region, size, &file))
        return false;
    backing_close(&file);
    return !options->size || options->size == file.size ||
           fail("%s has %" PRIu64 " MiB already; to change that, detach it and remove it first",
                options->region, file.size / MIB);
}

typedef bool domain_changer(struct domain *, const struct backing *, const struct options *);

/* One domain's failure does not keep the others from their change. */
static bool change_each(virConnect *connection, const struct options *options,
                        domain_changer *change, const struct backing *file)
{
    bool done = true;
    for (char **name = options->words; *name; name++) {
        struct domain domain;
        if (!domain_open(connection, *name, &domain)) {
            done = false;
            continue;
        }
        done &= change(&domain, file, options);
        domain_close(&domain);
    }
    return done;
}

static bool choose_views_to_attach(const struct domain *domain, const struct options *options,
                                   bool chosen[VIEWS])
{
    if (!domain_choose_views(domain, options, chosen))
        return false;
    for (enum view view = 0; view < VIEWS; view++)
        if (domain->xml[view] && !nova_permits(domain->xml[view], options->region))
            return false;
    struct owner owner;
    return !chosen[VIEW_CONFIG] ||
           (host_qemu_owner(virDomainGetConnect(domain->handle), &owner) && hook_require(owner));
}

static bool attach(struct domain *domain, const struct backing *file, const struct options *options)
{
    bool chosen[VIEWS];
    bool done = choose_views_to_attach(domain, options, chosen);
    for (enum view view = 0; done && view < VIEWS; view++) {
        if (chosen[view] && devices_attached(domain->xml[view], file->region, options->pmem))
            printf("%s has %s already (%s)\n", domain->name, file->region, view_name(view));
        else if (chosen[view])
            done = devices_attach(domain, view, file, options->pmem);
    }
    if (done && chosen[VIEW_LIVE] &&
        xml_find(domain->xml[VIEW_LIVE], "devices/controller[@model='pcie-root']", 0))
        printf("%s has PCI Express: if it has booted, run kith-rescan in it\n", domain->name);
    return done;
}

bool regions_attach(virConnect *connection, const struct options *options)
{
    struct backing file;
    if (!domains_check(connection, options, choose_views_to_attach) ||
        !regions_claim(connection, options->region, 0, &file))
        return false;
    bool done = change_each(connection, options, attach, &file);
    backing_close(&file);
    return done;
}

static bool has_no_ranks(const struct domain *domain, const struct backing *file)
{
    unsigned char uuid[VIR_UUID_BUFLEN];
    virDomainGetUUID(domain->handle, uuid);
    uint32_t ranks;
    struct reason why;
    if (file->fd < 0 || file->fault ||
        !region_count_ranks(backing_own_path(file).chars, uuid, &ranks, &why))
        return fail("cannot tell whether ranks in %s use %s, since its file %s. End the guest's "
                    "jobs, and add --force",
                    domain->name, file->region, file->fault ? file->why.text : "is absent");
    return !ranks || fail("%s is in use by %" PRIu32 " rank%s that may be in %s. End the guest's "
                          "jobs first. If they died with the guest, add --force",
                          file->region, ranks, ranks == 1 ? "" : "s", domain->name);
}

/* A guest lets go of the device even while its processes map it. */
static bool choose_views_to_detach(const struct domain *domain, const struct options *options,
                                   bool chosen[VIEWS])
{
    if (!domain_choose_views(domain, options, chosen))
        return false;
    if (!chosen[VIEW_LIVE] || options->force ||
        !devices_find_any(domain->xml[VIEW_LIVE], options->region))
        return true;
    struct owner owner;
    struct backing file;
    if (!host_qemu_owner(virDomainGetConnect(domain->handle), &owner) ||
        !backing_open(options->region, owner, &file))
        return false;
    bool unused = has_no_ranks(domain, &file);
    backing_close(&file);
    return unused;
}

static bool detach(struct domain *domain, const struct backing *unused,
                   const struct options *options)
{
    (void)unused;
    const char *region = options->region;
    bool chosen[VIEWS];
    if (!choose_views_to_detach(domain, options, chosen))
        return false;
    bool found = false;
    for (enum view view = 0; view < VIEWS; view++) {
        if (!devices_find_any(domain->xml[view], region))
            continue;
        found = true;
        if (!chosen[view])
            printf("%s still has %s (%s): add --persistent\n", domain->name, region,
                   view_name(view));
        else if (!devices_detach(domain, view, region, options->timeout) ||
                 (view == VIEW_LIVE && !unused_bury(region, domain->handle)))
            return false;
    }
    return found || fail("%s does not have %s; see kith-vm list", domain->name, region);
}

bool regions_detach(virConnect *connection, const struct options *options)
{
    return domains_check(connection, options, choose_views_to_detach) &&
           change_each(connection, options, detach, NULL);
}
