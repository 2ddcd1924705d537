/* The calls that are always available run in other threads before, during and after MPI_Init and
 * MPI_Finalize, at MPI_THREAD_FUNNELED, while the main thread uses the same objects.
 * A session keeps the job alive until exit, so only rank 0 has one.
 * ranks: 2
 * layouts: shm+cma mixed
 */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "values.h"

enum { THREADS = 2, TURNS = 400 };

static MPI_Info hints;                      /* that all threads change and read */
static _Atomic(MPI_Errhandler) handed_over; /* for another thread to free */
static _Atomic(MPI_Session) session;
static pthread_rwlock_t world_handles_errors = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_int turns[THREADS];
static atomic_bool done;
static _Thread_local int handled;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    handled++;
}

static void count_session_error(MPI_Session *failing, int *code, ...)
{
    CHECK_EQ(*failing, session);
    CHECK_ERROR_CLASS(*code, MPI_ERR_OTHER);
    handled++;
}

static void use_infos(const char *name)
{
    MPI_Info own, copy;
    MPI_Info_create_env(0, NULL, &own);
    MPI_Info_set(own, "owner", name);
    MPI_Info_set(hints, name, name);
    MPI_Info_set(hints, "mpi_assert_no_any_tag", *name == 'a' ? "true" : "false");
    MPI_Info_dup(MPI_Info_f2c(MPI_Info_c2f(hints)), &copy);
    MPI_Info_delete(hints, name);
    CHECK_VALUE(own, "owner", name);
    CHECK_VALUE(copy, name, name);
    MPI_Info_free(&own);
    MPI_Info_free(&copy);
    MPI_Info_dup(MPI_INFO_ENV, &copy);
    MPI_Info_free(&copy);
    MPI_Abi_get_info(&copy);
    MPI_Info_free(&copy);
}

static void use_error_codes(const char *name)
{
    char text[MPI_MAX_ERROR_STRING];
    int class, code, length;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, name);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(strcmp(text, name), 0);
    CHECK_ERROR_CLASS(code, class);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(class);
}

static void use_errhandlers(void)
{
    MPI_Errhandler handler;
    MPI_Session_create_errhandler(count_session_error, &handler);
    MPI_Errhandler_free(&handler);
    if ((handler = atomic_exchange(&handed_over, MPI_ERRHANDLER_NULL)) != MPI_ERRHANDLER_NULL)
        CHECK_EQ(MPI_Errhandler_free(&handler), MPI_SUCCESS);
    if (pthread_rwlock_tryrdlock(&world_handles_errors) != 0)
        return;
    int level, is_main;
    handled = 0;
    CHECK_ERROR_CLASS(MPI_Info_delete(hints, "absent"), MPI_ERR_INFO_NOKEY);
    CHECK_EQ(handled, 1);
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    CHECK(level == MPI_THREAD_FUNNELED && !is_main);
    if (session != MPI_SESSION_NULL) {
        MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
        CHECK_EQ(handled, 2);
    }
    pthread_rwlock_unlock(&world_handles_errors);
}

static void use_tools(void)
{
    int provided, count, index;
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    MPI_T_cvar_handle setting;
    MPI_Count limit;
    MPI_T_cvar_get_index("KITH_EAGER_LIMIT", &index);
    MPI_T_cvar_handle_alloc(index, NULL, &setting, &count);
    CHECK_EQ(MPI_T_cvar_read(setting, &limit), MPI_SUCCESS);
    MPI_T_cvar_handle_free(&setting);
    MPI_T_pvar_session counters;
    MPI_T_pvar_session_create(&counters);
    MPI_T_pvar_get_num(&index);
    while (index--) {
        MPI_T_pvar_handle counter;
        unsigned long long value = 0;
        MPI_T_pvar_handle_alloc(counters, index, NULL, &counter, &count);
        MPI_T_pvar_start(counters, counter);
        CHECK_EQ(MPI_T_pvar_read(counters, counter, &value), MPI_SUCCESS);
        CHECK(value < 1U << 30);
    }
    MPI_T_pvar_session_free(&counters);
    MPI_T_finalize();
}

static void use_all(const char *name)
{
    int started, ended;
    MPI_Finalized(&ended);
    MPI_Initialized(&started);
    CHECK(started || !ended);
    use_infos(name);
    use_error_codes(name);
    use_tools();
}

static void *work(void *number)
{
    while (!done) {
        use_all(number ? "a" : "b");
        use_errhandlers();
        turns[(intptr_t)number]++;
    }
    return NULL;
}

static void let_threads_work(void)
{
    for (int thread = 0; thread < THREADS; thread++)
        for (int end = turns[thread] + 2; turns[thread] < end;)
            sched_yield();
}

/* Each handler outlives the user's reference to it, which another thread frees. */
static void replace_errhandler(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    if ((handler = atomic_exchange(&handed_over, handler)) != MPI_ERRHANDLER_NULL)
        MPI_Errhandler_free(&handler);
}

static void communicate(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Comm comm;
        MPI_Info used;
        int *last_code, found;
        replace_errhandler(MPI_COMM_SELF);
        MPI_Comm_dup_with_info(MPI_COMM_SELF, hints, &comm);
        MPI_Comm_get_info(comm, &used);
        MPI_Info_free(&used);
        MPI_Comm_get_attr(comm, MPI_LASTUSEDCODE, &last_code, &found);
        CHECK(*last_code >= MPI_ERR_LASTCODE);
        MPI_Comm_free(&comm);
        use_all("main");
    }
    MPI_Comm part;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, hints, &part);
    if (part != MPI_COMM_NULL)
        MPI_Comm_free(&part);
}

int main(void)
{
    pthread_t threads[THREADS];
    MPI_Info_create(&hints);
    handed_over = MPI_ERRHANDLER_NULL;
    session = MPI_SESSION_NULL;
    pthread_rwlock_wrlock(&world_handles_errors);
    for (intptr_t thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, work, (void *)thread);
    let_threads_work();

    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    replace_errhandler(MPI_COMM_SELF);
    pthread_rwlock_unlock(&world_handles_errors);
    communicate();
    let_threads_work();

    MPI_Session made = MPI_SESSION_NULL;
    if (check_rank() == 0) {
        MPI_Errhandler handler;
        MPI_Session_create_errhandler(count_session_error, &handler);
        MPI_Session_init(hints, handler, &made);
        MPI_Errhandler_free(&handler);
        session = made;
        let_threads_work();
    }
    pthread_rwlock_wrlock(&world_handles_errors);
    if (made != MPI_SESSION_NULL)
        MPI_Session_finalize(&made);
    MPI_Finalize();

    let_threads_work();
    done = true;
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
    pthread_rwlock_unlock(&world_handles_errors);
    MPI_Info_free(&hints);
    return 0;
}
