/* Making, joining and ending one reliable connection. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "locality/clock.h"
#include "transport/verbs_cm.h"
#include "transport/verbs_link.h"

enum {
    PACKET_NUMBERS = 1 << 24,
    LARGEST_MESSAGE = 1 << 30,
    RETRY_TIME_UNIT = 4096, /* nanoseconds */
    LONGEST_RETRY_TIME = 31,
    HOPS = 64,
    SUBNET_PREFIX_BYTES = 8,
};

uint8_t rail_retry_time(void)
{
    uint8_t code = LONGEST_RETRY_TIME;
    while (code > 1 && ((int64_t)RETRY_TIME_UNIT << code) * (RETRIES + 1) > verbs_setup.timeout)
        code--;
    return code;
}

static int own_receives(const struct rail *rail)
{
    return rail_is_first(rail) && !rail->port->shares_receives ? OWN_WINDOW + CREDIT_RECEIVES : 0;
}

/* No call tells how much an adapter takes inline, so ever less is tried. */
static bool create_queue_pair(struct rail *rail)
{
    struct verbs_port *port = rail->port;
    struct ibv_srq *shared = rail_is_first(rail) ? port->receives : NULL;
    for (uint32_t bytes = MOST_INLINE;; bytes = bytes > PACKET_HEAD_BYTES ? bytes * 3 / 4 : 0) {
        struct ibv_qp_init_attr wanted = {
            .send_cq = port->completions,
            .recv_cq = port->completions,
            .srq = shared,
            .cap = {.max_send_wr = SEND_DEPTH,
                    .max_recv_wr = shared ? 0 : (uint32_t)MAX(own_receives(rail), 1),
                    .max_send_sge = 1,
                    .max_recv_sge = shared ? 0 : 1,
                    .max_inline_data = bytes},
            .qp_type = IBV_QPT_RC,
        };
        if (!rail->cm)
            rail->queue_pair = ibv.create_qp(port->domain, &wanted);
        else if (!rdma.create_qp(rail->cm, port->domain, &wanted))
            rail->queue_pair = rail->cm->qp;
        rail->inline_bytes = MIN(wanted.cap.max_inline_data, (uint32_t)MOST_INLINE);
        if (rail->queue_pair || !bytes)
            return rail->queue_pair;
    }
}

static bool change_state(struct rail *rail, struct ibv_qp_attr *attributes, int which)
{
    errno = ibv.modify_qp(rail->queue_pair, attributes, IBV_QP_STATE | which);
    return errno == 0;
}

static bool initialize(struct rail *rail)
{
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = (uint16_t)rail->key_index,
        .port_num = (uint8_t)rail->port->facts->number,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                           (rail->port->has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    return change_state(rail, &attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

bool rail_post_receive(struct rail *rail, struct buffer *buffer)
{
    struct ibv_recv_wr request = {(uintptr_t)buffer | RECEIVE_TAG, NULL, &buffer->whole, 1};
    struct ibv_recv_wr *refused;
    buffer->rail = rail;
    errno = ibv_post_recv(rail->queue_pair, &request, &refused);
    return errno == 0;
}

static bool post_own_receives(struct rail *rail)
{
    struct buffer *buffer = verbs_port_new_buffers(rail->port, own_receives(rail));
    if (!buffer)
        return false;
    while (buffer && rail_post_receive(rail, buffer))
        buffer = buffer->next;
    return !buffer;
}

bool rail_make_queue_pair(struct rail *rail, struct reason *why)
{
    struct verbs_port *port = rail->port;
    if (own_receives(rail) && port->completions_left < port->most_completions / 4)
        return refuse(why, "%s has as many connections as it can take", port->name);
    if (!create_queue_pair(rail))
        return verbs_port_refuse(port, "a queue pair", why);
    struct rail **bucket = &port->rails[rail->queue_pair->qp_num % RAIL_BUCKETS];
    rail->next_in_bucket = *bucket;
    *bucket = rail;
    port->completions_left -= own_receives(rail);
    port->rail_count++;
    verbs_port_start_polling(port);
    if (!rail->cm && !initialize(rail))
        return verbs_port_refuse(port, "a queue pair", why);
    return !own_receives(rail) || post_own_receives(rail) ||
           verbs_port_refuse(port, "buffers", why);
}

bool rail_make(struct rail *rail, struct reason *why)
{
    struct verbs_port *port = rail->port;
    if (!verbs_port_open(port, why) ||
        (rail_is_first(rail) && !verbs_port_start_receiving(port, why)))
        return false;
    struct rail_offer *offer = &rail->mine;
    if (port->listener) {
        cm_make(rail);
    } else if (rail_make_queue_pair(rail, why)) {
        offer->queue_pair = rail->queue_pair->qp_num;
        proof_random(&offer->first_packet, sizeof offer->first_packet);
        offer->first_packet %= PACKET_NUMBERS;
    } else {
        return false;
    }
    offer->largest_message = MIN(port->link.max_msg_sz, (uint32_t)LARGEST_MESSAGE);
    offer->mtu = (uint8_t)port->link.active_mtu;
    offer->read_depth = port->read_depth;
    offer->needs_global_route = port->link.flags & IBV_QPF_GRH_REQUIRED;
    offer->has_atomics = port->has_atomics;
    offer->is_made = true;
    return true;
}

/* RoCE always needs the global header, and so does a virtual function on InfiniBand. */
static struct ibv_ah_attr path_of(const struct rail *rail)
{
    const struct port *facts = rail->port->facts;
    const struct port_address *theirs = &rail->their_address;
    struct ibv_ah_attr path = {
        .grh = {.sgid_index = (uint8_t)facts->gid_index,
                .hop_limit = HOPS,
                .traffic_class = verbs_setup.traffic_class},
        .dlid = theirs->lid,
        .sl = verbs_setup.service_level,
        .is_global = theirs->kind != PORT_INFINIBAND || rail->mine.needs_global_route ||
                     rail->theirs.needs_global_route ||
                     memcmp(facts->address.gid, theirs->gid, SUBNET_PREFIX_BYTES) != 0,
        .port_num = (uint8_t)facts->number,
    };
    memcpy(path.grh.dgid.raw, theirs->gid, sizeof theirs->gid);
    return path;
}

/* On RoCE, the kernel gives the peer one second to answer ARP, which a busy network may not keep.
 */
static bool start_receiving(struct rail *rail, struct ibv_qp_attr *attributes)
{
    int64_t tries_left = rail_is_first(rail) ? verbs_setup.timeout / 3 / SECOND : 0;
    while (!change_state(rail, attributes,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))
        if (errno != ETIMEDOUT || tries_left-- == 0)
            return false;
    return true;
}

static bool connect_directly(struct rail *rail)
{
    uint8_t read_depth = MIN(rail->mine.read_depth, rail->theirs.read_depth);
    struct ibv_qp_attr to_receive = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = MIN(rail->mine.mtu, rail->theirs.mtu),
        .rq_psn = rail->theirs.first_packet,
        .dest_qp_num = rail->theirs.queue_pair,
        .ah_attr = path_of(rail),
        .max_dest_rd_atomic = read_depth,
        .min_rnr_timer = RETRY_PAUSE,
    };
    struct ibv_qp_attr to_send = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = rail->mine.first_packet,
        .max_rd_atomic = read_depth,
        .timeout = rail_retry_time(),
        .retry_cnt = RETRIES,
        .rnr_retry = RETRY_FOR_EVER,
    };
    return start_receiving(rail, &to_receive) &&
           change_state(rail, &to_send,
                        IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                            IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
}

bool rail_join(struct rail *rail, struct reason *why)
{
    if (rail->port->listener)
        return cm_join(rail, why);
    if (!connect_directly(rail)) {
        int error = errno;
        char gid[PORT_GID_TEXT_SIZE];
        port_gid_text(&rail->their_address, gid);
        return refuse(why, "%s cannot reach %s: %s", rail->port->name, gid, strerror(error));
    }
    rail->state = rail_is_first(rail) ? RAIL_OPEN : RAIL_JOINED;
    return true;
}

void rail_abandon(struct rail *rail)
{
    if (rail->state == RAIL_DEAD)
        return;
    rail->state = RAIL_DEAD;
    cm_forget(rail);
    if (rail->queue_pair)
        change_state(rail, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    links_need_sweeping();
}

void rail_fail(struct rail *rail, const char *why)
{
    struct verbs_link *link = rail->link;
    bool matters = rail->state == RAIL_OPEN || (rail_is_first(rail) && rail->state != RAIL_DEAD);
    rail_abandon(rail);
    if (!matters || link->state != LINK_ALIVE)
        return;
    reason_write(&link->why, "%s", why);
    link->state = LINK_FAILING;
    link_needs_attention(link);
}

static void destroy_queue_pair(struct rail *rail)
{
    struct verbs_port *port = rail->port;
    struct rail **place = &port->rails[rail->queue_pair->qp_num % RAIL_BUCKETS];
    while (*place != rail)
        place = &(*place)->next_in_bucket;
    *place = rail->next_in_bucket;
    if (rail->cm)
        rdma.destroy_qp(rail->cm);
    else
        ibv.destroy_qp(rail->queue_pair);
    rail->queue_pair = NULL;
    while (rail->ended_count != rail->posted_count)
        rail_retire(rail);
    port->completions_left += own_receives(rail);
    port->rail_count--;
}

void rail_destroy(struct rail *rail)
{
    rail->state = RAIL_DEAD;
    cm_forget(rail);
    if (rail->queue_pair)
        destroy_queue_pair(rail);
    if (rail->cm)
        rdma.destroy_id(rail->cm);
    rail->cm = NULL;
}
