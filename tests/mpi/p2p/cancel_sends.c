/* A send that no receive has matched can be cancelled, in every mode and even after it has left.
 * ranks: 1 2
 */
#include <mpi.h>

#include "check.h"

enum { MOST = 200000, TAG = 1 };

typedef int send_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int rank, last;
static char outgoing[3][MOST], incoming[MOST];

static MPI_Request begin(send_call *call, int which, int bytes)
{
    MPI_Request request;
    call(outgoing[which], bytes, MPI_BYTE, last, TAG, MPI_COMM_WORLD, &request);
    if (call == MPI_Send_init || call == MPI_Bsend_init || call == MPI_Ssend_init)
        MPI_Start(&request);
    return request;
}

/* Returns whether it was cancelled. */
static int end(MPI_Request *request)
{
    int cancelled;
    MPI_Status status;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (*request != MPI_REQUEST_NULL)
        MPI_Request_free(request);
    return cancelled;
}

static void expect(int which, int bytes)
{
    MPI_Recv(incoming, bytes, MPI_BYTE, 0, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(incoming[bytes - 1], which + 1);
}

static void test_only_the_cancelled_one_is_missing(send_call *call, int bytes)
{
    MPI_Request requests[3];
    if (rank == 0) {
        for (int which = 0; which < 3; which++)
            requests[which] = begin(call, which, bytes);
        MPI_Cancel(&requests[1]);
        MPI_Cancel(&requests[1]);
        CHECK(end(&requests[1]));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == last) {
        expect(0, bytes);
        expect(2, bytes);
    }
    if (rank == 0)
        CHECK(!end(&requests[0]) && !end(&requests[2]));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void test_a_received_one_is_too_late(send_call *call, int bytes)
{
    MPI_Request received, waiting;
    if (rank == 0) {
        received = begin(call, 0, bytes);
        waiting = begin(call, 1, bytes);
    }
    if (rank == last)
        expect(0, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Cancel(&received);
        CHECK(!end(&received));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == last)
        expect(1, bytes);
    if (rank == 0)
        CHECK(!end(&waiting));
}

static void test_nothing_goes_to_nobody(send_call *call)
{
    MPI_Request request;
    call(outgoing, 1, MPI_BYTE, MPI_PROC_NULL, TAG, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    CHECK(!end(&request));
}

static void test_an_exchange_loses_only_its_receive(int bytes)
{
    static char incoming[MOST];
    MPI_Request request;
    MPI_Status status;
    int unused, cancelled;
    MPI_Isendrecv(outgoing[0], bytes, MPI_CHAR, 0, 0, &unused, 1, MPI_INT, 0, 1, MPI_COMM_SELF,
                  &request);
    MPI_Cancel(&request);
    MPI_Recv(incoming, bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled && memcmp(incoming, outgoing[0], bytes) == 0);
}

int main(void)
{
    send_call *const calls[] = {MPI_Isend,     MPI_Ibsend,     MPI_Issend,
                                MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init};
    const int sizes[] = {1, 100, 10000, 100000, MOST};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &last);
    last--;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int which = 0; which < 3; which++)
        memset(outgoing[which], which + 1, MOST);
    for (size_t call = 0; call < sizeof calls / sizeof *calls; call++) {
        for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
            test_only_the_cancelled_one_is_missing(calls[call], sizes[size]);
            test_a_received_one_is_too_late(calls[call], sizes[size]);
        }
    }
    test_nothing_goes_to_nobody(MPI_Isend);
    test_nothing_goes_to_nobody(MPI_Ibsend);
    test_an_exchange_loses_only_its_receive(1);
    test_an_exchange_loses_only_its_receive(MOST);
    MPI_Finalize();
}
