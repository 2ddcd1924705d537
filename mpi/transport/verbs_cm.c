#include "transport/verbs_cm.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/param.h>

#include "locality/clock.h"
#include "transport/wakeup.h"

enum { BACKLOG = 1024 };

struct rail *cm_connecting;
static struct rdma_event_channel *events;

static int timeout_ms(void)
{
    return (int)(verbs_setup.timeout / MILLISECOND);
}

/* A GID of RoCE v2, or what stands for one on iWARP, is one of the port's IP addresses. */
static bool may_belong(const struct port_address *port, const union socket_address *address)
{
    struct in6_addr gid;
    memcpy(&gid, port->gid, sizeof gid);
    bool is_known = port->kind == PORT_IWARP || port->gid_kind == PORT_GID_ROCE_V2;
    if (address->any.sa_family == AF_INET6)
        return !is_known || IN6_ARE_ADDR_EQUAL(&gid, &address->ipv6.sin6_addr);
    return address->any.sa_family == AF_INET &&
           (!is_known ||
            (IN6_IS_ADDR_V4MAPPED(&gid) && gid.s6_addr32[3] == address->ipv4.sin_addr.s_addr));
}

static bool is_on(const struct rdma_cm_id *id, const struct verbs_port *port)
{
    return id->verbs && id->port_num == port->facts->number &&
           strcmp(ibv.get_device_name(id->verbs->device), port->facts->device) == 0;
}

static void try_listening(struct verbs_port *port, struct sockaddr *address)
{
    struct rdma_cm_id *id;
    if (rdma.create_id(events, &id, NULL, RDMA_PS_TCP))
        return;
    if (!rdma.bind_addr(id, address) && is_on(id, port) && !rdma.listen(id, BACKLOG)) {
        port->listener = id;
        port->context = id->verbs;
    } else {
        rdma.destroy_id(id);
    }
}

bool cm_open_port(struct verbs_port *port, struct reason *why)
{
    if (!rdma_calls_load(why))
        return false;
    if (!events && !(events = rdma.create_event_channel()))
        return refuse(why, "/dev/infiniband/rdma_cm cannot be opened: %m");
    fcntl(events->fd, F_SETFL, O_NONBLOCK);
    struct ifaddrs *all;
    if (getifaddrs(&all))
        return refuse(why, "cannot list the network interfaces: %m");
    for (const struct ifaddrs *each = all; each && !port->listener; each = each->ifa_next)
        if (each->ifa_addr && may_belong(&port->facts->address, (void *)each->ifa_addr))
            try_listening(port, each->ifa_addr);
    freeifaddrs(all);
    return port->listener || refuse(why, "%s has no IP address for rdma_cm", port->name);
}

void cm_close_port(struct verbs_port *port)
{
    rdma.destroy_id(port->listener);
}

/* The call may come before this side has joined. */
void cm_make(struct rail *rail)
{
    memcpy(&rail->mine.listener, rdma_get_local_addr(rail->port->listener),
           sizeof rail->mine.listener);
    proof_random(&rail->mine.token, sizeof rail->mine.token);
    rail->next_connecting = cm_connecting;
    cm_connecting = rail;
}

void cm_forget(struct rail *rail)
{
    struct rail **place = &cm_connecting;
    while (*place && *place != rail)
        place = &(*place)->next_connecting;
    if (*place)
        *place = rail->next_connecting;
}

/* Kernels that lack an option keep their own value. */
static void set_options(struct rdma_cm_id *id)
{
    uint8_t retry_time = rail_retry_time();
    rdma.set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &retry_time, sizeof retry_time);
    if (verbs_setup.traffic_class)
        rdma.set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &verbs_setup.traffic_class,
                        sizeof verbs_setup.traffic_class);
}

bool cm_join(struct rail *rail, struct reason *why)
{
    if (rail->link->leads)
        return true;
    union socket_address from = rail->mine.listener, to = rail->theirs.listener;
    from.ipv4.sin_port = 0;
    if (to.any.sa_family == AF_INET6)
        to.ipv6.sin6_scope_id = from.ipv6.sin6_scope_id;
    if (rdma.create_id(events, &rail->cm, rail, RDMA_PS_TCP))
        return verbs_port_refuse(rail->port, "an rdma_cm identifier", why);
    set_options(rail->cm);
    return !rdma.resolve_addr(rail->cm, &from.any, &to.any, timeout_ms()) ||
           refuse(why, "%s has no way to the peer's address: %m", rail->port->name);
}

static struct rdma_conn_param terms_with(const struct rail *rail, uint8_t their_read_depth)
{
    uint8_t read_depth = MIN(rail->mine.read_depth, their_read_depth);
    return (struct rdma_conn_param){.responder_resources = read_depth,
                                    .initiator_depth = read_depth,
                                    .retry_count = RETRIES,
                                    .rnr_retry_count = RETRY_FOR_EVER};
}

static bool call(struct rail *rail, struct reason *why)
{
    struct rdma_conn_param terms = terms_with(rail, rail->theirs.read_depth);
    terms.private_data = &rail->theirs.token;
    terms.private_data_len = sizeof rail->theirs.token;
    return rail_make_queue_pair(rail, why) &&
           (!rdma.connect(rail->cm, &terms) || verbs_port_refuse(rail->port, "a connection", why));
}

static struct rail *rail_called(const struct rdma_cm_event *event)
{
    const struct rdma_conn_param *terms = &event->param.conn;
    struct rail *rail = terms->private_data_len >= sizeof(struct nonce) ? cm_connecting : NULL;
    while (rail && (rail->cm || rail->port->listener != event->listen_id ||
                    memcmp(&rail->mine.token, terms->private_data, sizeof(struct nonce)) != 0))
        rail = rail->next_connecting;
    return rail;
}

static bool answer(struct rail *rail, const struct rdma_cm_event *event, struct reason *why)
{
    struct rdma_conn_param terms = terms_with(rail, event->param.conn.initiator_depth);
    rail->cm = event->id;
    rail->cm->context = rail;
    set_options(rail->cm);
    return rail_make_queue_pair(rail, why) &&
           (!rdma.accept(rail->cm, &terms) || verbs_port_refuse(rail->port, "a connection", why));
}

/* On iWARP the caller has to send first. So it starts out owing credit, and the side that leads
 * opens its first rail only when that arrives. */
static void establish(struct rail *rail)
{
    struct verbs_link *link = rail->link;
    cm_forget(rail);
    /* rdma_cm's own pause is 655 ms. iWARP has none, and refuses. */
    ibv.modify_qp(rail->queue_pair, &(struct ibv_qp_attr){.min_rnr_timer = RETRY_PAUSE},
                  IBV_QP_MIN_RNR_TIMER);
    if (!rail_is_first(rail)) {
        rail->state = RAIL_PROBING;
        rail_probe(rail);
    } else if (!link->leads) {
        rail->state = RAIL_OPEN;
        link->owed += link->window / 2;
        link_give_credit(link);
    }
}

static bool advance(struct rail *rail, const struct rdma_cm_event *event, struct reason *why)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        return !rdma.resolve_route(rail->cm, timeout_ms()) ||
               verbs_port_refuse(rail->port, "a route", why);
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return call(rail, why);
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        return answer(rail, event, why);
    case RDMA_CM_EVENT_ESTABLISHED:
        establish(rail);
        return true;
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
    case RDMA_CM_EVENT_DISCONNECTED: /* the peer's last packets may not have been polled yet */
        return true;
    default:
        return refuse(why, "%s has no connection to the peer: %s (%d)", rail->port->name,
                      rdma.event_str(event->event), event->status);
    }
}

/* An identifier cannot be destroyed before its event is acknowledged. */
static void handle(struct rdma_cm_event *event)
{
    struct rdma_cm_id *id = event->id;
    bool is_call = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
    struct rail *rail = is_call ? rail_called(event) : id->context;
    struct reason why;
    if (rail && rail->state != RAIL_DEAD && !advance(rail, event, &why))
        rail_fail(rail, why.text);
    rdma.ack_cm_event(event);
    if (is_call && (!rail || rail->state == RAIL_DEAD))
        rdma.reject(id, NULL, 0);
    if (is_call && !rail)
        rdma.destroy_id(id);
}

bool cm_poll(void)
{
    bool moved = false;
    for (struct rdma_cm_event *event; events && !rdma.get_cm_event(events, &event); moved = true)
        handle(event);
    return moved;
}

void cm_arm(void)
{
    if (events)
        wakeup_arm(events->fd);
}

void cm_stop(void)
{
    if (events)
        rdma.destroy_event_channel(events);
    events = NULL;
}
