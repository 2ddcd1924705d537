/* Packets as untagged messages, which land in buffers that all peers share. */
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "transport/ofi_endpoint.h"

enum {
    MOST_RECEIVES = 64,
    SLOTS_PER_LINK = 16, /* so that a peer that computes ties up only so much */
    SMALL_FRAME = 2048,  /* no adapter needs the host's help to finish sending this much */
};

struct ofi_held {
    struct ofi_held *next;
    struct ofi_frame frame;
    char payload[];
};

static struct ofi_slot *take_slot(struct ofi_endpoint *endpoint)
{
    struct ofi_operation *operation = endpoint->free_slots;
    endpoint->free_slots = operation->next;
    return (struct ofi_slot *)operation;
}

void ofi_update_backlog(struct ofi_link *link)
{
    link->link.backlog = link->holding_back > 0 || (link->drains && link->slots > 0);
}

static void count_backlog(struct ofi_slot *slot, bool holds_back)
{
    struct ofi_link *link = slot->operation.link;
    link->holding_back += (unsigned)holds_back - slot->holds_back;
    ofi_update_backlog(link);
    slot->holds_back = holds_back;
}

static ssize_t post_send(struct ofi_operation *operation)
{
    struct ofi_slot *slot = (struct ofi_slot *)operation;
    size_t bytes = sizeof slot->frame + slot->frame.bytes;
    ssize_t result = fi_send(operation->endpoint->handle, &slot->frame, bytes, slot->descriptor,
                             operation->link->address, operation);
    count_backlog(slot, result != 0 || bytes > SMALL_FRAME || !operation->link->choice->offloads);
    return result;
}

static void complete_send(struct ofi_operation *operation, size_t bytes, int error)
{
    (void)bytes;
    struct ofi_link *link = operation->link;
    link->slots--;
    count_backlog((struct ofi_slot *)operation, false);
    operation->endpoint->sending--;
    operation->next = operation->endpoint->free_slots;
    operation->endpoint->free_slots = operation;
    if (error)
        ofi_link_lose(link, libfabric.strerror(error));
}

/* Slots that are under way will come back, so a shortage is an error only without any. */
static bool reserve(struct link *base, size_t wanted, struct room *room)
{
    struct ofi_link *link = (struct ofi_link *)base;
    struct ofi_endpoint *endpoint = link->endpoint;
    struct reason why;
    if (!link->joined || link->dead || link->slots == SLOTS_PER_LINK)
        return false;
    if (!endpoint->free_slots && !ofi_endpoint_grow(endpoint, &why)) {
        if (!endpoint->sending)
            link->events->starved(why.text);
        return false;
    }
    *room = (struct room){((struct ofi_slot *)endpoint->free_slots)->payload,
                          wanted < link->most_payload ? wanted : link->most_payload};
    return true;
}

/* An injected packet needs no completion, and leaves its slot free. Only a completion shows that a
 * packet to another job has left before this one ends. */
static void commit(struct link *base, const void *head, const struct room *room, const void *source)
{
    struct ofi_link *link = (struct ofi_link *)base;
    struct ofi_endpoint *endpoint = link->endpoint;
    struct ofi_slot *slot = (struct ofi_slot *)endpoint->free_slots;
    slot->frame.token = link->their_token;
    slot->frame.sequence = link->next_out++;
    slot->frame.bytes = (uint32_t)room->bytes;
    memcpy(slot->frame.head, head, sizeof slot->frame.head);
    if (source)
        memcpy(slot->payload, source, room->bytes);
    size_t bytes = sizeof slot->frame + room->bytes;
    if (link->choice->offloads && !link->foreign &&
        bytes <= link->choice->info->tx_attr->inject_size && bytes <= SMALL_FRAME &&
        fi_inject(endpoint->handle, &slot->frame, bytes, link->address) == 0)
        return;
    take_slot(endpoint);
    slot->operation.post = post_send;
    slot->operation.complete = complete_send;
    slot->operation.link = link;
    slot->holds_back = false;
    link->slots++;
    endpoint->sending++;
    ofi_post(&slot->operation);
}

const struct link_ops ofi_packet_ops = {.reserve = reserve, .commit = commit};

static void deliver(struct ofi_link *link, const struct ofi_frame *frame, const void *payload)
{
    link->next_in++;
    link->events->packet(link->link.owner, frame->head, payload, frame->bytes);
}

/* It is copied, since the packet that it waits for may need its slot. */
static void hold(struct ofi_link *link, const struct ofi_slot *slot)
{
    struct ofi_held *held = malloc(sizeof *held + slot->frame.bytes);
    if (!held) {
        link->events->starved("out of memory");
        return;
    }
    held->frame = slot->frame;
    memcpy(held->payload, slot->payload, slot->frame.bytes);
    struct ofi_held **place =
        link->last_held && (int32_t)(held->frame.sequence - link->last_held->frame.sequence) > 0
            ? &link->last_held->next
            : &link->held;
    while (*place && (int32_t)(held->frame.sequence - (*place)->frame.sequence) > 0)
        place = &(*place)->next;
    held->next = *place;
    *place = held;
    if (!held->next)
        link->last_held = held;
}

static struct ofi_held *take_held(struct ofi_link *link)
{
    struct ofi_held *held = link->held;
    link->held = held->next;
    if (!link->held)
        link->last_held = NULL;
    return held;
}

void ofi_discard_held(struct ofi_link *link)
{
    while (link->held)
        free(take_held(link));
}

/* Anybody on the fabric can send to the endpoint, but only a peer knows a link's token. */
static void accept_packet(const struct ofi_slot *slot, size_t bytes)
{
    struct ofi_link *link = bytes >= sizeof slot->frame ? ofi_link_find(slot->frame.token) : NULL;
    if (!link)
        return;
    if (bytes != sizeof slot->frame + slot->frame.bytes) {
        ofi_link_lose(link, "a packet arrived with the wrong length");
        return;
    }
    if (slot->frame.sequence != link->next_in) {
        hold(link, slot);
        return;
    }
    deliver(link, &slot->frame, slot->payload);
    while (link->held && link->held->frame.sequence == link->next_in) {
        struct ofi_held *held = take_held(link);
        deliver(link, &held->frame, held->payload);
        free(held);
    }
}

/* A receive has no link to lose, so whatever keeps it from being posted is waited out. */
static ssize_t post_receive(struct ofi_operation *operation)
{
    struct ofi_slot *slot = (struct ofi_slot *)operation;
    size_t most = operation->endpoint->choice->info->ep_attr->max_msg_size;
    ssize_t result = fi_recv(operation->endpoint->handle, &slot->frame,
                             most < OFI_FRAME_BYTES ? most : OFI_FRAME_BYTES, slot->descriptor,
                             FI_ADDR_UNSPEC, operation);
    return result == 0 ? 0 : -FI_EAGAIN;
}

/* A packet that is lost here leaves a gap, behind which its link falls silent. */
static void complete_receive(struct ofi_operation *operation, size_t bytes, int error)
{
    if (!error)
        accept_packet((struct ofi_slot *)operation, bytes);
    ofi_post(operation);
}

/* Half of the queue is left to large messages. */
bool ofi_start_receiving(struct ofi_endpoint *endpoint, struct reason *why)
{
    size_t half = (endpoint->choice->info->rx_attr->size + 1) / 2;
    for (size_t i = 0; i < MOST_RECEIVES && i < half; i++) {
        if (!endpoint->free_slots && !ofi_endpoint_grow(endpoint, why))
            return false;
        struct ofi_operation *operation = &take_slot(endpoint)->operation;
        operation->post = post_receive;
        operation->complete = complete_receive;
        ofi_post(operation);
    }
    return endpoint->free_slots || ofi_endpoint_grow(endpoint, why);
}
