#include "transport/ofi_endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "locality/stdio_guard.h"
#include "transport/ofi_monitor.h"

enum { COMPLETIONS_PER_READ = 16, QUEUE_ENTRIES = 4096 };

struct ofi_slab {
    struct ofi_slot slots[OFI_SLAB_SLOTS];
    struct fid_mr *registration;
    struct ofi_slab *next;
};

static bool succeeded(long result, const char *call, struct reason *why)
{
    return result == 0 || refuse(why, "%s failed: %s", call, libfabric.strerror((int)-result));
}

static bool open_queue(struct ofi_endpoint *endpoint, struct reason *why)
{
    struct fi_cq_attr wanted = {
        .size = QUEUE_ENTRIES, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    struct fid_cq *queue;
    if (endpoint->choice->can_sleep && fi_cq_open(endpoint->domain, &wanted, &queue, NULL) == 0) {
        if (fi_control(&queue->fid, FI_GETWAIT, &endpoint->wait_fd) != 0)
            endpoint->wait_fd = -1;
    } else {
        wanted.wait_obj = FI_WAIT_NONE;
        if (!succeeded(fi_cq_open(endpoint->domain, &wanted, &queue, NULL), "fi_cq_open", why))
            return false;
    }
    endpoint->completions = queue;
    return true;
}

static bool open_objects(struct ofi_endpoint *it, struct reason *why)
{
    struct fi_info *info = it->choice->info;
    struct fi_av_attr table = {.type = info->domain_attr->av_type};
    size_t length = sizeof it->address;
    bool opened =
        succeeded(libfabric.fabric(info->fabric_attr, &it->fabric, NULL), "fi_fabric", why) &&
        succeeded(fi_domain(it->fabric, info, &it->domain, NULL), "fi_domain", why) &&
        succeeded(fi_av_open(it->domain, &table, &it->addresses, NULL), "fi_av_open", why) &&
        open_queue(it, why) &&
        succeeded(fi_endpoint(it->domain, info, &it->handle, NULL), "fi_endpoint", why) &&
        succeeded(fi_ep_bind(it->handle, &it->addresses->fid, 0), "fi_ep_bind", why) &&
        succeeded(fi_ep_bind(it->handle, &it->completions->fid, FI_TRANSMIT | FI_RECV),
                  "fi_ep_bind", why) &&
        succeeded(fi_enable(it->handle), "fi_enable", why) &&
        succeeded(fi_getname(&it->handle->fid, it->address, &length), "fi_getname", why);
    it->address_bytes = (uint32_t)length;
    return opened;
}

/* Signals are the program's, so the threads that a provider starts must inherit a full mask. */
struct ofi_endpoint *ofi_endpoint_open(const struct ofi_choice *choice, struct reason *why)
{
    struct ofi_endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint) {
        reason_write(why, "out of memory");
        return NULL;
    }
    *endpoint = (struct ofi_endpoint){.choice = choice,
                                      .wait_fd = -1,
                                      .registers = choice->info->domain_attr->mr_mode & FI_MR_LOCAL,
                                      .last_delayed = &endpoint->delayed};
    /* A user who names a monitor has chosen to trust it. */
    bool needs_monitor = choice->caches && !getenv("FI_MR_CACHE_MONITOR");
    endpoint->monitored = needs_monitor && ofi_monitor_start();
    endpoint->may_go_direct = !endpoint->registers && needs_monitor == endpoint->monitored;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool opened = open_objects(endpoint, why) && ofi_start_receiving(endpoint, why);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (opened)
        return endpoint;
    ofi_endpoint_close(endpoint);
    return NULL;
}

/* Every object of libfabric starts with its fid. */
static void close_object(void *object)
{
    if (object)
        fi_close(object);
}

static void close_registrations(struct ofi_endpoint *endpoint)
{
    for (struct ofi_slab *slab = endpoint->slabs; slab; slab = slab->next)
        if (slab->registration && fi_close(&slab->registration->fid) == 0)
            slab->registration = NULL;
}

/* A registration that is bound to the endpoint has to go before it, and any other after it, when no
 * receive is posted any more. */
/* libfabric 1.17's rxm crashes if it finds one of its own messages, such as a credit, while it is
 * closing the connection. It handles a few in each read, and does not say whether there were any.
 */
static void let_provider_catch_up(const struct ofi_endpoint *endpoint)
{
    enum { READS = 64 };
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_READ];
    for (int i = 0; endpoint->slabs && i < READS; i++)
        fi_cq_read(endpoint->completions, entries, COMPLETIONS_PER_READ);
}

void ofi_endpoint_close(struct ofi_endpoint *endpoint)
{
    let_provider_catch_up(endpoint);
    if (endpoint->choice->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
        close_registrations(endpoint);
    close_object(endpoint->handle);
    close_registrations(endpoint);
    close_object(endpoint->completions);
    close_object(endpoint->addresses);
    close_object(endpoint->domain);
    close_object(endpoint->fabric);
    for (struct ofi_slab *slab; (slab = endpoint->slabs); free(slab))
        endpoint->slabs = slab->next;
    ofi_discard_moves(endpoint);
    free(endpoint);
}

/* A provider that does not choose the keys needs different ones, of at most 32 bits. */
static bool register_slab(struct ofi_endpoint *endpoint, struct ofi_slab *slab, struct reason *why)
{
    static uint32_t keys;
    struct fid_mr *made;
    if (!succeeded(fi_mr_reg(endpoint->domain, slab->slots, sizeof slab->slots, FI_SEND | FI_RECV,
                             0, ++keys, 0, &made, NULL),
                   "fi_mr_reg, which `ulimit -l` limits,", why))
        return false;
    if (endpoint->choice->info->domain_attr->mr_mode & FI_MR_ENDPOINT &&
        !(succeeded(fi_mr_bind(made, &endpoint->handle->fid, 0), "fi_mr_bind", why) &&
          succeeded(fi_mr_enable(made), "fi_mr_enable", why))) {
        close_object(made);
        return false;
    }
    slab->registration = made;
    return true;
}

bool ofi_endpoint_grow(struct ofi_endpoint *endpoint, struct reason *why)
{
    struct ofi_slab *slab = aligned_alloc(_Alignof(struct ofi_slab), sizeof *slab);
    if (!slab)
        return refuse(why, "out of memory");
    slab->registration = NULL;
    if (endpoint->registers && !register_slab(endpoint, slab, why)) {
        free(slab);
        return false;
    }
    slab->next = endpoint->slabs;
    endpoint->slabs = slab;
    for (struct ofi_slot *slot = slab->slots; slot < slab->slots + OFI_SLAB_SLOTS; slot++) {
        slot->descriptor = slab->registration ? fi_mr_desc(slab->registration) : NULL;
        slot->operation =
            (struct ofi_operation){.endpoint = endpoint, .next = endpoint->free_slots};
        endpoint->free_slots = &slot->operation;
    }
    return true;
}

bool ofi_slabs_hold(const struct ofi_endpoint *endpoint, const void *base, size_t bytes)
{
    const struct ofi_slab *slab = endpoint->slabs;
    while (slab && !pages_hold(pages_around(slab, sizeof *slab), base, bytes))
        slab = slab->next;
    return slab;
}

/* Around the calls that move data. A software provider may open a socket in any of them. */
static void enter_provider(const struct ofi_endpoint *endpoint)
{
    ofi_caller = endpoint;
    if (!endpoint->choice->offloads)
        stdio_guard_begin();
}

static void leave_provider(const struct ofi_endpoint *endpoint)
{
    if (!endpoint->choice->offloads)
        stdio_guard_end();
    ofi_caller = NULL;
}

ssize_t ofi_try_posting(struct ofi_operation *operation)
{
    enter_provider(operation->endpoint);
    ssize_t result = operation->post(operation);
    leave_provider(operation->endpoint);
    return result;
}

static void delay(struct ofi_operation *operation)
{
    struct ofi_endpoint *endpoint = operation->endpoint;
    operation->next = NULL;
    *endpoint->last_delayed = operation;
    endpoint->last_delayed = &operation->next;
}

void ofi_post(struct ofi_operation *operation)
{
    if (ofi_try_posting(operation) != 0)
        delay(operation);
}

/* A peer that is slow to connect must not hold up the others, so each operation gets its turn. */
static bool post_delayed(struct ofi_endpoint *endpoint)
{
    bool moved = false;
    struct ofi_operation *operation = endpoint->delayed;
    endpoint->delayed = NULL;
    endpoint->last_delayed = &endpoint->delayed;
    for (struct ofi_operation *next; operation; operation = next) {
        next = operation->next;
        bool dead = operation->link && operation->link->dead;
        ssize_t result = dead ? -FI_ECANCELED : ofi_try_posting(operation);
        moved |= result != -FI_EAGAIN;
        if (result == -FI_EAGAIN)
            delay(operation);
        else if (result != 0)
            operation->complete(operation, 0, (int)-result);
    }
    return moved;
}

/* The entry has grown with libfabric's versions. An injected packet has no operation, so its
 * failure shows only as the silence of its link. */
static void read_error(struct ofi_endpoint *endpoint)
{
    struct {
        struct fi_cq_err_entry entry;
        uint64_t later_fields[4];
    } failed = {0};
    if (fi_cq_readerr(endpoint->completions, &failed.entry, 0) != 1)
        return;
    struct ofi_operation *operation = failed.entry.op_context;
    int error = abs(failed.entry.err);
    if (operation)
        operation->complete(operation, 0, error ? error : FI_EIO);
}

bool ofi_endpoint_poll(struct ofi_endpoint *endpoint)
{
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_READ];
    enter_provider(endpoint);
    ssize_t count = fi_cq_read(endpoint->completions, entries, COMPLETIONS_PER_READ);
    leave_provider(endpoint);
    for (ssize_t i = 0; i < count; i++) {
        struct ofi_operation *operation = entries[i].op_context;
        operation->complete(operation, entries[i].len, 0);
    }
    if (count == -FI_EAVAIL)
        read_error(endpoint);
    bool moved = count > 0 || count == -FI_EAVAIL;
    return (endpoint->delayed && post_delayed(endpoint)) || moved;
}
