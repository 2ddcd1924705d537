/* Starts and ends MPI, rightly or wrongly, as the words of its command line say. */
#include <mpi.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static MPI_Comm kept = MPI_COMM_NULL;
static atomic_bool hears_late;

/* The library reads its launcher's answers through this. */
ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    if (atomic_exchange(&hears_late, 0))
        usleep(2500 * 1000);
    return syscall(SYS_recvmsg, socket, message, flags);
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    CHECK(text);
    return (int)strtol(text, NULL, 10);
}

/* Works while MPI does not run. */
static int is_last(void)
{
    return number_in("KITH_JOB_RANK") == number_in("KITH_JOB_SIZE") - 1;
}

static void init_at(int level)
{
    int provided, queried, is_main;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Query_thread(&queried);
    MPI_Is_thread_main(&is_main);
    CHECK(provided == level && queried == level && is_main);
}

static void print_state(void)
{
    int initialized, finalized, version, subversion, length;
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    MPI_Get_version(&version, &subversion);
    MPI_Get_library_version(library, &length);
    CHECK_EQ(length, strlen(library));
    printf("%d %d %d.%d %s\n", initialized, finalized, version, subversion, library);
}

static void check_clock(void)
{
    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before >= 0.002 && MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
    CHECK_EQ(MPI_Pcontrol(1, "ignored"), MPI_SUCCESS);
}

static void raise_own_error(void)
{
    int class;
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, "the mesh is torn");
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
}

static void use_session_of(const char *pset)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, pset, &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    int one = 1, sum, size;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Group_size(group, &size);
    CHECK_EQ(sum, size);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

static void use_session(void)
{
    use_session_of("mpi://WORLD");
}

static void finalize(void)
{
    MPI_Finalize();
}

static void fork_and_exit(void)
{
    int status;
    if (fork() == 0)
        exit(0);
    CHECK(wait(&status) > 0 && status == 0);
}

static void obey(const char *word)
{
    int number;
#define ON(name, action)           \
    if (strcmp(word, name) == 0) { \
        action;                    \
        return;                    \
    }
    ON("init", MPI_Init(NULL, NULL))
    ON("single", init_at(MPI_THREAD_SINGLE))
    ON("funneled", init_at(MPI_THREAD_FUNNELED))
    ON("serialized", init_at(MPI_THREAD_SERIALIZED))
    ON("multiple", init_at(MPI_THREAD_MULTIPLE))
    ON("bad-level", init_at(77))
    ON("finalize", MPI_Finalize())
    ON("finalize-at-exit", atexit(finalize))
    ON("state", print_state())
    ON("clock", check_clock())
    ON("barrier", MPI_Barrier(MPI_COMM_WORLD))
    ON("keep", MPI_Comm_dup(MPI_COMM_WORLD, &kept))
    ON("use-kept", MPI_Barrier(kept))
    ON("keyval", MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &number, NULL))
    ON("errors-abort", MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT))
    ON("bad-tag", MPI_Send(NULL, 0, MPI_INT, 0, check_rank() == 1 ? -3 : 0, MPI_COMM_WORLD))
    ON("own-error", raise_own_error())
    ON("abort", if (check_rank() != 0)(printf("last words"), MPI_Abort(MPI_COMM_WORLD, 42)))
    ON("session", use_session())
    ON("own-session", if (is_last()) use_session_of("mpi://SELF"))
    ON("session-at-exit", atexit(use_session))
    ON("last-naps", if (is_last()) usleep(100 * 1000))
    ON("last-hears-late", hears_late = is_last())
    ON("first-exits", if (!is_last()) exit(0))
    ON("vanish", _exit(0))
    ON("fork", fork_and_exit())
    FAIL("unknown word %s", word);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    return 0;
}
