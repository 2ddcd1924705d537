/* Operations whose requests were freed are finished by the call that ends their communicator, and
 * those that nothing matches do not hold it up.
 *
 * usage: leftovers finalize|finalize-after-session|disconnect|session|many
 *        leftovers spawn [SETTING=VALUE]...        the settings are the child's */
#include <stdbool.h>
#include <unistd.h>

#include "../world.h"

enum { PARTITIONS = 4, LATE_US = 50 * 1000 };
enum way { NAMED, WILDCARD, PERSISTENT, PARTITIONED, CLAIMED, WAYS };
enum { NEVER_SENT = 100, NEVER_RECEIVED, ONLY_PROBED, GO };

static const int lengths[] = {PARTITIONS, 40 * KIB, MIB};
enum { MESSAGES = WAYS * LENGTH_OF(lengths) };
static char *inboxes[MESSAGES], unwanted[MIB];

static int length_of(int tag)
{
    return lengths[tag / WAYS];
}

static void start_receive(MPI_Comm comm, int source, int tag)
{
    int bytes = length_of(tag);
    char *inbox = inboxes[tag] = new_blank(bytes);
    MPI_Request request;
    MPI_Message message;
    if (tag % WAYS == NAMED || tag % WAYS == WILDCARD) {
        MPI_Irecv(inbox, bytes, MPI_BYTE, tag % WAYS == NAMED ? source : MPI_ANY_SOURCE, tag, comm,
                  &request);
    } else if (tag % WAYS == CLAIMED) {
        MPI_Mprobe(source, tag, comm, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(inbox, bytes, MPI_BYTE, &message, &request);
    } else {
        if (tag % WAYS == PERSISTENT)
            MPI_Recv_init(inbox, bytes, MPI_BYTE, source, tag, comm, &request);
        else
            MPI_Precv_init(inbox, 1, bytes, MPI_BYTE, source, tag, comm, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    MPI_Request_free(&request);
}

static void start_send(MPI_Comm comm, int target, int tag)
{
    static char *outboxes[MESSAGES];
    int bytes = length_of(tag);
    free(outboxes[tag]);
    char *outbox = outboxes[tag] = new_message(tag, bytes);
    MPI_Request request;
    if (tag % WAYS == PARTITIONED) {
        MPI_Psend_init(outbox, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, target, tag, comm,
                       MPI_INFO_NULL, &request);
        MPI_Start(&request);
        for (int partition = 0; partition < PARTITIONS; partition++)
            MPI_Pready(partition, request);
    } else if (tag % WAYS == PERSISTENT) {
        MPI_Ssend_init(outbox, bytes, MPI_BYTE, target, tag, comm, &request);
        MPI_Start(&request);
    } else {
        MPI_Isend(outbox, bytes, MPI_BYTE, target, tag, comm, &request);
    }
    MPI_Request_free(&request);
}

static void start_in_vain(MPI_Comm comm, int source, int target)
{
    MPI_Request requests[5];
    MPI_Message message;
    MPI_Irecv(unwanted, 1, MPI_BYTE, source, NEVER_SENT, comm, &requests[0]);
    MPI_Irecv(unwanted, 1, MPI_BYTE, MPI_ANY_SOURCE, NEVER_SENT, comm, &requests[1]);
    MPI_Precv_init(unwanted, 1, 1, MPI_BYTE, source, NEVER_SENT, comm, MPI_INFO_NULL, &requests[2]);
    MPI_Start(&requests[2]);
    MPI_Isend(unwanted, MIB, MPI_BYTE, target, NEVER_RECEIVED, comm, &requests[3]);
    MPI_Issend(unwanted, 1, MPI_BYTE, target, ONLY_PROBED, comm, &requests[4]);
    MPI_Mprobe(source, ONLY_PROBED, comm, &message, MPI_STATUS_IGNORE);
    for (int i = 0; i < LENGTH_OF(requests); i++)
        MPI_Request_free(&requests[i]);
}

/* The sender that is `late` starts only when its receiver is already at the end. */
static void leave_leftovers(MPI_Comm comm, int source, int target, bool late)
{
    start_in_vain(comm, source, target);
    for (int tag = CLAIMED; tag < MESSAGES; tag += WAYS)
        start_send(comm, target, tag);
    for (int tag = 0; tag < MESSAGES; tag++)
        start_receive(comm, source, tag);
    if (late)
        usleep(LATE_US);
    for (int tag = 0; tag < MESSAGES; tag++)
        if (tag % WAYS != CLAIMED)
            start_send(comm, target, tag);
}

static void check_inboxes(void)
{
    for (int tag = 0; tag < MESSAGES; tag++) {
        check_message(tag, inboxes[tag], length_of(tag));
        free(inboxes[tag]);
    }
}

static MPI_Comm begin_session(MPI_Session *session)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "leftovers", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void at_session_finalize(void)
{
    MPI_Session session;
    MPI_Comm first = begin_session(&session), comm;
    MPI_Comm_dup(first, &comm);
    MPI_Comm_free(&first);
    leave_leftovers(comm, left, right, rank == 0);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    check_inboxes();
}

/* Rank 0 is at the session's end while rank 1 waits in the world, and has no communicator yet. */
static void before_the_sender_has_the_communicator(void)
{
    MPI_Session session;
    MPI_Comm first = begin_session(&session), comm;
    MPI_Request request;
    int word = rank, found;
    for (double start = MPI_Wtime(); rank == 1 && MPI_Wtime() - start < LATE_US * 1e-6;)
        MPI_Iprobe(0, NEVER_SENT, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Comm_dup(first, &comm);
    if (rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 0, comm);
    if (rank == 0) {
        MPI_Irecv(&word, 1, MPI_INT, 1, 0, comm, &request);
        MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
    MPI_Comm_free(&first);
    MPI_Session_finalize(&session);
    CHECK(rank != 0 || word == 1);
}

/* A send of the world's is none of the session's business. */
static void sessions_within_the_world(void)
{
    MPI_Request request;
    MPI_Issend(NULL, 0, MPI_BYTE, right, GO, WORLD, &request);
    at_session_finalize();
    before_the_sender_has_the_communicator();
    MPI_Recv(NULL, 0, MPI_BYTE, left, GO, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 answers only once in a while, so its polls count the round trips. */
static void many_unwanted_sends(void)
{
    enum { SENDS = 4000, PAUSE_US = 2000 };
    MPI_Session session;
    MPI_Comm comm = begin_session(&session);
    for (int i = 0; rank == 0 && i < SENDS; i++) {
        MPI_Request request;
        MPI_Issend(unwanted, 1, MPI_BYTE, 1, NEVER_RECEIVED, comm, &request);
        MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    if (rank == 0) {
        MPI_Send(NULL, 0, MPI_BYTE, 1, GO, WORLD);
        return;
    }
    for (int polls = 0, found = 0; !found; polls++) {
        CHECK(polls < SENDS / 4);
        usleep(PAUSE_US);
        MPI_Iprobe(0, GO, WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 0, GO, WORLD, MPI_STATUS_IGNORE);
}

static void spawn_with_settings(char **argv, MPI_Comm *comm)
{
    char *words[16] = {NULL}, **word = words;
    for (char **setting = argv + 2; *setting; setting++)
        *word++ = *setting;
    *word++ = argv[0];
    *word = argv[1];
    MPI_Comm_spawn("env", words, 1, MPI_INFO_NULL, 0, WORLD, comm, MPI_ERRCODES_IGNORE);
}

/* Two jobs of one rank, which finalize while they are connected. */
static void leave_to_another_job(char **argv)
{
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    bool is_parent = comm == MPI_COMM_NULL;
    if (is_parent)
        spawn_with_settings(argv, &comm);
    leave_leftovers(comm, 0, 0, is_parent);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2 && argc < 16);
    world_start(MPI_THREAD_SINGLE);
    MPI_Comm comm;
    if (strcmp(argv[1], "disconnect") == 0) {
        MPI_Comm_dup(WORLD, &comm);
        leave_leftovers(comm, left, right, rank == 0);
        MPI_Comm_disconnect(&comm);
        check_inboxes();
        return MPI_Finalize();
    }
    if (strcmp(argv[1], "session") == 0) {
        sessions_within_the_world();
        return MPI_Finalize();
    }
    if (strcmp(argv[1], "many") == 0) {
        many_unwanted_sends();
        return MPI_Finalize();
    }
    if (strcmp(argv[1], "finalize-after-session") == 0)
        at_session_finalize();
    if (strcmp(argv[1], "spawn") == 0)
        leave_to_another_job(argv);
    else
        leave_leftovers(WORLD, left, right, rank == 0);
    MPI_Finalize();
    check_inboxes();
    return 0;
}
