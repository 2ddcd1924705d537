#include "p2p/zero_copy.h"

#include <stdlib.h>

#include "p2p/protocol.h"
#include "p2p/ticket.h"
#include "rma/alloc_mem.h"
#include "runtime/error.h"
#include "transport/region_cache.h"

struct reading {
    struct remote_access access;
    struct transfer *receive;
    transfer_callback *finish;
};

struct region *zero_copy_region(const void *base, size_t bytes)
{
    if (bytes <= LARGEST_COPY || bytes > (size_t)settings.verbs_pin_limit)
        return NULL;
    return region_cache_find(base, bytes,
                             alloc_mem_holds(base, bytes) ? MEMORY_OF_LIBRARY : MEMORY_OF_PROGRAM);
}

/* A held region around the first `bytes` of a transfer's buffer, or NULL. */
static struct region *region_for(const struct transfer *transfer, size_t bytes)
{
    if (transfer->gpu)
        return bytes > LARGEST_COPY ? gpu_transfer_region(transfer, bytes) : NULL;
    return transfer->data.type ? NULL : zero_copy_region(transfer->data.base, bytes);
}

struct region *zero_copy_offer(const struct transfer *send, struct keyed_offer *offer)
{
    struct link *link = send->channel->link;
    struct region *region = region_for(send, send->data.bytes);
    if (region && link->memory->expose(link, region, &offer->keys)) {
        offer->offer.address = (uintptr_t)send->data.base;
        return region;
    }
    region_release(region);
    return NULL;
}

static void on_read(struct remote_access *access)
{
    struct reading *reading = container_of(access, struct reading, access);
    struct transfer *receive = reading->receive;
    region_release(access->region);
    ticket_end(receive->ticket);
    receive->moved = receive->outcome.bytes;
    reading->finish(receive);
    free(reading);
}

bool zero_copy_accept(struct transfer *receive, const void *keys, transfer_callback *finish)
{
    struct link *link = receive->channel->link;
    struct region *region = !receive->peer_address || receive->kernel
                                ? NULL
                                : region_for(receive, receive->outcome.bytes);
    if (!region)
        return false;
    struct reading *reading = allocate_or_abort(sizeof *reading);
    *reading = (struct reading){{.action = REMOTE_READ,
                                 .local = receive->data.base,
                                 .region = region,
                                 .address = receive->peer_address,
                                 .bytes = receive->outcome.bytes,
                                 .done = on_read},
                                receive,
                                finish};
    memcpy(&reading->access.keys, keys, sizeof reading->access.keys);
    /* No packet names the ticket, but it keeps the job from ending before the read has. */
    receive->ticket = ticket_issue(receive);
    receive->state = RECEIVE_GRANTED;
    if (link->memory->start(link, &reading->access))
        return true;
    ticket_end(receive->ticket);
    region_release(region);
    free(reading);
    return false;
}
