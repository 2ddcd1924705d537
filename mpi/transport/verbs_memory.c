/* Registering regions with ports, within the limits on locked memory. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "transport/region_cache.h"
#include "transport/verbs_port.h"

/* The kernel counts a page once for each registration. */
static size_t pinned;

/* CAP_IPC_LOCK lifts the limit, but not in a user namespace; trying is the way to know. */
static bool may_lock(size_t bytes)
{
    void *space = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return false;
    bool allowed = mlock2(space, bytes, MLOCK_ONFAULT) == 0;
    munmap(space, bytes);
    return allowed;
}

size_t verbs_lock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
        may_lock(limit.rlim_cur + (size_t)getpagesize()))
        return SIZE_MAX;
    return limit.rlim_cur;
}

/* Half of what is left stays free, because each new connection locks some too. */
size_t verbs_lock_budget(void)
{
    static size_t limit;
    if (!limit)
        limit = MAX(verbs_lock_limit(), (size_t)VERBS_LOCKED_BYTES);
    return limit == SIZE_MAX ? limit : (limit - VERBS_LOCKED_BYTES) / 2;
}

static size_t cost_of(const struct region *region)
{
    return region->dmabuf == REGION_NO_DMABUF ? region->bytes : 0;
}

static void deregister(struct region *region)
{
    for (int i = 0; i < REGION_MOST_PORTS; i++) {
        if (!region->registrations[i])
            continue;
        ibv.dereg_mr(region->registrations[i]);
        region->registrations[i] = NULL;
        pinned -= cost_of(region);
    }
}

static bool make_room(size_t bytes)
{
    size_t budget = MIN(verbs_setup.pin_limit, verbs_lock_budget());
    if (bytes > budget)
        return false;
    while (pinned + bytes > budget)
        if (!region_cache_evict())
            return false;
    return true;
}

/* Some processors reach the link's speed only with relaxed ordering. A completion still means that
 * all of the data is there. */
static struct ibv_mr *register_now(const struct verbs_port *port, const struct region *region)
{
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    if (region->ordered && port->has_atomics)
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    if (region->dmabuf != REGION_NO_DMABUF) {
        errno = EOPNOTSUPP;
        return ibv.reg_dmabuf_mr
                   ? ibv.reg_dmabuf_mr(port->domain, region->dmabuf_offset, region->bytes,
                                       region->start, region->dmabuf, access)
                   : NULL;
    }
    if (region->ordered || !ibv.reg_mr_iova2)
        return ibv.reg_mr(port->domain, (void *)region->start, region->bytes, access);
    return ibv.reg_mr_iova2(port->domain, (void *)region->start, region->bytes, region->start,
                            (unsigned)access | IBV_ACCESS_RELAXED_ORDERING);
}

const struct ibv_mr *verbs_port_register(struct verbs_port *port, struct region *region)
{
    struct ibv_mr *registration = region->registrations[port->index];
    if (registration || region->refused || !ibv.survives_fork || !make_room(cost_of(region)))
        return registration;
    registration = register_now(port, region);
    if (!registration && errno == ENOMEM) {
        while (region_cache_evict())
            ;
        registration = register_now(port, region);
    }
    if (!registration) {
        region->refused = true;
        return NULL;
    }
    pinned += cost_of(region);
    region->deregister[REGION_VERBS] = deregister;
    return region->registrations[port->index] = registration;
}

void verbs_port_expose(struct verbs_port *port, struct region *region, struct remote_keys *keys)
{
    int slot = 0;
    for (; slot < REMOTE_MOST_RAILS && keys->ports[slot]; slot++)
        if (keys->ports[slot] == port->index + 1)
            return;
    const struct ibv_mr *registration =
        slot < REMOTE_MOST_RAILS ? verbs_port_register(port, region) : NULL;
    if (!registration)
        return;
    keys->keys[slot] = registration->rkey;
    keys->ports[slot] = (uint8_t)(port->index + 1);
}
