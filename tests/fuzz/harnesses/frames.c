/* mpiexec bears any frames from its ranks: it serves them, or fails the job with a message.
 *
 * sources: mpi/tools/mpiexec/server.c mpi/tools/mpiexec/connection.c mpi/tools/mpiexec/services.c
 * mpi/tools/mpiexec/world.c mpi/pmi/names.c mpi/pmi/channel.c
 */
#include <unistd.h>

#include "fuzz.h"
#include "pmi/channel.h"
#include "tools/mpiexec/server.h"

enum { RANKS = 2, STREAMS = 3, LARGEST_SPAWN = 100 };

/* The frame's payload follows. */
struct step {
    uint32_t stream, hangs_up;
    struct frame frame;
};

static char *arguments[] = {"program", NULL};

/* No input starts or signals a process. */

int __wrap_kill(pid_t process, int signal)
{
    (void)process, (void)signal;
    return 0;
}

bool __wrap_launch_has_room(const struct launcher *launcher, int ranks, struct reason *why)
{
    (void)launcher;
    return ranks <= LARGEST_SPAWN || refuse(why, "too many ranks");
}

bool __wrap_command_derive(const struct command *parent, const char *base,
                           const struct program *program, struct command *command,
                           struct failure *failure)
{
    (void)parent, (void)base, (void)failure;
    CHECK(program->ranks > 0 && program->arguments[0]);
    for (char **argument = program->arguments; *argument; argument++)
        CHECK(strlen(*argument) < INPUT_MOST);
    *command = (struct command){.ranks = program->ranks, .arguments = arguments};
    return true;
}

bool __wrap_launch_world(const struct launcher *launcher, struct job *job, struct world *world,
                         const struct cpu_mask *masks, struct failure *failure)
{
    (void)launcher, (void)job, (void)masks;
    return world->size % 2 || fail(failure, STATUS_FAILURE, "cannot start a rank");
}

bool __wrap_descendant_is_exiting(pid_t process)
{
    (void)process;
    return false;
}

static int knock(struct server *server, int door)
{
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    CHECK_EQ(channel_send(door, &(struct iovec){"", 1}, 1, ends[1]), 1);
    close(ends[1]);
    server_serve(server);
    return ends[0];
}

bool fuzz_one(struct input input)
{
    struct job job = {0};
    struct launcher launcher = {0};
    struct world *world = job_add_world(&job);
    world_add_command(world, &(struct command){.ranks = RANKS, .arguments = arguments});
    world_make_ranks(world);
    struct server *server = server_create(&job, &launcher, 0);
    int door = atoi(environment_get(&launcher.contacts, JOB_DOOR)), streams[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        streams[i] = knock(server, door);
    for (struct step step; input_take(&input, &step, sizeof step); server_serve(server)) {
        int stream = streams[step.stream % STREAMS];
        struct input payload = input_split(&input, step.frame.bytes);
        struct iovec parts[] = {{&step.frame, sizeof step.frame},
                                {(void *)payload.next, payload.left}};
        channel_send(stream, parts, 2, -1);
        if (step.hangs_up % 2)
            shutdown(stream, SHUT_RDWR);
    }
    CHECK(!job.decided || *job.message.text);
    environment_free(&launcher.contacts);
    return !job.decided && world->most_joins > 0;
}

static void frame(uint32_t stream, enum frame_type type, const void *payload, uint32_t bytes)
{
    seed_add(&(struct step){stream, false, {CHANNEL_VERSION, type, bytes}}, sizeof(struct step));
    seed_add(payload, bytes);
}

static void hello(uint32_t stream, int world, int rank)
{
    struct {
        struct hello hello;
        char group[4];
    } payload = {{"1.0", world, rank, true}, "abcd"};
    frame(stream, FRAME_HELLO, &payload, sizeof payload);
}

#define WORDS(type, words) frame(0, type, words, sizeof(words))

void fuzz_seeds(void)
{
    static const enum frame_type life[] = {FRAME_EXCHANGE, FRAME_LEAVE, FRAME_FINISH};
    for (int rank = 0; rank < RANKS; rank++)
        hello((uint32_t)rank, 0, rank);
    for (size_t i = 0; i < sizeof life / sizeof *life; i++)
        for (uint32_t rank = 0; rank < RANKS; rank++)
            frame(rank, life[i], "my card", life[i] == FRAME_EXCHANGE ? sizeof "my card" : 0);
    seed_end("a whole job", ACCEPTED);

    hello(0, 0, 0);
    WORDS(FRAME_PUBLISH, "service\0port");
    WORDS(FRAME_LOOKUP, "service\0");
    WORDS(FRAME_UNPUBLISH, "service\0port");
    /* The parent, with 1 variable; then 3 ranks, appnum 0, no folder, no path, and 1 argument. */
    WORDS(FRAME_SPAWN, "port\0/\0here\0001\0A=a\0003\0000\0\0\0mpi_errors_abort\0here:2\0B=b\0"
                       "program\0001\0argument");
    WORDS(FRAME_SPAWNED, "1");
    hello(1, 1, 2);
    seed_end("names and a spawn", ACCEPTED);

    hello(0, 0, 0);
    hello(1, 0, 0);
    frame(2, FRAME_ABORT, &(struct abort_request){0, 1, 3}, sizeof(struct abort_request));
    frame(0, FRAME_EXITING, "", 0);
    seed_end("an abort", REFUSED);
}
