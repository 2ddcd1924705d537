#include "rma/server.h"

#include <stdlib.h>

#include "gpu/order.h"
#include "p2p/p2p.h"
#include "rma/errand.h"
#include "rma/order.h"
#include "stuck/wait.h"

/* An order that has arrived, with whatever has followed it so far. */
struct duty {
    struct duty *next;
    struct win *win;
    int origin;
    enum { NEEDS_DESCRIPTION, NEEDS_PLACE, NEEDS_DATA, READY } stage;
    struct transfer body;
    struct task resume;
    char *buffer;      /* of the description or data that came as a body */
    struct data there; /* holds its datatype */
    bool refused;
    bool follows_gpu; /* it arrived before a wait for the GPU's default stream began */
    struct gpu_order gpu;
    struct order order;
    char rest[];
};

struct client {
    struct duty *first, *last;
    bool refused; /* an order of its that has no answer */
    bool exclusive, waiting;
    uint64_t ticket;
    struct client *next_waiting;
};

struct server {
    struct win *win;
    struct transfer receive;
    struct task serve;
    bool stopped;
    struct client *first_waiting, *last_waiting; /* for the lock */
    struct order_packet packet;
    struct client clients[]; /* by rank */
};

static void check_order(bool sound)
{
    if (!sound)
        error_fatal("a one-sided access was damaged on its way to this rank");
}

static struct errand_terms terms_for(struct win *win, int rank, enum win_tag tag)
{
    return (struct errand_terms){.rank = rank, .tag = tag, .pending = &win->pending};
}

void server_grant_locks(struct win *win)
{
    struct server *server = win->server;
    struct control_block *control = win_self(win)->control;
    struct client *client;
    while ((client = server->first_waiting) &&
           ticket_is_due(control, client->ticket, client->exclusive)) {
        server->first_waiting = client->next_waiting;
        client->waiting = false;
        errand_send_copy(win, terms_for(win, (int)(client - server->clients), TAG_GRANT), NULL, 0);
    }
    if (!server->first_waiting)
        atomic_store(&control->owner_waits, false);
}

static void queue_for_lock(struct win *win, struct client *client, bool exclusive)
{
    struct server *server = win->server;
    struct control_block *control = win_self(win)->control;
    check_order(!client->waiting);
    client->waiting = true;
    client->exclusive = exclusive;
    client->ticket = ticket_take(control, exclusive);
    client->next_waiting = NULL;
    *(server->first_waiting ? &server->last_waiting->next_waiting : &server->first_waiting) =
        client;
    server->last_waiting = client;
    /* Set before the ticket is tried: a neighbour that returns one too late for that sees this. */
    atomic_store(&control->owner_waits, true);
    server_grant_locks(win);
}

static void confirm(struct win *win, int origin)
{
    struct client *client = &win->server->clients[origin];
    errand_send_copy(win, terms_for(win, origin, TAG_ANSWER), "", client->refused ? 0 : 1);
    client->refused = false;
}

static void carry_out_access(struct duty *duty)
{
    const struct order *order = &duty->order;
    struct errand_terms answer = terms_for(duty->win, duty->origin, TAG_ANSWER);
    if (duty->refused && order->fetches) {
        errand_send_copy(duty->win, answer, NULL, 0);
    } else if (duty->refused) {
        duty->win->server->clients[duty->origin].refused = true;
    } else if (order->action == ACTION_GET) {
        errand_send(duty->win, answer, duty->there);
    } else if (order->action != ACTION_PUT || order_holds_data(order)) {
        size_t fetched_bytes = order->fetches ? order->bytes : 0;
        answer.memory = order->fetches ? allocate_or_abort(fetched_bytes) : NULL;
        const char *sent = duty->buffer;
        if (!sent && order->sent_bytes)
            sent = duty->rest + order->description_bytes;
        struct access access = {order->action,
                                duty->there,
                                data_of_bytes(sent, order->sent_bytes),
                                data_of_bytes(answer.memory, fetched_bytes),
                                order->operation,
                                datatype_of_number(order->basic)};
        access_apply(&access, win_self(duty->win)->control);
        if (order->fetches)
            errand_send(duty->win, answer, access.fetched);
    }
}

static void carry_out(struct duty *duty)
{
    struct win *win = duty->win;
    struct client *client = &win->server->clients[duty->origin];
    switch (duty->order.action) {
    case ACTION_LOCK_SHARED:
    case ACTION_LOCK_EXCLUSIVE:
        queue_for_lock(win, client, duty->order.action == ACTION_LOCK_EXCLUSIVE);
        break;
    case ACTION_UNLOCK:
        win_return_ticket(win, win->rank, client->exclusive);
        confirm(win, duty->origin);
        break;
    case ACTION_RECHECK_LOCK:
        server_grant_locks(win);
        confirm(win, duty->origin);
        break;
    case ACTION_FLUSH:
        confirm(win, duty->origin);
        break;
    default:
        carry_out_access(duty);
    }
}

static void body_arrived(struct transfer *body)
{
    check_order(body->outcome.bytes == body->data.bytes);
    progress_schedule(&container_of(body, struct duty, body)->resume);
}

static void await_body(struct duty *duty, struct data into)
{
    duty->body.finished = body_arrived;
    transfer_receive(&duty->body,
                     (struct envelope){duty->win->comm->context, duty->origin, TAG_BODY}, into);
}

static struct data new_buffer(struct duty *duty, size_t bytes)
{
    duty->buffer = allocate_or_abort(bytes);
    return data_of_bytes(duty->buffer, bytes);
}

static void locate(struct duty *duty)
{
    const struct order *order = &duty->order;
    uintptr_t address = (uintptr_t)win_self(duty->win)->base + order->offset;
    duty->there = data_of_bytes((void *)address, order->bytes);
    if (order->description_bytes && datatype_import(duty->buffer ? duty->buffer : duty->rest,
                                                    order->description_bytes, &duty->there.type))
        error_fatal("cannot rebuild the datatype of an access by rank %d", duty->origin);
    free(duty->buffer);
    duty->buffer = NULL;
    duty->refused = !order_lies_inside(duty->win, duty->origin, order, &duty->there);
}

/* Any message may have told the origin that the window is ready, so each access is ordered, not
 * just the synchronising calls. One wait serves all that have arrived for the same buffer. */
static bool gpu_is_ready(struct duty *duty)
{
    if (duty->refused || duty->follows_gpu || !data_is_on_gpu(&duty->there))
        return true;
    for (struct duty *later = duty; later && !win_is_dynamic(duty->win); later = later->next)
        later->follows_gpu = true;
    return gpu_order_begin(&duty->gpu, &duty->there, &duty->resume);
}

/* Returns false if it has begun to wait for a body, or for the GPU. */
static bool gather(struct duty *duty)
{
    const struct order *order = &duty->order;
    if (duty->stage == NEEDS_DESCRIPTION) {
        duty->stage = NEEDS_PLACE;
        if (!order_holds_description(order)) {
            await_body(duty, new_buffer(duty, order->description_bytes));
            return false;
        }
    }
    if (duty->stage == NEEDS_PLACE) {
        duty->stage = NEEDS_DATA;
        locate(duty);
        if (!gpu_is_ready(duty))
            return false;
    }
    if (duty->stage == READY)
        return true;
    duty->stage = READY;
    if (order_holds_data(order))
        return true;
    await_body(duty, duty->refused                 ? data_of_bytes(NULL, 0)
                     : order->action == ACTION_PUT ? duty->there
                                                   : new_buffer(duty, order->sent_bytes));
    return false;
}

static void work_through(struct client *client)
{
    for (struct duty *duty; (duty = client->first) && gather(duty);) {
        carry_out(duty);
        client->first = duty->next;
        data_release(duty->there);
        free(duty->buffer);
        free(duty);
    }
}

static void resume(struct task *task)
{
    const struct duty *duty = container_of(task, struct duty, resume);
    work_through(&duty->win->server->clients[duty->origin]);
}

static void accept_order(struct server *server)
{
    const struct outcome *outcome = &server->receive.outcome;
    check_order(outcome->source >= 0 && outcome->source < server->win->size &&
                order_is_sound(&server->packet.order, outcome->bytes));
    struct client *client = &server->clients[outcome->source];
    size_t rest_bytes = outcome->bytes - sizeof(struct order);
    struct duty *duty = allocate_or_abort(sizeof *duty + rest_bytes);
    duty->next = NULL;
    duty->win = server->win;
    duty->origin = outcome->source;
    duty->stage = NEEDS_DESCRIPTION;
    duty->resume.run = resume;
    duty->follows_gpu = false;
    duty->buffer = NULL;
    duty->order = server->packet.order;
    memcpy(duty->rest, server->packet.rest, rest_bytes);
    *(client->first ? &client->last->next : &client->first) = duty;
    client->last = duty;
    if (client->first == duty)
        work_through(client);
}

static void order_arrived(struct transfer *receive)
{
    progress_schedule(&container_of(receive, struct server, receive)->serve);
}

/* Takes all the orders that are here, and leaves a receive for the next. */
static void listen_for_orders(struct server *server)
{
    struct envelope wanted = {server->win->comm->context, MATCH_ANY, TAG_PACKET};
    server->receive.finished = NULL;
    for (;;) {
        transfer_receive(&server->receive, wanted,
                         data_of_bytes(&server->packet, sizeof server->packet));
        if (!server->receive.done)
            break;
        accept_order(server);
    }
    server->receive.finished = order_arrived;
}

static void serve(struct task *task)
{
    struct server *server = container_of(task, struct server, serve);
    server->stopped = server->receive.cancelled;
    if (server->stopped)
        return;
    accept_order(server);
    listen_for_orders(server);
}

int server_start(struct win *win)
{
    size_t bytes = sizeof(struct server) + (size_t)win->size * sizeof(struct client);
    if (!(win->server = calloc(1, bytes)))
        return error_no_memory(bytes);
    win->server->win = win;
    win->server->serve.run = serve;
    listen_for_orders(win->server);
    return MPI_SUCCESS;
}

void server_stop(struct win *win)
{
    if (!win->server)
        return;
    transfer_cancel(&win->server->receive);
    wait_until(&win->server->stopped);
    free(win->server);
    win->server = NULL;
}
