#include "transport/verbs_port.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "locality/stdio_guard.h"
#include "transport/verbs_cm.h"
#include "transport/wakeup.h"

enum {
    SHARED_RECEIVES = 256,
    SLAB_BUFFERS = 64,
    MOST_SEND_SLABS = 16,
    DEEPEST_READS = 16,
    /* One less than a power of two, since drivers add one and round up. */
    COMPLETIONS = 8191,
    COMPLETIONS_WITHOUT_SHARING = 65535,
};

struct slab {
    struct slab *next;
    struct ibv_mr *registration;
    struct buffer buffers[];
};

struct verbs_setup verbs_setup;

bool verbs_port_refuse(const struct verbs_port *port, const char *what, struct reason *why)
{
    int error = errno;
    size_t limit = verbs_lock_limit();
    if (limit != SIZE_MAX && (error == ENOMEM || error == EPERM))
        return refuse(why, "%s cannot make %s with %zu KiB of locked memory: %s", port->name, what,
                      limit >> 10, VERBS_LOCK_REMEDY);
    return refuse(why, "%s cannot make %s: %s", port->name, what, strerror(error));
}

/* A child has no use for the memory, and an old kernel would give the parent other pages. */
static struct ibv_mr *map_registered(struct verbs_port *port, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_DONTFORK);
    /* iWARP answers a read with a write. */
    bool is_iwarp = port->facts->address.kind == PORT_IWARP;
    struct ibv_mr *registration =
        ibv.reg_mr(port->domain, memory, bytes,
                   IBV_ACCESS_LOCAL_WRITE | (is_iwarp ? IBV_ACCESS_REMOTE_WRITE : 0));
    if (!registration)
        munmap(memory, bytes);
    return registration;
}

struct buffer *verbs_port_new_buffers(struct verbs_port *port, int count)
{
    struct slab *slab = malloc(sizeof *slab + (size_t)count * sizeof(struct buffer));
    struct ibv_mr *memory = slab ? map_registered(port, (size_t)count * BUFFER_BYTES) : NULL;
    if (!memory) {
        free(slab);
        return NULL;
    }
    *slab = (struct slab){port->slabs, memory};
    port->slabs = slab;
    for (int i = 0; i < count; i++)
        slab->buffers[i] = (struct buffer){
            .whole = {(uintptr_t)memory->addr + (size_t)i * BUFFER_BYTES, BUFFER_BYTES,
                      memory->lkey},
            .next = i + 1 < count ? &slab->buffers[i + 1] : NULL,
        };
    return slab->buffers;
}

bool verbs_port_grow_spares(struct verbs_port *port)
{
    if (port->send_slabs == MOST_SEND_SLABS)
        return false;
    port->spare = verbs_port_new_buffers(port, SLAB_BUFFERS);
    port->send_slabs = port->spare ? port->send_slabs + 1 : MOST_SEND_SLABS;
    return port->spare;
}

static bool open_context(struct verbs_port *port, struct reason *why)
{
    if (verbs_port_needs_cm(&port->facts->address, verbs_setup.wants_cm))
        return cm_open_port(port, why);
    struct ibv_device **devices = ibv.get_device_list(NULL), **device = devices;
    while (device && *device && strcmp(ibv.get_device_name(*device), port->facts->device) != 0)
        device++;
    if (!device || !*device)
        reason_write(why,
                     "rdma-core does not offer %s: its file in /dev/infiniband or its driver is "
                     "missing",
                     port->facts->device);
    else if (!(port->context = ibv.open_device(*device)))
        reason_write(why, "%s cannot be opened: %m", port->facts->device);
    if (devices)
        ibv.free_device_list(devices);
    return port->context;
}

/* Senders share more than there are receive buffers, and count on being told to wait when those run
 * out. iWARP would end the connection instead. */
static bool learn_limits(struct verbs_port *port, struct reason *why)
{
    struct ibv_device_attr device;
    if (ibv.query_device(port->context, &device) ||
        ibv.query_port(port->context, (uint8_t)port->facts->number, (void *)&port->link))
        return refuse(why, "%s cannot be queried: %m", port->name);
    if (port->link.state != IBV_PORT_ACTIVE)
        return refuse(why, "%s is not active", port->name);
    port->read_depth =
        (uint8_t)MIN(MIN(device.max_qp_rd_atom, device.max_qp_init_rd_atom), DEEPEST_READS);
    port->has_atomics = device.atomic_cap != IBV_ATOMIC_NONE;
    port->shares_receives = port->facts->address.kind != PORT_IWARP && device.max_srq > 0 &&
                            device.max_srq_wr >= SHARED_RECEIVES;
    port->most_completions =
        MIN(device.max_cqe, port->shares_receives ? COMPLETIONS : COMPLETIONS_WITHOUT_SHARING);
    /* The rest is for shared receives, and for what a connection that fails has outstanding. */
    port->completions_left = port->most_completions / 4 * 3;
    return true;
}

static bool make_queues(struct verbs_port *port, struct reason *why)
{
    if (!(port->domain = ibv.alloc_pd(port->context)))
        return verbs_port_refuse(port, "a protection domain", why);
    if (!(port->channel = ibv.create_comp_channel(port->context)))
        return verbs_port_refuse(port, "a completion channel", why);
    fcntl(port->channel->fd, F_SETFL, O_NONBLOCK);
    fcntl(port->context->async_fd, F_SETFL, O_NONBLOCK);
    port->completions =
        ibv.create_cq(port->context, port->most_completions, NULL, port->channel, 0);
    if (!port->completions)
        return verbs_port_refuse(port, "a completion queue", why);
    return verbs_port_grow_spares(port) || verbs_port_refuse(port, "buffers", why);
}

bool verbs_port_open(struct verbs_port *port, struct reason *why)
{
    if (port->state == PORT_CLOSED) {
        struct reason *failure = &port->why_broken;
        snprintf(port->name, sizeof port->name, "%s:%d", port->facts->device,
                 (uint8_t)port->facts->number);
        bool opened = STDIO_GUARDED(ibv_calls_load(failure) && open_context(port, failure) &&
                                    learn_limits(port, failure) && make_queues(port, failure));
        if (!opened)
            verbs_port_close(port);
        port->state = opened ? PORT_OPEN : PORT_BROKEN;
    }
    if (port->state == PORT_BROKEN)
        *why = port->why_broken;
    return port->state == PORT_OPEN;
}

void verbs_port_repost_receives(struct verbs_port *port)
{
    while (port->emptied) {
        struct ibv_recv_wr requests[REPOST_BATCH], *refused;
        int count = 0;
        for (; port->emptied && count < REPOST_BATCH; port->emptied = port->emptied->next, count++)
            requests[count] = (struct ibv_recv_wr){(uintptr_t)port->emptied | RECEIVE_TAG,
                                                   &requests[count + 1], &port->emptied->whole, 1};
        requests[count - 1].next = NULL;
        /* It has room for all of them, so only a broken adapter refuses, which has its event. */
        ibv_post_srq_recv(port->receives, requests, &refused);
    }
    port->emptied_count = 0;
}

bool verbs_port_start_receiving(struct verbs_port *port, struct reason *why)
{
    if (port->receives || !port->shares_receives)
        return true;
    if (!port->emptied && !(port->emptied = verbs_port_new_buffers(port, SHARED_RECEIVES)))
        return verbs_port_refuse(port, "buffers", why);
    struct ibv_srq_init_attr wanted = {.attr = {.max_wr = SHARED_RECEIVES, .max_sge = 1}};
    if (!(port->receives = ibv.create_srq(port->domain, &wanted)))
        return verbs_port_refuse(port, "a shared receive queue", why);
    verbs_port_repost_receives(port);
    return true;
}

/* A link that goes down may come back while the connections still retry, so that is no failure. */
bool verbs_port_take_events(struct verbs_port *port)
{
    bool was_open = port->state == PORT_OPEN;
    for (struct ibv_async_event event; !ibv.get_async_event(port->context, &event);) {
        enum ibv_event_type type = event.event_type;
        if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR ||
            type == IBV_EVENT_SRQ_ERR) {
            reason_write(&port->why_broken, "%s has failed: %s", port->name,
                         ibv.event_type_str(type));
            port->state = PORT_BROKEN;
        }
        ibv.ack_async_event(&event);
    }
    return was_open && port->state == PORT_BROKEN;
}

/* The request covers only later completions, but the rank polls once more before it sleeps. */
void verbs_port_arm(struct verbs_port *port)
{
    struct ibv_cq *queue;
    for (void *unused; !ibv.get_cq_event(port->channel, &queue, &unused);)
        ibv.ack_cq_events(queue, 1);
    ibv_req_notify_cq(port->completions, 0);
    wakeup_arm(port->channel->fd);
}

static void free_slabs(struct verbs_port *port)
{
    for (struct slab *slab; (slab = port->slabs); free(slab)) {
        struct ibv_mr memory = *slab->registration;
        port->slabs = slab->next;
        ibv.dereg_mr(slab->registration);
        munmap(memory.addr, memory.length);
    }
}

void verbs_port_close(struct verbs_port *port)
{
    if (port->receives)
        ibv.destroy_srq(port->receives);
    if (port->completions)
        ibv.destroy_cq(port->completions);
    if (port->channel)
        ibv.destroy_comp_channel(port->channel);
    free_slabs(port);
    if (port->domain)
        ibv.dealloc_pd(port->domain);
    if (port->listener)
        cm_close_port(port);
    else if (port->context)
        ibv.close_device(port->context);
    *port = (struct verbs_port){
        .facts = port->facts, .index = port->index, .why_broken = port->why_broken};
}

bool verbs_try(const struct port *facts, struct reason *why, struct reason *remedy)
{
    size_t limit = verbs_lock_limit();
    if (!ibv_calls_load(why))
        return refuse(remedy, "install rdma-core (libibverbs1, ibverbs-providers and librdmacm1)");
    if (limit < VERBS_LOCKED_BYTES) {
        reason_write(why, "locked memory is limited to %zu KiB", limit >> 10);
        return refuse(remedy, VERBS_LOCK_REMEDY);
    }
    struct verbs_port port = {.facts = facts};
    bool works = verbs_port_open(&port, why) && verbs_port_start_receiving(&port, why);
    verbs_port_close(&port);
    cm_stop();
    return works || refuse(remedy, "install ibverbs-providers, and give a container "
                                   "`--device /dev/infiniband --network host`");
}
