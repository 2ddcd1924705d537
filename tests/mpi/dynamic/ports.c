/* Ports, joining and published names, between the ranks of one job.
 * ranks: 2 5
 */
#include <pthread.h>
#include <unistd.h>

#include "talk.h"

static int rank, size;

static void open_on_rank_0(char port[MPI_MAX_PORT_NAME])
{
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
    CHECK(strlen(port) < 256);
}

static void halves_connect(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    int root = size_of(half) - 1, leads = rank_in(half) == root;
    char port[MPI_MAX_PORT_NAME], padded[MPI_MAX_PORT_NAME + 4];
    open_on_rank_0(port);
    snprintf(padded, sizeof padded, " %s\r\n", port);
    for (int round = 0; round < 2; round++) {
        if (rank % 2 == 0)
            MPI_Comm_accept(leads ? port : NULL, MPI_INFO_NULL, root, half, &inter);
        else
            MPI_Comm_connect(leads ? padded : NULL, MPI_INFO_NULL, root, half, &inter);
        CHECK_EQ(remote_size_of(inter), size - size_of(half));
        talk_and_part(inter, rank % 2);
    }
    if (rank == 0)
        MPI_Close_port(port);
    MPI_Comm_free(&half);
}

static void early_connects_queue_up(void)
{
    char port[MPI_MAX_PORT_NAME];
    open_on_rank_0(port);
    MPI_Comm inter;
    if (rank > 0) {
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, inter);
        MPI_Comm_disconnect(&inter);
        return;
    }
    usleep(20000);
    int seen = 1;
    for (int i = 1, caller; i < size; i++) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        MPI_Recv(&caller, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        seen |= 1 << caller;
        MPI_Comm_disconnect(&inter);
    }
    CHECK_EQ(seen, (1 << size) - 1);
    MPI_Close_port(port);
}

static int connect_world(const char *port)
{
    MPI_Comm inter;
    return MPI_Comm_connect(port, MPI_INFO_NULL, size - 1, MPI_COMM_WORLD, &inter);
}

static void bad_ports_fail_on_every_rank(void)
{
    char port[MPI_MAX_PORT_NAME];
    open_on_rank_0(port);
    MPI_Comm inter;
    CHECK_FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &inter), MPI_ERR_PORT,
                "another process");
    MPI_Info info = info_of("timeout", "soon");
    CHECK_FAILS(MPI_Comm_connect(port, info, 1, MPI_COMM_WORLD, &inter), MPI_ERR_INFO_VALUE,
                "'timeout' is 'soon'");
    MPI_Info_set(info, "ip_port", "7000");
    CHECK_FAILS(MPI_Open_port(info, (char[MPI_MAX_PORT_NAME]){0}), MPI_ERR_INFO_KEY, "'ip_port'");
    MPI_Info_free(&info);
    if (rank == 0) {
        CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
        CHECK_FAILS(MPI_Close_port(port), MPI_ERR_PORT, "closed");
    }
    CHECK_FAILS(connect_world(port), MPI_ERR_PORT, "closed");
    CHECK_FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT,
                "closed");
    port[100] = port[100] == 'a' ? 'b' : 'a';
    CHECK_FAILS(connect_world(port), MPI_ERR_PORT, "cut short or changed");
    port[100] = '\0';
    CHECK_FAILS(connect_world(port), MPI_ERR_PORT, "cut short or changed");
    CHECK_FAILS(connect_world("somewhere:27"), MPI_ERR_PORT, "'somewhere:27'");
    CHECK_FAILS(connect_world(""), MPI_ERR_PORT, "not from Kith");
    CHECK_FAILS(connect_world(NULL), MPI_ERR_PORT, "null pointer");
    MPI_Comm world = MPI_COMM_WORLD;
    CHECK_FAILS(MPI_Comm_disconnect(&world), MPI_ERR_COMM, "MPI_COMM_WORLD");
}

static void *accept_in_vain(void *port)
{
    MPI_Comm inter;
    CHECK_ERROR_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    return NULL;
}

static void closing_ends_all_waits(void)
{
    char port[MPI_MAX_PORT_NAME], idle[MPI_MAX_PORT_NAME];
    open_on_rank_0(port);
    if (rank > 0) {
        MPI_Comm inter;
        CHECK_FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT,
                    "closed");
        return;
    }
    pthread_t thread;
    MPI_Open_port(MPI_INFO_NULL, idle);
    pthread_create(&thread, NULL, accept_in_vain, idle);
    usleep(20000);
    MPI_Close_port(port);
    MPI_Close_port(idle);
    pthread_join(thread, NULL);
}

enum { THREADS = 3 };
static char shared_port[MPI_MAX_PORT_NAME];

static void *meet(void *comm)
{
    MPI_Comm inter;
    if (rank == 0)
        MPI_Comm_accept(shared_port, MPI_INFO_NULL, 0, *(MPI_Comm *)comm, &inter);
    else
        MPI_Comm_connect(shared_port, MPI_INFO_NULL, 0, *(MPI_Comm *)comm, &inter);
    talk_and_part(inter, rank);
    return NULL;
}

static void threads_share_a_port(void)
{
    open_on_rank_0(shared_port);
    if (rank > 1)
        return;
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        pthread_create(&threads[i], NULL, meet, &comms[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

static void join_needs_a_socket(void)
{
    int ends[2];
    MPI_Comm inter;
    CHECK_EQ(pipe(ends), 0);
    CHECK_FAILS(MPI_Comm_join(ends[1], &inter), MPI_ERR_ARG, "not a socket");
    CHECK_FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG, "fd is -1");
    close(ends[0]);
    close(ends[1]);
}

static void names_are_seen_by_all(void)
{
    char found[MPI_MAX_PORT_NAME], service[32], port[32];
    snprintf(service, sizeof service, "a service\n%d", rank);
    snprintf(port, sizeof port, "port %d", rank);
    CHECK_FAILS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE, "not published");
    CHECK_EQ(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_FAILS(MPI_Publish_name(service, MPI_INFO_NULL, "x"), MPI_ERR_SERVICE, "already");
    CHECK_FAILS(MPI_Unpublish_name(service, MPI_INFO_NULL, "x"), MPI_ERR_SERVICE, "another port");
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPI_Lookup_name("a service\n1", MPI_INFO_NULL, found), MPI_SUCCESS);
    CHECK_EQ(strcmp(found, "port 1"), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_FAILS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME, "not published");
}

static void finalizing_closes_ports(void)
{
    char port[MPI_MAX_PORT_NAME];
    open_on_rank_0(port);
    MPI_Comm inter;
    if (rank > 0)
        CHECK_FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT,
                    "closed");
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    halves_connect();
    early_connects_queue_up();
    threads_share_a_port();
    return_errors();
    bad_ports_fail_on_every_rank();
    closing_ends_all_waits();
    join_needs_a_socket();
    names_are_seen_by_all();
    finalizing_closes_ports();
    MPI_Finalize();
}
