#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "census.h"
#include "connection.h"
#include "locality/arena.h"
#include "services.h"

enum { EVENTS_MOST = 64 };

struct group {
    char *label;
    int arena;
};

struct server {
    struct job *job;
    struct services services;
    int universe_size;
    int poller, listener, door;
    struct connection *closed;
    struct group *groups;
    size_t group_count;
    struct hello first; /* of the ranks that now work together; zeroed before */
};

static bool watch(const struct server *server, int *socket)
{
    struct epoll_event event = {EPOLLIN, {.ptr = socket}};
    return fcntl(*socket, F_SETFL, O_NONBLOCK) == 0 &&
           epoll_ctl(server->poller, EPOLL_CTL_ADD, *socket, &event) == 0;
}

static char *random_name(const char *prefix)
{
    uint64_t number;
    proof_random(&number, sizeof number);
    return text_format("%s%016" PRIx64, prefix, number);
}

static bool bind_name(int socket, const char *name)
{
    struct sockaddr_un address;
    socklen_t length = channel_address(name, &address);
    return bind(socket, (struct sockaddr *)&address, length) == 0;
}

static bool open_door(struct server *server, struct environment *contacts)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    server->door = ends[0];
    int ranks_door = fcntl(ends[1], F_DUPFD, DOOR_LEAST);
    close(ends[1]);
    struct stat status;
    if (ranks_door < 0 || fstat(ranks_door, &status) != 0)
        return false;
    char *contact = text_format("%d:%ju", ranks_door, (uintmax_t)status.st_ino);
    environment_set(contacts, JOB_DOOR, contact);
    free(contact);
    char *name = random_name(DOOR_NAME_PREFIX);
    bool named = server->job->worlds->size == 1 || bind_name(ranks_door, name);
    free(name);
    return named && watch(server, &server->door);
}

static bool open_listener(struct server *server, struct environment *contacts)
{
    char *name = random_name("kith-mpiexec-");
    environment_set(contacts, JOB_SOCKET, name);
    server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool named = server->listener >= 0 && bind_name(server->listener, name);
    free(name);
    return named && listen(server->listener, SOMAXCONN) == 0 && watch(server, &server->listener);
}

struct server *server_create(struct job *job, struct launcher *launcher, int universe_size)
{
    struct server *server = allocate(1, sizeof *server);
    server->job = job;
    server->services = (struct services){.job = job, .launcher = launcher};
    server->universe_size = universe_size;
    server->poller = epoll_create1(EPOLL_CLOEXEC);
    if (server->poller < 0 || !open_door(server, &launcher->contacts) ||
        !open_listener(server, &launcher->contacts))
        die(STATUS_FAILURE, "cannot open the ranks' channel: %m");
    return server;
}

int server_descriptor(const struct server *server)
{
    return server->poller;
}

static void disconnect(struct server *server, struct connection *connection)
{
    if (connection->rank) {
        connection->rank->connection = NULL;
        job_rank_disconnected(server->job, connection->rank);
    }
    connection_close(connection);
    connection->next_closed = server->closed;
    server->closed = connection;
}

/* Gives NULL for a straggler of a spawned world that is over. */
static bool find_rank(const struct server *server, int world_number, int number, struct rank **rank,
                      struct reason *why)
{
    if (world_number < 0 || world_number >= server->job->worlds_made)
        return refuse(why, "a process claims to be of spawned job %d; was " JOB_WORLD " changed?",
                      world_number);
    const struct world *world = job_find_world(server->job, world_number);
    if (world && (number < 0 || number >= world->size))
        return refuse(why,
                      "a process claims to be rank %d of a job of %d; was " JOB_RANK " changed?",
                      number, world->size);
    *rank = world && !world->abandoned ? &world->ranks[number] : NULL;
    return true;
}

static bool find_arena(struct server *server, const char *label, size_t length, int *arena,
                       struct reason *why)
{
    for (size_t i = 0; i < server->group_count; i++) {
        const struct group *group = &server->groups[i];
        if (strlen(group->label) == length && memcmp(group->label, label, length) == 0) {
            *arena = group->arena;
            return true;
        }
    }
    if (!arena_create(arena, why))
        return false;
    server->groups = resize(server->groups, server->group_count + 1, sizeof *server->groups);
    server->groups[server->group_count++] =
        (struct group){text_format("%.*s", (int)length, label), *arena};
    return true;
}

/* The next MPI program that the ranks run, if any, is a new job to them. */
static void start_afresh(struct server *server, struct world *world)
{
    proof_random(&world->secret, sizeof world->secret);
    names_forget(&server->services.names, world->number);
    if (world->parent_port)
        *world->parent_port = '\0';
    if (world->running < server->job->running)
        return;
    for (size_t i = 0; i < server->group_count; i++) {
        close(server->groups[i].arena);
        free(server->groups[i].label);
    }
    server->group_count = 0;
    server->first = (struct hello){0};
}

static bool not_understood(struct reason *why)
{
    return refuse(why, "a rank sent mpiexec a request that it does not understand");
}

static bool cannot_answer(struct reason *why)
{
    return refuse(why, "mpiexec cannot answer a rank: %m");
}

static bool answer(struct connection *connection, enum frame_type type, const void *payload,
                   size_t bytes, int descriptor, struct reason *why)
{
    return connection_send(connection, type, payload, bytes, descriptor) || cannot_answer(why);
}

static bool hang_up(const struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    return true;
}

static struct welcome welcome_for(const struct server *server, const struct rank *rank)
{
    const struct world *world = rank->world;
    struct welcome welcome = {.size = world->size,
                              .appnum = rank->command->appnum,
                              .universe_size =
                                  MAX(server->universe_size, world->company + world->size),
                              .company = world->company,
                              .secret = world->secret};
    if (world->parent_port)
        snprintf(welcome.parent_port, sizeof welcome.parent_port, "%s", world->parent_port);
    return welcome;
}

/* mpiexec may be of any release that speaks its protocol, but ranks share much more than that. */
static bool check_release(struct server *server, const struct hello *hello, struct reason *why)
{
    if (!*server->first.release)
        server->first = *hello;
    const struct hello *first = &server->first;
    return strncmp(first->release, hello->release, CHANNEL_RELEASE_BYTES) == 0 ||
           refuse(why,
                  "rank %d has Kith %.*s, but rank %d has Kith %.*s; give all ranks one version",
                  first->rank, CHANNEL_RELEASE_BYTES, first->release, hello->rank,
                  CHANNEL_RELEASE_BYTES, hello->release);
}

static bool handle_hello(struct server *server, struct connection *connection, const char *payload,
                         size_t bytes, struct reason *why)
{
    struct hello hello;
    struct rank *rank;
    if (bytes < sizeof hello || connection->rank)
        return not_understood(why);
    memcpy(&hello, payload, sizeof hello);
    if (!find_rank(server, hello.world, hello.rank, &rank, why))
        return false;
    if (!rank)
        return hang_up(connection);
    /* What the rank's earlier process sent came before this, and has been handled. */
    if (rank->connection)
        return answer(connection, FRAME_TAKEN, NULL, 0, -1, why);
    if (rank->stage != STAGE_OUTSIDE)
        return refuse(why, "rank %d's last MPI program did not call MPI_Finalize", hello.rank);
    if (!check_release(server, &hello, why))
        return false;
    int arena = -1;
    if (hello.wants_arena &&
        !find_arena(server, payload + sizeof hello, bytes - sizeof hello, &arena, why))
        return false;
    rank->connection = connection;
    connection->rank = rank;
    job_rank_joined(server->job, rank, channel_peer(connection->socket).pid);
    struct welcome welcome = welcome_for(server, rank);
    return answer(connection, FRAME_WELCOME, &welcome, sizeof welcome, arena, why);
}

static bool complete_round(struct server *server, struct world *world, struct reason *why)
{
    struct round *round = &world->round;
    bool answered = true;
    for (struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
        rank->arrived = false;
        if (round->type == FRAME_LEAVE)
            rank->stage = STAGE_RELEASED;
        if (rank->connection && !connection_send_parcel(rank->connection, round->type, round->all))
            answered = cannot_answer(why);
    }
    if (round->type == FRAME_LEAVE)
        start_afresh(server, world);
    parcel_release(round->all);
    *round = (struct round){0};
    return answered;
}

static bool handle_round(struct server *server, struct rank *rank, const struct frame *frame,
                         const char *payload, struct reason *why)
{
    if (!rank || rank->stage != STAGE_INSIDE || rank->arrived)
        return not_understood(why);
    struct world *world = rank->world;
    struct round *round = &world->round;
    size_t bytes = frame->bytes * (size_t)world->size;
    if (bytes > UINT32_MAX)
        return not_understood(why);
    if (round->arrivals == 0)
        *round = (struct round){frame->type, frame->bytes, parcel_new(bytes), 0};
    int number = rank_number(rank);
    if (frame->type != round->type || frame->bytes != round->bytes)
        return refuse(why, "rank %d is out of step with the others; do all use the same Kith?",
                      number);
    memcpy(round->all->data + (size_t)number * round->bytes, payload, round->bytes);
    rank->arrived = true;
    return ++round->arrivals < world->size || complete_round(server, world, why);
}

static bool handle_service(struct server *server, struct connection *connection,
                           const struct frame *frame, char *payload, struct reason *why)
{
    if (!connection->rank)
        return not_understood(why);
    struct answer given;
    struct reason refusal;
    if (services_answer(&server->services, connection->rank, frame, payload, &given, &refusal))
        return answer(connection, FRAME_ANSWER, given.text, strlen(given.text), -1, why);
    return answer(connection, FRAME_REFUSAL, refusal.text, strlen(refusal.text), -1, why);
}

static bool handle_finish(struct rank *rank, struct reason *why)
{
    if (!rank || rank->stage != STAGE_RELEASED)
        return not_understood(why);
    rank->stage = STAGE_OUTSIDE;
    return true;
}

static bool handle_abort(struct server *server, struct connection *connection, const char *payload,
                         size_t bytes, struct reason *why)
{
    struct abort_request request;
    struct rank *rank;
    if (bytes != sizeof request)
        return not_understood(why);
    memcpy(&request, payload, sizeof request);
    if (!find_rank(server, request.world, request.rank, &rank, why))
        return false;
    if (rank)
        job_rank_aborted(server->job, rank, request.code);
    return hang_up(connection);
}

static bool handle_exiting(struct server *server, struct connection *connection, struct reason *why)
{
    if (!connection->rank)
        return not_understood(why);
    job_rank_exiting(server->job, connection->rank);
    return answer(connection, FRAME_EXITING, NULL, 0, -1, why);
}

static bool handle_frame(struct server *server, struct connection *connection,
                         const struct frame *frame, char *payload, struct reason *why)
{
    switch (frame->type) {
    case FRAME_HELLO:
        return handle_hello(server, connection, payload, frame->bytes, why);
    case FRAME_EXCHANGE:
    case FRAME_LEAVE:
        return handle_round(server, connection->rank, frame, payload, why);
    case FRAME_FINISH:
        return handle_finish(connection->rank, why);
    case FRAME_ABORT:
        return handle_abort(server, connection, payload, frame->bytes, why);
    case FRAME_EXITING:
        return handle_exiting(server, connection, why);
    case FRAME_CENSUS:
        return census_hear(connection->rank, payload, frame->bytes) || not_understood(why);
    case FRAME_SPAWN:
    case FRAME_SPAWNED:
    case FRAME_PUBLISH:
    case FRAME_UNPUBLISH:
    case FRAME_LOOKUP:
        return handle_service(server, connection, frame, payload, why);
    default:
        return not_understood(why);
    }
}

static bool handle_input(struct server *server, struct connection *connection, struct reason *why)
{
    struct buffer *input = &connection->input;
    struct frame frame;
    while (input->used >= sizeof frame) {
        memcpy(&frame, input->data, sizeof frame);
        if (!channel_check_version(&frame, input->data + sizeof frame, input->used - sizeof frame,
                                   why))
            return false;
        if (frame.bytes > CHANNEL_REQUEST_MOST)
            return not_understood(why);
        if (input->used < sizeof frame + frame.bytes)
            break;
        if (!handle_frame(server, connection, &frame, input->data + sizeof frame, why))
            return false;
        buffer_consume(input, sizeof frame + frame.bytes);
    }
    return true;
}

static void serve_connection(struct server *server, struct connection *connection)
{
    if (connection->socket < 0)
        return;
    connection_flush(connection);
    enum reception reception;
    while ((reception = connection_receive(connection)) == RECEPTION_SOME) {
        struct reason why;
        if (handle_input(server, connection, &why))
            continue;
        job_fail(server->job, STATUS_FAILURE, &why);
        connection_send(connection, FRAME_REFUSAL, why.text, strlen(why.text), -1);
        break;
    }
    if (reception != RECEPTION_NONE)
        disconnect(server, connection);
}

static void answer_door(struct server *server)
{
    char knock;
    int socket = -1;
    ssize_t received = channel_receive(server->door, &knock, sizeof knock, &socket);
    if (socket >= 0)
        connection_open(socket, server->poller);
    else if (received > 0)
        die(STATUS_FAILURE, "cannot take a rank's channel; raise the limit on open files");
}

static void answer_listener(struct server *server)
{
    int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        die(STATUS_FAILURE, "cannot take a rank's channel: %m");
    if (socket < 0)
        return;
    if (channel_peer(socket).uid == geteuid())
        connection_open(socket, server->poller);
    else
        close(socket);
}

void server_serve(struct server *server)
{
    struct epoll_event events[EVENTS_MOST];
    int count = epoll_wait(server->poller, events, EVENTS_MOST, 0);
    for (int i = 0; i < count; i++) {
        void *source = events[i].data.ptr;
        if (source == &server->door)
            answer_door(server);
        else if (source == &server->listener)
            answer_listener(server);
        else
            serve_connection(server, source);
    }
    while (server->closed) {
        struct connection *connection = server->closed;
        server->closed = connection->next_closed;
        free(connection);
    }
}

void server_catch_up(struct server *server, const struct rank *rank)
{
    if (rank->connection)
        serve_connection(server, rank->connection);
}

static void take_back_shared_memory(const struct server *server)
{
    for (size_t i = 0; i < server->group_count; i++) {
        struct arena arena;
        struct reason why;
        int bundle = fcntl(server->groups[i].arena, F_DUPFD_CLOEXEC, 0);
        if (bundle >= 0 && arena_join(bundle, &arena, &why)) {
            arena_sweep(&arena);
            arena_leave(&arena);
        }
    }
}

void server_free_ended_worlds(struct server *server)
{
    bool any = false;
    for (struct world *world; (world = job_take_ended_world(server->job)); world_free(world)) {
        any = true;
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
            if (rank->connection)
                disconnect(server, rank->connection);
    }
    if (any)
        take_back_shared_memory(server);
}
