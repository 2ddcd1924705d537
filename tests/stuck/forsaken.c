/* Rank 0 tries every sort of wait on ranks that are in MPI_Finalize: those that can never end fail,
 * and the others succeed. Of the four ranks, two finalize at once, and the last when it is told. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { WAITER, GONE, SILENT, LATE };
enum { NEVER, EARLY, BUFFERED, ORPHAN, GO, REPLY };
enum { EARLY_MESSAGES = 300, LARGE = 1 << 20, LONG_ENOUGH_US = 30 * 1000 };

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CHECK_FORSAKEN(call) check_forsaken(__LINE__, call)

static char large[LARGE];
static int word;

static void check_forsaken(int line, int code)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    check_equal(__FILE__, line, "the error class", check_class_of(code), MPI_ERR_OTHER);
    MPI_Error_string(code, text, &length);
    check_contains(__FILE__, line, text, "already called MPI_Finalize");
}

static void leave_things_behind(MPI_Win win)
{
    static int numbers[EARLY_MESSAGES];
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, SILENT, 0, win);
    MPI_Send(NULL, 0, MPI_INT, WAITER, GO, WORLD);
    MPI_Irecv(&word, 1, MPI_INT, WAITER, ORPHAN, WORLD, &request);
    MPI_Request_free(&request);
    for (int i = 0; i < EARLY_MESSAGES; i++) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, WAITER, EARLY, WORLD, &request);
        MPI_Request_free(&request);
    }
    random_fill(1, large, LARGE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(large, LARGE, MPI_CHAR, WAITER, BUFFERED, WORLD);
}

static void reply_slowly(void)
{
    for (;;) {
        MPI_Recv(&word, 1, MPI_INT, WAITER, GO, WORLD, IGNORE);
        if (!word)
            return;
        usleep(LONG_ENOUGH_US);
        MPI_Send(&word, 1, MPI_INT, WAITER, REPLY, WORLD);
    }
}

static void tell_late_rank(int replies)
{
    CHECK_EQ(MPI_Send(&replies, 1, MPI_INT, LATE, GO, WORLD), MPI_SUCCESS);
}

static void blocking_calls_fail(void)
{
    MPI_Message message;
    CHECK_FORSAKEN(MPI_Recv(&word, 1, MPI_INT, GONE, NEVER, WORLD, IGNORE));
    CHECK_FORSAKEN(MPI_Recv(&word, 1, MPI_INT, SILENT, MPI_ANY_TAG, WORLD, IGNORE));
    CHECK_FORSAKEN(MPI_Probe(GONE, NEVER, WORLD, IGNORE));
    CHECK_FORSAKEN(MPI_Mprobe(GONE, NEVER, WORLD, &message, IGNORE));
    CHECK_FORSAKEN(MPI_Ssend(&word, 1, MPI_INT, GONE, NEVER, WORLD));
    CHECK_FORSAKEN(MPI_Send(large, LARGE, MPI_CHAR, SILENT, NEVER, WORLD));
    CHECK_FORSAKEN(
        MPI_Sendrecv_replace(large, LARGE, MPI_CHAR, GONE, NEVER, SILENT, NEVER, WORLD, IGNORE));
}

static void what_was_left_behind_works(void)
{
    for (int i = 0; i < EARLY_MESSAGES; i++) {
        CHECK_EQ(MPI_Recv(&word, 1, MPI_INT, GONE, EARLY, WORLD, IGNORE), MPI_SUCCESS);
        CHECK_EQ(word, i);
    }
    CHECK_EQ(MPI_Recv(large, LARGE, MPI_CHAR, GONE, BUFFERED, WORLD, IGNORE), MPI_SUCCESS);
    CHECK(random_matches(1, large, LARGE));
    CHECK_EQ(MPI_Ssend(&word, 1, MPI_INT, GONE, ORPHAN, WORLD), MPI_SUCCESS);
}

static void start_in_vain(MPI_Request requests[2])
{
    MPI_Irecv(&word, 1, MPI_INT, SILENT, NEVER, WORLD, &requests[0]);
    MPI_Issend(large, 1, MPI_CHAR, GONE, NEVER, WORLD, &requests[1]);
}

static void waits_for_requests_fail(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int index, count;
    start_in_vain(requests);
    CHECK_ERROR_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_ERR_OTHER);
    CHECK_EQ(statuses[1].MPI_ERROR, MPI_ERR_PENDING);
    CHECK_FORSAKEN(MPI_Wait(&requests[1], IGNORE));
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);

    start_in_vain(requests);
    CHECK_FORSAKEN(MPI_Waitany(2, requests, &index, IGNORE));
    CHECK_EQ(index, 0);
    CHECK_ERROR_CLASS(MPI_Waitsome(2, requests, &count, &index, statuses), MPI_ERR_IN_STATUS);
    CHECK(count == 1 && index == 1 && statuses[0].MPI_ERROR == MPI_ERR_OTHER);

    MPI_Recv_init(&word, 1, MPI_INT, GONE, NEVER, WORLD, &requests[0]);
    MPI_Ssend_init(&word, 1, MPI_INT, GONE, NEVER, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&requests[i]);
        CHECK_FORSAKEN(MPI_Wait(&requests[i], IGNORE));
        MPI_Request_free(&requests[i]);
    }
}

static int pids[4];

static void let_go_on(int signal)
{
    (void)signal;
    kill(pids[GONE], SIGCONT);
}

/* So that it is slow to answer a cancel. */
static void stop_gone_rank_briefly(void)
{
    kill(pids[GONE], SIGSTOP);
    signal(SIGALRM, let_go_on);
    ualarm(LONG_ENOUGH_US, 0);
}

static void requests_may_be_kept_and_cancelled(void)
{
    MPI_Request requests[3];
    MPI_Status status;
    int flag, index, reply;
    start_in_vain(requests);
    MPI_Irecv(&reply, 1, MPI_INT, LATE, REPLY, WORLD, &requests[2]);
    tell_late_rank(1);
    CHECK_EQ(MPI_Waitany(3, requests, &index, IGNORE), MPI_SUCCESS);
    CHECK_EQ(index, 2);
    for (double end = MPI_Wtime() + LONG_ENOUGH_US * 1e-6; MPI_Wtime() < end;)
        CHECK(MPI_Testany(2, requests, &index, &flag, IGNORE) == MPI_SUCCESS && !flag);
    stop_gone_rank_briefly();
    for (int i = 0; i < 2; i++) {
        MPI_Cancel(&requests[i]);
        CHECK_EQ(MPI_Wait(&requests[i], &status), MPI_SUCCESS);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag);
    }
}

static void a_wildcard_fails_with_the_last_sender(void)
{
    tell_late_rank(1);
    CHECK_EQ(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, REPLY, WORLD, IGNORE), MPI_SUCCESS);
    tell_late_rank(0);
    CHECK_FORSAKEN(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, REPLY, WORLD, IGNORE));
    CHECK_FORSAKEN(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE));
}

static void collectives_fail(void)
{
    MPI_Request request;
    MPI_Comm part;
    CHECK_FORSAKEN(MPI_Barrier(WORLD));
    CHECK_FORSAKEN(MPI_Bcast(large, LARGE, MPI_CHAR, GONE, WORLD));
    CHECK_FORSAKEN(MPI_Allreduce(MPI_IN_PLACE, large, LARGE, MPI_BYTE, MPI_BOR, WORLD));
    CHECK_FORSAKEN(MPI_Comm_split(WORLD, 0, 0, &part));
    MPI_Iallreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD, &request);
    CHECK_FORSAKEN(MPI_Wait(&request, IGNORE));
}

static void only_passive_targets_work(MPI_Win win)
{
    CHECK_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, SILENT, 0, win), MPI_SUCCESS);
    MPI_Get(&word, 1, MPI_INT, SILENT, 0, 1, MPI_INT, win);
    CHECK_EQ(MPI_Win_unlock(SILENT, win), MPI_SUCCESS);
    CHECK_EQ(word, SILENT);

    MPI_Group all, gone;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 2, (int[]){GONE, SILENT}, &gone);
    CHECK_FORSAKEN(MPI_Win_start(gone, 0, win));
    CHECK_EQ(MPI_Win_complete(win), MPI_SUCCESS);
    MPI_Win_post(gone, 0, win);
    CHECK_FORSAKEN(MPI_Win_wait(win));
    CHECK_FORSAKEN(MPI_Win_fence(0, win));
}

int main(void)
{
    static int rank;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Allgather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, WORLD);
    MPI_Win_create(&rank, sizeof rank, 1, MPI_INFO_NULL, WORLD, &win);
    if (rank == GONE)
        leave_things_behind(win);
    if (rank == LATE)
        reply_slowly();
    if (rank == WAITER) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        CHECK_EQ(MPI_Recv(NULL, 0, MPI_INT, GONE, GO, WORLD, IGNORE), MPI_SUCCESS);
        blocking_calls_fail();
        what_was_left_behind_works();
        waits_for_requests_fail();
        requests_may_be_kept_and_cancelled();
        a_wildcard_fails_with_the_last_sender();
        collectives_fail();
        only_passive_targets_work(win);
    }
    return MPI_Finalize();
}
