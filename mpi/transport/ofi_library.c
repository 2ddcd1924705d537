#include "transport/ofi_library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "locality/port_wishes.h"

/* Later versions only add fields to the structs of 1.9, and libfabric still serves that ABI. From
 * 1.18 on, EFA uses its adapter's RDMA unasked. */
#define STRUCTS_ABI "FABRIC_1.3"
#define FABRIC_ABI "FABRIC_1.1"
enum { OLDEST_API = FI_VERSION(1, 9), NEWEST_API = FI_VERSION(1, 18) };

/* Those that drive an adapter, and those of them that would start a thread, or fail, if they were
 * asked for a descriptor to sleep on. */
#define HARDWARE_PROVIDERS "opx,psm2,psm,efa,cxi,psm3,verbs"
#define SLEEPLESS_PROVIDERS "opx,psm2,psm,psm3"
#define SOFTWARE_PROVIDERS "tcp,sockets"
/* These pin nothing, or leave it to a driver that the kernel tells of every change. */
#define CACHELESS_PROVIDERS SOFTWARE_PROVIDERS ",net,udp,psm,psm2,psm3"

/* The providers whose endpoints talk only to those with the same value of a variable. */
static const struct {
    const char *provider, *variable;
} job_keys[] = {{"psm", "FI_PSM_UUID"}, {"psm2", "FI_PSM2_UUID"}, {"opx", "FI_OPX_UUID"}};

struct ofi_library libfabric;

struct search {
    const struct ofi_setup *setup;
    struct ports ports;
    struct ofi_choices found;
};

void ofi_prepare_environment(uint64_t job)
{
    enum { DIGITS = 16 };
    char digits[DIGITS + 1], uuid[sizeof "00000000-0000-0000-0000-000000000000"];
    snprintf(digits, sizeof digits, "%016" PRIx64, job);
    snprintf(uuid, sizeof uuid, "%.8s-%.4s-%.4s-%.4s-%.12s", digits, digits + 8, digits + 12,
             digits, digits + 4);
    /* Two jobs on one machine must not share a key. */
    for (size_t i = 0; i < sizeof job_keys / sizeof *job_keys; i++)
        setenv(job_keys[i].variable, uuid, 0);
    /* QLogic's library would take over the program's signals as soon as it is loaded. */
    setenv("IPATH_NO_BACKTRACE", "1", 0);
    setenv("FI_EFA_FORK_SAFE", "1", 0);
}

/* It is never unloaded, since its providers leave threads and exit handlers behind. */
static bool load(const char *name, struct reason *why)
{
    if (libfabric.getinfo)
        return true;
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return refuse(why, "cannot load libfabric: %.220s", dlerror());
    struct ofi_library found = {
        dlsym(handle, "fi_version"),
        dlvsym(handle, "fi_getinfo", STRUCTS_ABI),
        dlvsym(handle, "fi_freeinfo", STRUCTS_ABI),
        dlvsym(handle, "fi_dupinfo", STRUCTS_ABI),
        dlvsym(handle, "fi_fabric", FABRIC_ABI),
        dlsym(handle, "fi_strerror"),
        dlsym(handle, "fi_open"),
    };
    if (!found.version || !found.getinfo || !found.freeinfo || !found.dupinfo || !found.fabric ||
        !found.strerror || found.version() < OLDEST_API)
        return refuse(why, "%.200s is not libfabric 1.9 or later", name);
    libfabric = found;
    return true;
}

/* Given the choice, EFA and verbs would leave all registration to the caller, and then need it for
 * every buffer. So FI_MR_LOCAL is offered only to a provider that cannot do without. */
static struct fi_info *ask(const char *provider)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *found = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_TAGGED;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = strdup(provider);
    uint32_t api = libfabric.version() < NEWEST_API ? libfabric.version() : NEWEST_API;
    if (libfabric.getinfo(api, NULL, NULL, 0, hints, &found) != 0) {
        hints->domain_attr->mr_mode |= FI_MR_LOCAL;
        if (libfabric.getinfo(api, NULL, NULL, 0, hints, &found) != 0)
            found = NULL;
    }
    libfabric.freeinfo(hints);
    return found;
}

/* "tcp;ofi_rxm" is tcp under a layer. */
static bool is_among(const char *providers, const struct fi_info *info)
{
    char core[OFI_PROVIDER_SIZE];
    const char *name = info->fabric_attr->prov_name;
    snprintf(core, sizeof core, "%.*s", (int)strcspn(name, ";"), name);
    return port_wishes_place(providers, core) >= 0;
}

/* A domain bears its device's name, which EFA follows with "-rdm". */
static const struct port *port_of(const struct search *search, const struct fi_info *info)
{
    const char *domain = info->domain_attr->name;
    for (const struct port *port = search->ports.all;
         port < search->ports.all + search->ports.count; port++) {
        size_t length = strlen(port->device);
        if (strncmp(domain, port->device, length) == 0 && strchr("-", domain[length]))
            return port;
    }
    return NULL;
}

static void read_ip(const struct fi_info *info, uint8_t ip[GID_BYTES])
{
    if (info->src_addr &&
        (info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
         info->addr_format == FI_SOCKADDR_IN6))
        gid_from_address(info->src_addr, ip);
}

static uint64_t realm_of(const struct ofi_setup *setup, const struct fi_info *info,
                         const uint8_t ip[GID_BYTES])
{
    enum { MULTIPLIER = 131 };
    uint64_t realm = gid_is_loopback(ip) ? setup->network : 0;
    for (size_t i = 0; i < sizeof job_keys / sizeof *job_keys; i++)
        if (is_among(job_keys[i].provider, info))
            for (const char *key = getenv(job_keys[i].variable); key && *key; key++)
                realm = realm * MULTIPLIER + (unsigned char)*key;
    return realm;
}

/* Less is better, and -1 rules it out. */
static int place_of(const struct search *search, const struct fi_info *info)
{
    enum { IPV6 = 1 << 16, LOOPBACK = 1 << 17 };
    uint8_t ip[GID_BYTES] = {0};
    read_ip(info, ip);
    if (info->addr_format == FI_ADDR_STR || (!gid_is_ipv4(ip) && gid_is_link_local(ip)))
        return -1;
    int sort =
        (info->addr_format == FI_SOCKADDR_IN6 ? IPV6 : 0) + (gid_is_loopback(ip) ? LOOPBACK : 0);
    if (*search->setup->domains) {
        int named = port_wishes_place(search->setup->domains, info->domain_attr->name);
        return named < 0 ? -1 : sort + named;
    }
    const struct port *port = port_of(search, info);
    if (port && !port->usable)
        return -1;
    return sort + (port ? (int)(port - search->ports.all) : search->ports.count);
}

/* A provider lists each domain several times, its preferred way first. */
static bool is_taken(const struct ofi_choices *choices, const struct fi_info *info)
{
    for (int i = 0; i < choices->count; i++) {
        const struct fi_info *taken = choices->all[i].info;
        if (is_among(choices->all[i].core, info) && taken->addr_format == info->addr_format &&
            strcmp(taken->domain_attr->name, info->domain_attr->name) == 0)
            return true;
    }
    return false;
}

static bool take(struct search *search, const struct fi_info *info)
{
    const char *provider = info->fabric_attr->prov_name;
    struct ofi_choice choice = {.info = libfabric.dupinfo(info),
                                .kind.protocol = info->ep_attr->protocol,
                                .kind.address_format = info->addr_format,
                                .offloads = is_among(HARDWARE_PROVIDERS, info),
                                .caches = !is_among(CACHELESS_PROVIDERS, info),
                                .can_sleep = !is_among(SLEEPLESS_PROVIDERS, info)};
    if (!choice.info)
        return false;
    snprintf(choice.kind.provider, sizeof choice.kind.provider, "%s", provider);
    snprintf(choice.core, sizeof choice.core, "%.*s", (int)strcspn(provider, ";"), provider);
    read_ip(info, choice.kind.ip);
    choice.kind.realm = realm_of(search->setup, info, choice.kind.ip);
    const struct port *port = port_of(search, info);
    struct reason device;
    if (port)
        port_describe(port, &device);
    reason_write(&choice.name, "%.40s on %.200s", provider,
                 port ? device.text : info->domain_attr->name);
    search->found.all[search->found.count++] = choice;
    return true;
}

static void search_provider(struct search *search, const char *provider)
{
    struct fi_info *offers = ask(provider);
    while (search->found.count < OFI_MOST_CHOICES) {
        const struct fi_info *best = NULL;
        int least = INT_MAX;
        for (const struct fi_info *info = offers; info; info = info->next) {
            int place = place_of(search, info);
            if (place >= 0 && place < least && !is_taken(&search->found, info)) {
                best = info;
                least = place;
            }
        }
        if (!best || !take(search, best))
            break;
    }
    if (offers)
        libfabric.freeinfo(offers);
}

static void search_providers(struct search *search, const char *list)
{
    while (*(list += strspn(list, ", \t"))) {
        char provider[OFI_PROVIDER_SIZE];
        size_t length = strcspn(list, ", \t");
        snprintf(provider, sizeof provider, "%.*s", (int)length, list);
        list += length;
        for (char *letter = provider; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        search_provider(search, provider);
    }
}

/* The providers that the settings name, or else those of the best adapter. */
static const char *providers_wanted(const struct search *search, struct reason *why,
                                    struct reason *remedy)
{
    if (*search->setup->providers)
        return search->setup->providers;
    const struct port *port = search->ports.all, *end = port + search->ports.count;
    while (port < end && !port->provider)
        port++;
    if (port < end && port->usable)
        return port->provider;
    if (port < end) {
        reason_write(why, "%s: %.180s", port->device, port->why.text);
        *remedy = port->remedy;
        return NULL;
    }
    if (search->setup->software_too)
        return SOFTWARE_PROVIDERS;
    reason_write(why, "there is no Omni-Path, QLogic, EFA or Slingshot adapter");
    reason_write(remedy, "give the container or guest the adapter, or name another of libfabric's "
                         "providers in KITH_OFI_PROVIDERS");
    return NULL;
}

static bool search_all(struct search *search, struct reason *why, struct reason *remedy)
{
    const char *providers = providers_wanted(search, why, remedy);
    if (!providers)
        return false;
    if (!load(search->setup->library, why))
        return refuse(remedy, "install libfabric (Debian's libfabric1), or name the site's own in "
                              "KITH_OFI_LIBRARY");
    search_providers(search, providers);
    if (!search->found.count && search->setup->software_too && !*search->setup->providers &&
        getenv("FI_PROVIDER"))
        search_providers(search, getenv("FI_PROVIDER"));
    if (search->found.count)
        return true;
    reason_write(why, "libfabric %u.%u has no reliable endpoint from the providers '%.100s'%s",
                 FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()), providers,
                 *search->setup->domains ? " in KITH_OFI_DOMAINS" : "");
    return refuse(remedy, "see what `fi_info -t FI_EP_RDM` lists, check FI_PROVIDER, and name a "
                          "libfabric that has the provider in KITH_OFI_LIBRARY");
}

bool ofi_choices_find(const struct ofi_setup *setup, struct ofi_choices *choices,
                      struct reason *why, struct reason *remedy)
{
    struct search search = {.setup = setup};
    if (!ports_find(&setup->wishes, &search.ports, why))
        return refuse(remedy, "correct the setting");
    bool found = search_all(&search, why, remedy);
    ports_free(&search.ports);
    if (found)
        *choices = search.found;
    return found;
}

void ofi_choices_free(struct ofi_choices *choices)
{
    while (choices->count > 0)
        libfabric.freeinfo(choices->all[--choices->count].info);
}
