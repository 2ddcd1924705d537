/* A libfabric that poses as an adapter's provider. It makes that provider's demands, and aborts if
 * one is not met. The real library's tcp provider moves the data, over loopback.
 *
 *   STAND_IN_PROVIDER   a row of `providers`
 *   STAND_IN_BROKEN     the number of a device that will not open
 *   STAND_IN_DEAF       the number of a device whose messages vanish
 *   STAND_IN_AFTER      how many it sends well, after which they fail instead
 *   STAND_IN_OLD        if set, it takes no memory monitor, as before libfabric 1.13
 *
 * It prints what it counted when the process ends. */
#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "stand_in_cache.h"

#define REAL(name, version) \
    ((typeof(name) *)dlvsym(dlopen("libfabric.so.1", RTLD_NOW), #name, version))

/* Puts a copy of an object's table in its place, and keeps the real one. */
#define WRAP(table, real)             \
    ({                                \
        static typeof(*(table)) copy; \
        (real) = copy = *(table);     \
        (table) = &copy;              \
    })

enum { DEVICES = 2, MOST_REGIONS = 256, MARK = 0x5a, ADDRESS_BYTES = 200 };
enum { PINNING = FI_MR_ALLOCATED | FI_MR_PROV_KEY };

static const struct provider {
    const char *name, *domain, *key_variable;
    uint64_t mode;
    int mr_mode;
    size_t largest;
    bool sleepless, caches;
} providers[] = {
    {"psm", "qib%d", "FI_PSM_UUID", FI_CONTEXT, 0, 1 << 20, true},
    {"psm2", "hfi1_%d", "FI_PSM2_UUID", FI_CONTEXT, 0, 1 << 20, true},
    {"opx", "hfi1_%d", "FI_OPX_UUID", FI_CONTEXT2, 0, 1 << 20, true, true},
    {"efa", "rdmap%d-rdm", NULL, 0, PINNING | FI_MR_VIRT_ADDR, 1 << 30, false, true},
    {"cxi", "cxi%d", NULL, 0, PINNING | FI_MR_ENDPOINT, 100000, false, true},
    {"strict", "strict%d", NULL, FI_CONTEXT2, FI_MR_LOCAL | FI_MR_ENDPOINT, 1000, false},
};

struct region {
    struct fid_mr mr;
    const char *start, *end;
    bool bound, enabled;
};

static const struct provider *provider;
static struct fi_info *real_info;
static struct region regions[MOST_REGIONS];
static int region_count, opening_device;
static struct fid_ep *deaf_endpoint;
static long sent, injected, untagged_bytes, tagged_bytes;
static struct {
    struct fi_ops_fabric fabric;
    struct fi_ops_domain domain;
    struct fi_ops_mr mr;
    struct fi_ops_av av;
    struct fi_ops_cq cq;
    struct fi_ops_cm cm;
    struct fi_ops_msg msg;
    struct fi_ops_tagged tagged;
} real;

static long number(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((destructor)) static void print_counts(void)
{
    printf("counted %ld %ld %ld\n", injected, untagged_bytes, tagged_bytes);
}

static size_t context_bytes(void)
{
    if (provider->mode & FI_CONTEXT2)
        return sizeof(struct fi_context2);
    return provider->mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

static void check_posting(const char *buffer, size_t bytes, const struct region *region,
                          void *context)
{
    CHECK(bytes <= provider->largest);
    if (provider->mr_mode & FI_MR_LOCAL)
        CHECK(region && region->enabled && region->start <= buffer &&
              buffer + bytes <= region->end);
    if (provider->caches)
        cache_register(buffer, bytes);
    memset(context, MARK, context_bytes());
}

static bool is_cut(const struct fid_ep *ep)
{
    return ep == deaf_endpoint && sent >= number("STAND_IN_AFTER", 0);
}

/* A message that vanishes is sent with no bytes, so that it still completes. */
static ssize_t send_untagged(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor,
                             fi_addr_t to, void *context)
{
    check_posting(buffer, bytes, descriptor, context);
    bool cut = is_cut(ep);
    if (cut && getenv("STAND_IN_AFTER"))
        return -FI_EHOSTUNREACH;
    ssize_t result = real.msg.send(ep, buffer, cut ? 0 : bytes, NULL, to, context);
    sent += !result;
    untagged_bytes += result ? 0 : (long)bytes;
    return result;
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t bytes, fi_addr_t to)
{
    CHECK(bytes <= real_info->tx_attr->inject_size);
    if (ep == deaf_endpoint)
        return -FI_EAGAIN;
    ssize_t result = real.msg.inject(ep, buffer, bytes, to);
    injected += !result;
    return result;
}

static ssize_t receive_untagged(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor,
                                fi_addr_t from, void *context)
{
    check_posting(buffer, bytes, descriptor, context);
    return real.msg.recv(ep, buffer, bytes, NULL, from, context);
}

static ssize_t send_tagged(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor,
                           fi_addr_t to, uint64_t tag, void *context)
{
    enum { NARROWEST_TAG = 48 };
    CHECK(tag >> NARROWEST_TAG == 0);
    check_posting(buffer, bytes, descriptor, context);
    ssize_t result = real.tagged.send(ep, buffer, bytes, NULL, to, tag, context);
    tagged_bytes += result ? 0 : (long)bytes;
    return result;
}

static ssize_t receive_tagged(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor,
                              fi_addr_t from, uint64_t tag, uint64_t ignored, void *context)
{
    check_posting(buffer, bytes, descriptor, context);
    stand_in_counts.reads++;
    return real.tagged.recv(ep, buffer, bytes, NULL, from, tag, ignored, context);
}

/* Completions come backwards, which no provider promises not to do. */
static ssize_t read_queue(struct fid_cq *cq, void *buffer, size_t room)
{
    struct fi_cq_msg_entry in_order[room], *entries = buffer;
    ssize_t count = real.cq.read(cq, in_order, room);
    for (ssize_t i = 0; i < count; i++) {
        entries[i] = in_order[count - 1 - i];
        for (size_t byte = 0; byte < context_bytes(); byte++)
            CHECK_EQ(((char *)entries[i].op_context)[byte], MARK);
    }
    return count;
}

static int get_name(fid_t ep, void *address, size_t *length)
{
    if (*length < ADDRESS_BYTES)
        return -FI_ETOOSMALL;
    int result = real.cm.getname(ep, address, length);
    *length = ADDRESS_BYTES;
    ((char *)address)[ADDRESS_BYTES - 1] = MARK;
    return result;
}

static int insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *inserted,
                  uint64_t flags, void *context)
{
    CHECK_EQ(((const char *)address)[ADDRESS_BYTES - 1], MARK);
    return real.av.insert(av, address, count, inserted, flags, context);
}

static int close_region(struct fid *fid)
{
    ((struct region *)fid)->enabled = false;
    return 0;
}

static int bind_region(struct fid *fid, struct fid *ep, uint64_t flags)
{
    CHECK(ep->fclass == FI_CLASS_EP && !flags);
    ((struct region *)fid)->bound = true;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
    CHECK(command == FI_ENABLE && !argument && ((struct region *)fid)->bound);
    ((struct region *)fid)->enabled = true;
    return 0;
}

/* Layers inside the real library register memory too, and not for both directions at once. */
static int register_region(struct fid *domain, const void *start, size_t bytes, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    static struct fi_ops ops = {sizeof ops, close_region, bind_region, enable_region};
    if (access != (FI_SEND | FI_RECV))
        return real.mr.reg(domain, start, bytes, access, offset, key, flags, mr, context);
    CHECK(provider->mr_mode & FI_MR_LOCAL && region_count < MOST_REGIONS && key <= UINT32_MAX);
    for (int i = 0; i < region_count; i++)
        CHECK(regions[i].mr.key != key);
    struct region *region = &regions[region_count++];
    *region = (struct region){{{.ops = &ops}, region, key}, start, (const char *)start + bytes};
    *mr = &region->mr;
    return 0;
}

static int open_table(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **av,
                      void *context)
{
    CHECK_EQ(real.domain.av_open(domain, attributes, av, context), 0);
    WRAP((*av)->ops, real.av)->insert = insert;
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **cq,
                      void *context)
{
    CHECK(attributes->format == FI_CQ_FORMAT_MSG);
    CHECK(!provider->sleepless || attributes->wait_obj == FI_WAIT_NONE);
    CHECK_EQ(real.domain.cq_open(domain, attributes, cq, context), 0);
    WRAP((*cq)->ops, real.cq)->read = read_queue;
    return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made,
                         void *context)
{
    (void)info;
    CHECK_EQ(real.domain.endpoint(domain, real_info, made, context), 0);
    struct fid_ep *ep = *made;
    WRAP(ep->cm, real.cm)->getname = get_name;
    WRAP(ep->msg, real.msg)->send = send_untagged;
    ep->msg->recv = receive_untagged;
    ep->msg->inject = inject;
    WRAP(ep->tagged, real.tagged)->send = send_tagged;
    ep->tagged->recv = receive_tagged;
    if (opening_device == number("STAND_IN_DEAF", -1))
        deaf_endpoint = ep;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made,
                       void *context)
{
    CHECK_EQ(sscanf(info->domain_attr->name, provider->domain, &opening_device), 1);
    CHECK(!provider->key_variable || getenv(provider->key_variable));
    if (opening_device == number("STAND_IN_BROKEN", -1))
        return -FI_EBUSY;
    if (provider->caches && !cache_start())
        return -FI_ENOSYS;
    CHECK_EQ(real.fabric.domain(fabric, real_info, made, context), 0);
    struct fid_domain *domain = *made;
    WRAP(domain->mr, real.mr)->reg = register_region;
    WRAP(domain->ops, real.domain)->endpoint = open_endpoint;
    domain->ops->av_open = open_table;
    domain->ops->cq_open = open_queue;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    (void)attributes;
    CHECK_EQ(REAL(fi_fabric, "FABRIC_1.1")(real_info->fabric_attr, fabric, context), 0);
    WRAP((*fabric)->ops, real.fabric)->domain = open_domain;
    return 0;
}

static void rename_to(char **name, const char *format, int device)
{
    free(*name);
    CHECK(asprintf(name, format, device) > 0);
}

static struct fi_info *pose(int device, struct fi_info *next)
{
    struct fi_info *info = fi_dupinfo(real_info);
    rename_to(&info->fabric_attr->prov_name, provider->name, device);
    rename_to(&info->domain_attr->name, provider->domain, device);
    info->addr_format = FI_ADDR_PSMX2;
    info->mode = provider->mode;
    info->domain_attr->mr_mode = provider->mr_mode;
    info->ep_attr->max_msg_size = provider->largest;
    info->next = next;
    return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **found)
{
    const char *name = getenv("STAND_IN_PROVIDER");
    for (provider = providers; name && strcmp(provider->name, name) != 0; provider++)
        ;
    uint64_t modes = hints->mode | (hints->mode & FI_CONTEXT2 ? FI_CONTEXT : 0);
    if (strcmp(hints->fabric_attr->prov_name, provider->name) != 0 || provider->mode & ~modes ||
        provider->mr_mode & ~hints->domain_attr->mr_mode)
        return -FI_ENODATA;
    struct fi_info *real_hints = fi_dupinfo(hints);
    rename_to(&real_hints->fabric_attr->prov_name, "tcp", 0);
    rename_to(&real_hints->domain_attr->name, "lo", 0);
    real_hints->addr_format = FI_SOCKADDR_IN;
    CHECK_EQ(REAL(fi_getinfo, "FABRIC_1.3")(version, node, service, flags, real_hints, &real_info),
             0);
    fi_freeinfo(real_hints);
    *found = NULL;
    for (int device = DEVICES - 1; device >= 0; device--)
        *found = pose(device, *found);
    return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo, "FABRIC_1.3")(info);
}

void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo, "FABRIC_1.3")(info);
}

uint32_t fi_version(void)
{
    return REAL(fi_version, "FABRIC_1.0")();
}

const char *fi_strerror(int error)
{
    return REAL(fi_strerror, "FABRIC_1.0")(error);
}
