/* Posting requests, and seeing them end.
 *
 * Requests end in order, so one completion stands for all before it. One is asked for only where
 * something waits for it, or the send queue would otherwise fill. */
#include <string.h>
#include <sys/param.h>

#include "transport/verbs_link.h"

enum { MOST_UNSIGNALLED = 32 };

/* The adapter's driver copies an inline packet before the post returns. */
static _Alignas(64) char inline_packet[MOST_INLINE];

/* Buffers can be stuck on the way to a peer that computes, so a rail that has none may add some. */
struct buffer *rail_spare_buffer(struct rail *rail)
{
    if (!rail->port->spare && !rail->buffers_held)
        verbs_port_grow_spares(rail->port);
    return rail->port->spare;
}

__attribute__((cold)) static void fail_to_post(struct rail *rail, int error)
{
    struct reason why;
    reason_write(&why, "%s refuses to send: %s", rail->port->name, strerror(error));
    rail_fail(rail, why.text);
}

void rail_post(struct rail *rail, struct ibv_send_wr *request, struct posted posted)
{
    struct verbs_port *port = rail->port;
    if (posted.buffer) {
        port->spare = posted.buffer->next;
        rail->buffers_held++;
    }
    if (rail->link->drains && rail_is_first(rail))
        posted.signalled = rail->link->link.backlog = true;
    posted.signalled |= posted.buffer || posted.access || ++rail->unsignalled == MOST_UNSIGNALLED;
    if (posted.signalled) {
        request->send_flags |= IBV_SEND_SIGNALED;
        rail->unsignalled = 0;
        port->completions_left--;
    }
    request->wr_id = (uintptr_t)rail;
    struct ibv_send_wr *refused;
    int error = ibv_post_send(rail->queue_pair, request, &refused);
    rail->posted[rail->posted_count++ % SEND_DEPTH] = posted;
    if (error)
        fail_to_post(rail, error);
}

/* No key is checked for a write of no bytes, and the peer hears nothing of it. */
void rail_probe(struct rail *rail)
{
    rail_post(rail, &(struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE},
              (struct posted){.signalled = true});
}

static void retire_one(struct rail *rail, const struct posted *posted)
{
    bool succeeded = rail->state != RAIL_DEAD;
    if (posted->destination && succeeded)
        memcpy(posted->destination, (void *)(uintptr_t)posted->buffer->whole.addr, posted->bytes);
    if (posted->buffer) {
        posted->buffer->next = rail->port->spare;
        rail->port->spare = posted->buffer;
        rail->buffers_held--;
    }
    rail->port->completions_left += posted->signalled;
    if (posted->access && succeeded)
        access_end_piece(posted->access);
}

/* Only a signalled request has anything to end. Ending it may post again, into the same slot. */
void rail_retire(struct rail *rail)
{
    while (rail->ended_count != rail->posted_count) {
        struct posted posted = rail->posted[rail->ended_count++ % SEND_DEPTH];
        if (posted.signalled) {
            retire_one(rail, &posted);
            return;
        }
    }
}

static bool may_send(const struct verbs_link *link)
{
    return link->rails[0]->state == RAIL_OPEN && rail_has_room(link->rails[0], 0);
}

bool link_give_credit(struct verbs_link *link)
{
    int batch = link->window / 2;
    for (; link->owed >= batch && may_send(link); link->owed -= batch)
        rail_post(link->rails[0], &(struct ibv_send_wr){.opcode = IBV_WR_SEND}, (struct posted){0});
    return link->owed < batch;
}

static char *packet_of(const struct verbs_link *link)
{
    return link->reserved ? (char *)(uintptr_t)link->reserved->whole.addr : inline_packet;
}

static bool reserve(struct link *base, size_t wanted, struct room *room)
{
    struct verbs_link *link = verbs_link_of(base);
    if (!link->credits || !may_send(link))
        return false;
    size_t bytes = MIN(wanted, (size_t)PAYLOAD_BYTES);
    bool fits_inline = PACKET_HEAD_BYTES + bytes <= link->rails[0]->inline_bytes;
    link->reserved = fits_inline ? NULL : rail_spare_buffer(link->rails[0]);
    if (!fits_inline && !link->reserved)
        return false;
    *room = (struct room){packet_of(link) + PACKET_HEAD_BYTES, bytes};
    return true;
}

static void commit(struct link *base, const void *head, const struct room *room, const void *source)
{
    struct verbs_link *link = verbs_link_of(base);
    struct buffer *buffer = link->reserved;
    char *packet = packet_of(link);
    memcpy(packet, head, PACKET_HEAD_BYTES);
    if (source)
        memcpy(room->payload, source, room->bytes);
    struct ibv_sge piece = {(uintptr_t)packet, (uint32_t)(PACKET_HEAD_BYTES + room->bytes),
                            buffer ? buffer->whole.lkey : 0};
    /* Clearing all of it would take longer than the rest. */
    struct ibv_send_wr request;
    request.next = NULL;
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND;
    request.send_flags = buffer ? 0 : IBV_SEND_INLINE;
    link->credits--;
    rail_post(link->rails[0], &request, (struct posted){.buffer = buffer});
}

const struct link_ops verbs_link_ops = {.reserve = reserve, .commit = commit};
