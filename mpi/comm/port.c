#include "comm/port.h"

#include <search.h>
#include <stdlib.h>

#include "comm/context.h"
#include "locality/clock.h"
#include "p2p/route.h"
#include "p2p/transfer.h"
#include "runtime/job.h"
#include "stuck/wait.h"

/* Between two looks at whether the other side is still there. */
static const int64_t LOOK_PERIOD = 50 * (int64_t)MILLISECOND;

/* The sources in envelopes. The bridge has the first two. */
enum { OWNER_ON_BRIDGE, CALLER_ON_BRIDGE, OWNER, CALLER };

/* The tags of the empty messages that follow a knock, and the two ways for none to come. */
enum word { INVITED, REFUSED, CONFIRMED, WITHDRAWN, PEER_GONE, TIME_UP };

/* Fixed-width. The port's process is the record's witness. */
struct knock {
    struct peer_record caller;
    uint64_t port;
    uint64_t context; /* of all that follows */
};

struct visit {
    struct visit *next;
    struct peer *caller;
    uint64_t context;
};

struct port {
    uint64_t number; /* first, so that a number's address can stand for a port */
    struct visit *first, **last;
};

static void *ports; /* a tsearch tree */

/* Hears knocks, from the opening of the first port on. */
static struct {
    struct transfer receive;
    struct knock knock;
    struct task task;
} porter;

static struct envelope knock_envelope(void)
{
    return (struct envelope){context_derive(context_hash_text("knock"), CONTEXT_LEADERS, 0), CALLER,
                             0};
}

static void free_letter(struct transfer *send)
{
    free(send);
}

/* Sends a copy without waiting, since the peer may never take it. */
static void post(struct peer *to, struct envelope envelope, const void *data, size_t bytes)
{
    if (route_is_gone(to))
        return;
    struct transfer *send = allocate_or_abort(sizeof *send + bytes);
    *send = (struct transfer){.finished = free_letter};
    if (bytes)
        memcpy(send + 1, data, bytes);
    transfer_send(send, to, envelope, data_of_bytes(send + 1, bytes), 0);
}

static void say(struct peer *to, uint64_t context, int speaker, enum word word)
{
    post(to, (struct envelope){context, speaker, (int32_t)word}, NULL, 0);
}

static bool time_to_look(int64_t *next_look)
{
    int64_t now = clock_running();
    if (now < *next_look)
        return false;
    *next_look = now + LOOK_PERIOD;
    return true;
}

static enum word hear(const struct peer *from, uint64_t context, int speaker, int64_t deadline)
{
    struct envelope wanted = {context, speaker, MATCH_ANY};
    struct outcome outcome;
    struct wait wait = {0};
    for (int64_t next_look = 0; !arrival_find(wanted, &outcome); wait_turn(&wait, NULL, NULL)) {
        if (time_to_look(&next_look) && route_is_gone(from))
            return PEER_GONE;
        if (clock_running() >= deadline)
            return TIME_UP;
    }
    struct transfer receive = {0};
    transfer_receive(&receive, wanted, data_of_bytes(NULL, 0));
    wait_until(&receive.done);
    return (enum word)outcome.tag;
}

static int compare_numbers(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static struct port *find_port(uint64_t number)
{
    struct port **found = tfind(&number, &ports, compare_numbers);
    return found ? *found : NULL;
}

static void answer_knock(const struct knock *knock)
{
    struct peer *caller;
    if (peer_learn(&knock->caller, job.peers[job.rank], &caller))
        return;
    struct port *port = find_port(knock->port);
    if (!port) {
        say(caller, knock->context, OWNER, REFUSED);
        return;
    }
    struct visit *visit = allocate_or_abort(sizeof *visit);
    *visit = (struct visit){NULL, caller, knock->context};
    *port->last = visit;
    port->last = &visit->next;
}

static void on_knock(struct transfer *receive)
{
    (void)receive;
    progress_schedule(&porter.task);
}

static void await_knock(void)
{
    porter.receive.finished = on_knock;
    transfer_receive(&porter.receive, knock_envelope(),
                     data_of_bytes(&porter.knock, sizeof porter.knock));
}

static void run_porter(struct task *task)
{
    (void)task;
    if (porter.receive.outcome.sent_bytes == sizeof porter.knock)
        answer_knock(&porter.knock);
    await_knock();
}

struct port_name port_open(void)
{
    if (!porter.task.run) {
        porter.task.run = run_porter;
        await_knock();
        routes_expect_callers();
    }
    struct port *port = allocate_or_abort(sizeof *port);
    *port = (struct port){context_fresh(), NULL, &port->first};
    if (!tsearch(port, &ports, compare_numbers))
        error_fatal("no memory for another port");
    return port_name_write(port->number);
}

static struct visit take_visit(struct port *port)
{
    struct visit visit = *port->first;
    free(port->first);
    port->first = visit.next;
    if (!port->first)
        port->last = &port->first;
    return visit;
}

/* For one that has left the tree. */
static void close_port(void *closing)
{
    struct port *port = closing;
    while (port->first) {
        struct visit visit = take_visit(port);
        say(visit.caller, visit.context, OWNER, REFUSED);
    }
    free(port);
}

static bool find_own_port(const char *name, uint64_t *number, struct reason *why)
{
    struct peer_record owner;
    if (!port_name_read(name, &owner, number, why))
        return false;
    if (!process_id_equal(owner.id, job.peers[job.rank]->id))
        return refuse(why, "port_name is a port of another process; only that one can accept on it "
                           "or close it");
    return find_port(*number) || refuse(why, "the port has been closed");
}

bool port_close(const char *name, struct reason *why)
{
    uint64_t number;
    if (!find_own_port(name, &number, why))
        return false;
    struct port *port = find_port(number);
    tdelete(port, &ports, compare_numbers);
    close_port(port);
    return true;
}

void ports_close_all(void)
{
    void *open = ports;
    ports = NULL;
    tdestroy(open, close_port);
}

/* Another thread may close the port during any wait. */
static bool await_visit(uint64_t number, const struct prospect *prospect, struct visit *visit,
                        struct reason *why)
{
    struct wait wait = {0};
    int64_t next_look = clock_running() + LOOK_PERIOD;
    for (struct port *port; (port = find_port(number)); wait_turn(&wait, NULL, NULL)) {
        if (port->first) {
            *visit = take_visit(port);
            return true;
        }
        if (prospect && time_to_look(&next_look) && !prospect->remains(prospect->subject, why))
            return false;
    }
    return refuse(why, "the port was closed while this call waited");
}

bool port_accept(const char *name, const struct prospect *prospect, struct bridge *bridge,
                 struct reason *why)
{
    uint64_t number;
    if (!find_own_port(name, &number, why))
        return false;
    struct visit visit;
    do {
        if (!await_visit(number, prospect, &visit, why))
            return false;
        say(visit.caller, visit.context, OWNER, INVITED);
    } while (hear(visit.caller, visit.context, CALLER, CLOCK_NEVER) != CONFIRMED);
    *bridge = (struct bridge){visit.caller, visit.context, 0, OWNER_ON_BRIDGE, CALLER_ON_BRIDGE};
    return true;
}

static bool find_owner(const char *name, struct peer **owner, uint64_t *number, struct reason *why)
{
    struct peer_record outline;
    if (!port_name_read(name, &outline, number, why))
        return false;
    if (peer_learn_outline(&outline, owner))
        return refuse(why, "no route to the port: its process shares no memory with this one, and "
                           "one of the two has no TCP port; KITH_ROUTES must allow tcp on both");
    return true;
}

bool port_connect(const char *name, int seconds, struct bridge *bridge, struct reason *why)
{
    struct peer *owner;
    struct knock knock = {.context = context_fresh()};
    if (!find_owner(name, &owner, &knock.port, why))
        return false;
    knock.caller = peer_describe(job.peers[job.rank], owner);
    post(owner, knock_envelope(), &knock, sizeof knock);
    int64_t deadline = seconds > 0 ? clock_running() + seconds * (int64_t)SECOND : CLOCK_NEVER;
    enum word answer = hear(owner, knock.context, OWNER, deadline);
    if (answer == REFUSED)
        return refuse(why, "the port has been closed");
    if (answer == PEER_GONE)
        return refuse(why, "the port's process has ended, or cannot be reached from here");
    say(owner, knock.context, CALLER, answer == INVITED ? CONFIRMED : WITHDRAWN);
    if (answer != INVITED)
        return refuse(why,
                      "nothing accepted the connection within %d s; to wait longer, set the info "
                      "key 'timeout' or KITH_PORT_TIMEOUT",
                      seconds);
    *bridge = (struct bridge){owner, knock.context, 0, CALLER_ON_BRIDGE, OWNER_ON_BRIDGE};
    return true;
}
