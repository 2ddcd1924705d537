/* Does each job at some size, and then at ten times that. Prints its name, and calls `mark` before
 * and after each run, for Callgrind to count the instructions between. */
#include <mpi.h>

#include "check.h"

enum { FEW = 400, MANY = 10 * FEW, STRIDE = 7919 };

static int scattered(int i, int count)
{
    return i * STRIDE % count;
}

static const char *name_of(int i)
{
    static char name[16];
    snprintf(name, sizeof name, "k%d", i);
    return name;
}

static void info_keys(int count)
{
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY + 1];
    MPI_Info_create(&info);
    for (int i = 0; i < count; i++)
        MPI_Info_set(info, name_of(i), "value");
    MPI_Info_dup(info, &copy);
    for (int i = 0; i < count; i++) {
        MPI_Info_get_nthkey(info, scattered(i, count - i), key);
        MPI_Info_delete(info, key);
    }
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

static void attributes(int count)
{
    static int keyvals[MANY];
    MPI_Comm comm, copy;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < count; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyvals[i], NULL);
        MPI_Comm_set_attr(comm, keyvals[i], NULL);
    }
    MPI_Comm_dup(comm, &copy);
    for (int i = 0; i < count; i++)
        MPI_Comm_delete_attr(comm, keyvals[scattered(i, count)]);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
    for (int i = 0; i < count; i++) {
        int ends[] = {0, count - 1};
        for (int end = 0; end < 2; end++)
            MPI_Comm_free_keyval(&keyvals[ends[end]]);
        for (int end = 0; end < 2; end++)
            MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyvals[ends[end]],
                                   NULL);
    }
    for (int i = 0; i < count; i++)
        MPI_Comm_free_keyval(&keyvals[i]);
}

static void error_classes(int count)
{
    static int codes[MANY];
    int class;
    for (int i = 0; i < count; i++)
        MPI_Add_error_code(MPI_ERR_OTHER, &codes[i]);
    for (int i = 0; i < count; i++) {
        MPI_Add_error_class(&class);
        MPI_Remove_error_class(class);
    }
    for (int i = 0; i < count; i++)
        MPI_Remove_error_code(codes[scattered(i, count)]);
}

static void disconnects(int count)
{
    static MPI_Request requests[MANY];
    for (int i = 0; i < count; i++)
        MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Comm_disconnect(&comm);
    }
    for (int i = 0; i < count; i++)
        MPI_Request_free(&requests[scattered(i, count)]);
}

static void communicators(int count)
{
    static MPI_Comm comms[MANY];
    for (int i = 0; i < count; i++)
        MPI_Comm_split(i ? comms[i - 1] : MPI_COMM_SELF, i, 0, &comms[i]);
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[scattered(i, count)]);
}

static void graph_edges(int count)
{
    static int zeros[MANY], ones[MANY];
    MPI_Comm graph;
    for (int i = 0; i < count; i++)
        ones[i] = 1;
    MPI_Dist_graph_create(MPI_COMM_SELF, count, zeros, ones, zeros, ones, MPI_INFO_NULL, 0, &graph);
    MPI_Comm_free(&graph);
}

static void sessions(int count)
{
    static MPI_Session all[MANY];
    for (int i = 0; i < count; i++)
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all[i]);
    for (int i = 0; i < count; i++)
        MPI_Session_finalize(&all[scattered(i, count)]);
}

static void tool_handles(int count)
{
    static MPI_T_cvar_handle settings[MANY];
    static MPI_T_pvar_handle counters[MANY];
    static MPI_T_pvar_session all[MANY];
    int unused;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &unused);
    for (int i = 0; i < count; i++) {
        MPI_T_cvar_handle_alloc(0, NULL, &settings[i], &unused);
        MPI_T_pvar_session_create(&all[i]);
        MPI_T_pvar_handle_alloc(all[0], 0, NULL, &counters[i], &unused);
    }
    for (int i = 0; i < count; i++) {
        CHECK_EQ(MPI_T_cvar_handle_free(&settings[i]), MPI_SUCCESS);
        CHECK_EQ(MPI_T_pvar_handle_free(all[0], &counters[i]), MPI_SUCCESS);
    }
    MPI_T_finalize();
}

static void ports(int count)
{
    static char names[MANY][MPI_MAX_PORT_NAME];
    for (int i = 0; i < count; i++)
        MPI_Open_port(MPI_INFO_NULL, names[i]);
    for (int i = 0; i < count; i++)
        MPI_Close_port(names[i]);
}

static void published_names(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Publish_name(name_of(i), MPI_INFO_NULL, "port");
    for (int i = 0; i < count; i++)
        MPI_Unpublish_name(name_of(scattered(i, count)), MPI_INFO_NULL, "port");
}

__attribute__((noinline)) void mark(const char *name)
{
    if (name)
        puts(name);
}

static void measure(const char *name, void (*job)(int count))
{
    job(2);
    mark(NULL);
    job(FEW);
    mark(NULL);
    job(MANY);
    mark(name);
}

#define MEASURE(job) measure(#job, job)

int main(void)
{
    MPI_Init(NULL, NULL);
    MEASURE(info_keys);
    MEASURE(attributes);
    MEASURE(error_classes);
    MEASURE(disconnects);
    MEASURE(communicators);
    MEASURE(graph_edges);
    MEASURE(sessions);
    MEASURE(tool_handles);
    MEASURE(ports);
    MEASURE(published_names);
    return MPI_Finalize();
}
