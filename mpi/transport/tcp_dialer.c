#include "transport/tcp_dialer.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/silence.h"
#include "locality/stdio_guard.h"
#include "locality/thread.h"
#include "transport/doorbell.h"
#include "transport/tcp_handshake.h"
#include "transport/wakeup.h"

/* The head start that an address has on the next one. */
static const int64_t STAGGER = 200 * (int64_t)MILLISECOND;

/* Even with nothing to do, the thread keeps clock_running going while the program computes. */
enum { BUSY_TICK_MS = 50, IDLE_TICK_MS = CLOCK_LONGEST_STEP / MILLISECOND - BUSY_TICK_MS };

/* Callers that have proved nothing yet get at most so many descriptors, and such a part of all. One
 * more pushes out the oldest that has not greeted. */
enum { MOST_STRANGERS = 512, STRANGERS_PART = 4 };

/* The search for a way to one peer. */
struct call {
    struct call *next;
    struct process_id peer;
    struct secret key;
    union socket_address addresses[TCP_MOST_ADDRESSES];
    int address_count, next_address;
    unsigned untried;  /* a bit for each address */
    int attempts;      /* that are still going */
    bool peer_chooses; /* it proved itself, and may keep a connection that it made */
    int64_t next_try, deadline;
    struct reason failures;
};

struct attempt {
    struct attempt *next;
    struct handshake handshake;
    struct call *call; /* NULL if the other end called */
    int address;
    int64_t deadline;
    bool proved;

    /* For a peer that is slow to answer. */
    bool watched;
    int probe; /* -1 for none */
    struct silence silence;
};

static struct {
    struct tcp_setup setup;
    pthread_t thread;
    int events, commands, sockets;
    atomic_bool stopping;
    struct call *_Atomic new_calls;
    struct dial_result *_Atomic results;

    /* The thread's own. */
    struct call *calls;
    struct attempt *attempts; /* newest first */
    void *connected;          /* a tsearch tree of process ids */
    int most_strangers;
    bool listener_paused;
} dialer;

/* To drop a connection instead would have the peer blamed, or leave it waiting. */
static _Noreturn void starve(int error)
{
    dialer.setup.events->starved(strerror(error));
    abort();
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        starve(ENOMEM);
    return memory;
}

static void watch(int operation, int fd, uint32_t events, void *tag)
{
    if (epoll_ctl(dialer.events, operation, fd, &(struct epoll_event){events, {.ptr = tag}}) &&
        (errno == ENOMEM || errno == ENOSPC))
        starve(errno);
}

static bool is_connected(struct process_id peer)
{
    return tfind(&peer, &dialer.connected, process_id_order);
}

static void post_result(struct process_id peer, int fd, const struct reason *why)
{
    struct dial_result *result = allocate(sizeof *result);
    *result = (struct dial_result){atomic_load(&dialer.results), peer, fd, *why};
    while (!atomic_compare_exchange_weak(&dialer.results, &result->next, result))
        ;
    doorbell_ring(own_doorbell);
}

static void note_failure(struct call *call, int address, int error)
{
    char host[INET6_ADDRSTRLEN];
    socket_address_text(&call->addresses[address], host);
    char *text = call->failures.text;
    size_t used = strlen(text);
    snprintf(text + used, sizeof call->failures.text - used, "%s%s: %s", used ? "; " : "", host,
             error ? strerror(error) : "something else listens there");
    call->next_try = 0;
}

static void add_attempt(struct handshake handshake, struct call *call, int64_t deadline)
{
    struct attempt *attempt = allocate(sizeof *attempt);
    *attempt = (struct attempt){dialer.attempts, handshake,  call, call ? call->next_address : 0,
                                deadline,        .probe = -1};
    dialer.attempts = attempt;
    watch(EPOLL_CTL_ADD, handshake.fd, call ? EPOLLOUT : EPOLLIN, attempt);
}

static void try_next_address(struct call *call, int64_t now)
{
    while (!(call->untried & 1U << call->next_address))
        call->next_address = (call->next_address + 1) % call->address_count;
    call->untried &= ~(1U << call->next_address);
    const union socket_address *address = &call->addresses[call->next_address];
    int fd =
        ABOVE_STDIO(socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    call->next_try = now + STAGGER;
    if (fd >= 0 && (!connect(fd, &address->any, sizeof *address) || errno == EINPROGRESS)) {
        add_attempt(handshake_call(fd, dialer.setup.me, call->peer, &call->key), call,
                    call->deadline);
        call->attempts++;
    } else {
        note_failure(call, call->next_address, errno);
        if (fd >= 0)
            close(fd);
    }
    call->next_address = (call->next_address + 1) % call->address_count;
}

static void answer(void)
{
    int fd = ABOVE_STDIO(accept4(dialer.setup.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    /* Out of descriptors, the listener would stay ready for ever. */
    dialer.listener_paused = fd < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (dialer.listener_paused)
        watch(EPOLL_CTL_MOD, dialer.setup.listener, 0, &dialer.setup.listener);
    if (fd >= 0)
        add_attempt(handshake_answer(fd, dialer.setup.me, &dialer.setup.key), NULL,
                    clock_running() + dialer.setup.timeout);
}

static void hand_over(struct handshake *handshake)
{
    struct process_id *peer = allocate(sizeof *peer);
    *peer = handshake->peer;
    watch(EPOLL_CTL_DEL, handshake->fd, 0, NULL);
    if (!tsearch(peer, &dialer.connected, process_id_order))
        starve(ENOMEM);
    post_result(handshake->peer, handshake->fd, &(struct reason){""});
    handshake->fd = -1;
}

static void advance(struct attempt *attempt)
{
    struct handshake *handshake = &attempt->handshake;
    bool was_connecting = handshake->state == HANDSHAKE_CONNECTING;
    handshake_step(handshake);
    if (was_connecting)
        watch(EPOLL_CTL_MOD, handshake->fd, EPOLLIN, attempt);
    attempt->proved |= handshake->state == HANDSHAKE_AWAITS_CHOICE;
    if (handshake->state == HANDSHAKE_AWAITS_CHOICE && attempt->call)
        attempt->call->peer_chooses = true;
    if (handshake->state == HANDSHAKE_MUST_CHOOSE && !is_connected(handshake->peer))
        handshake_choose(handshake);
    if (handshake->state == HANDSHAKE_CHOSEN && !is_connected(handshake->peer))
        hand_over(handshake);
}

static void end_attempt(struct attempt *attempt, int64_t now)
{
    const struct handshake *handshake = &attempt->handshake;
    struct call *call = attempt->call;
    int error = handshake->state == HANDSHAKE_FAILED ? handshake->error : ETIMEDOUT;
    if (error == ENOMEM)
        starve(error);
    if (call) {
        call->attempts--;
        /* A peer that keeps another connection closes this one in good order. */
        if (attempt->proved && error)
            call->peer_chooses = false;
        if ((error == ECONNRESET || error == EPIPE) && now < call->deadline - 2 * STAGGER)
            call->untried |= 1U << attempt->address;
        else
            note_failure(call, attempt->address, error);
    }
    if (handshake->fd >= 0) {
        watch(EPOLL_CTL_DEL, handshake->fd, 0, NULL);
        close(handshake->fd);
    }
    if (attempt->probe >= 0)
        close(attempt->probe);
    free(attempt);
}

/* One that has been answered may be a peer that already counts the connection as made, so it stays
 * until its deadline. */
static int room_for_the_silent(void)
{
    int room = dialer.listener_paused ? 0 : dialer.most_strangers;
    for (const struct attempt *attempt = dialer.attempts; attempt; attempt = attempt->next)
        room -= attempt->handshake.state == HANDSHAKE_AWAITS_PROOF;
    return room;
}

/* Whether the other end may be the peer, stopped, with a kernel that still answers. */
static bool deserves_patience(struct attempt *attempt)
{
    const struct handshake *handshake = &attempt->handshake;
    if (handshake->state == HANDSHAKE_AWAITS_RESPONSE) {
        if (attempt->probe < 0)
            attempt->probe = silence_start_probe(handshake->fd);
        if (silence_probe_answered(attempt->probe))
            return false;
    } else if (handshake->state != HANDSHAKE_AWAITS_CHOICE) {
        return false;
    }
    if (!attempt->watched)
        silence_limit_idle(handshake->fd, dialer.setup.patience);
    attempt->watched = true;
    return !silence_has_lasted(handshake->fd, dialer.setup.patience, &attempt->silence);
}

/* The probe gets the second half of the time. A call that has waited for a stopped peer gets all of
 * its time anew, in case that peer then hangs up on it. */
static bool has_expired(struct attempt *attempt, int64_t now)
{
    if (now < attempt->deadline - dialer.setup.timeout / 2)
        return false;
    if (!deserves_patience(attempt))
        return now > attempt->deadline;
    if (attempt->call && now > attempt->deadline - 2 * STAGGER)
        attempt->call->deadline = now + dialer.setup.timeout;
    return false;
}

/* After a reset a peer calls again, as one must that was stopped in the middle of its call. */
static void reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0}, sizeof(struct linger));
}

static bool is_over(struct attempt *attempt, int64_t now, int *room)
{
    const struct handshake *handshake = &attempt->handshake;
    if (handshake->state >= HANDSHAKE_MUST_CHOOSE)
        return true;
    if (attempt->call)
        return is_connected(attempt->call->peer) || has_expired(attempt, now);
    bool pushed_out = handshake->state == HANDSHAKE_AWAITS_GREETING && --*room < 0;
    if (!pushed_out && !has_expired(attempt, now))
        return false;
    reset_on_close(handshake->fd);
    return true;
}

static void prune_attempts(int64_t now)
{
    int room = room_for_the_silent();
    for (struct attempt **place = &dialer.attempts, *attempt; (attempt = *place);) {
        if (is_over(attempt, now, &room)) {
            *place = attempt->next;
            end_attempt(attempt, now);
        } else {
            place = &attempt->next;
        }
    }
}

/* Returns whether the call is over. */
static bool pursue(struct call *call, int64_t now)
{
    if (is_connected(call->peer))
        return true;
    while (call->untried && now >= call->next_try && !call->peer_chooses)
        try_next_address(call, now);
    if (call->attempts || (call->peer_chooses ? now <= call->deadline : call->untried))
        return false;
    if (!call->address_count)
        refuse(&call->failures, "it has no network address but its own loopback");
    post_result(call->peer, -1, &call->failures);
    return true;
}

static void pursue_calls(int64_t now)
{
    for (struct call *call = atomic_exchange(&dialer.new_calls, NULL), *next; call; call = next) {
        next = call->next;
        call->next = dialer.calls;
        dialer.calls = call;
    }
    for (struct call **place = &dialer.calls, *call; (call = *place);) {
        if (pursue(call, now)) {
            *place = call->next;
            free(call);
        } else {
            place = &call->next;
        }
    }
}

static void wake_rank(void)
{
    watch(EPOLL_CTL_DEL, dialer.sockets, 0, NULL);
    doorbell_ring(own_doorbell);
}

static void handle(void *tag)
{
    eventfd_t count;
    if (tag == &dialer.commands)
        eventfd_read(dialer.commands, &count);
    else if (!tag)
        doorbell_ring(own_doorbell);
    else if (tag == &dialer.sockets)
        wake_rank();
    else if (tag == &dialer.setup.listener)
        answer();
    else
        advance(tag);
}

static void *run(void *unused)
{
    while (!atomic_load(&dialer.stopping)) {
        struct epoll_event ready[16];
        bool busy = dialer.calls || dialer.attempts || dialer.listener_paused;
        int count = epoll_wait(dialer.events, ready, sizeof ready / sizeof *ready,
                               busy ? BUSY_TICK_MS : IDLE_TICK_MS);
        if (dialer.listener_paused)
            watch(EPOLL_CTL_MOD, dialer.setup.listener, EPOLLIN, &dialer.setup.listener);
        for (int i = 0; i < count; i++)
            handle(ready[i].data.ptr);
        int64_t now = clock_running();
        prune_attempts(now);
        pursue_calls(now);
    }
    for (struct attempt *attempt; (attempt = dialer.attempts); end_attempt(attempt, CLOCK_NEVER))
        dialer.attempts = attempt->next;
    return unused;
}

bool dialer_start(const struct tcp_setup *setup, int sockets, struct reason *why)
{
    dialer.setup = *setup;
    dialer.sockets = sockets;
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    dialer.most_strangers = (int)MIN(files.rlim_cur / STRANGERS_PART, MOST_STRANGERS);
    dialer.events = ABOVE_STDIO(epoll_create1(EPOLL_CLOEXEC));
    dialer.commands = ABOVE_STDIO(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (dialer.events < 0 || dialer.commands < 0)
        return refuse(why, "cannot make a descriptor: %m");
    watch(EPOLL_CTL_ADD, dialer.commands, EPOLLIN, &dialer.commands);
    watch(EPOLL_CTL_ADD, setup->listener, EPOLLIN, &dialer.setup.listener);
    wakeup_use(dialer.events);
    return thread_start(run, NULL, &dialer.thread, why);
}

static void free_calls(struct call *call)
{
    for (struct call *next; call; call = next) {
        next = call->next;
        free(call);
    }
}

void dialer_stop(void)
{
    atomic_store(&dialer.stopping, true);
    eventfd_write(dialer.commands, 1);
    pthread_join(dialer.thread, NULL);
    free_calls(dialer.calls);
    free_calls(dialer.new_calls);
    tdestroy(dialer.connected, free);
    /* A forked child may hold the listener too, and callers would take that for a stopped rank. */
    shutdown(dialer.setup.listener, SHUT_RDWR);
    close(dialer.setup.listener);
    wakeup_use(-1);
    close(dialer.commands);
    close(dialer.events);
    dialer.calls = NULL;
    dialer.new_calls = NULL;
    dialer.connected = NULL;
    dialer.stopping = dialer.listener_paused = false;
}

bool dialer_call(struct process_id peer, const struct tcp_endpoint *endpoint,
                 const struct secret *key)
{
    struct call *call = malloc(sizeof *call);
    if (!call)
        return false;
    *call = (struct call){
        .peer = peer, .key = *key, .deadline = clock_running() + dialer.setup.timeout};
    call->address_count = tcp_endpoint_addresses(&dialer.setup.endpoint, endpoint, call->addresses);
    call->untried = (1U << call->address_count) - 1;
    call->next = atomic_load(&dialer.new_calls);
    while (!atomic_compare_exchange_weak(&dialer.new_calls, &call->next, call))
        ;
    eventfd_write(dialer.commands, 1);
    return true;
}

struct dial_result *dialer_take_results(void)
{
    if (!atomic_load_explicit(&dialer.results, memory_order_relaxed))
        return NULL;
    return atomic_exchange(&dialer.results, NULL);
}

/* The sockets are watched only while the rank sleeps, so that busy traffic never touches this
 * thread's epoll. */
void dialer_arm(void)
{
    watch(EPOLL_CTL_ADD, dialer.sockets, EPOLLIN, &dialer.sockets);
}
