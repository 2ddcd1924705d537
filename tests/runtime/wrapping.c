/* Makes requests until their numbers wrap, while some stay alive. Prints how many came between two
 * that had one handle. */
#include <mpi.h>

#include "check.h"

enum { KEPT = 31 }; /* so that the smallest table is as full as it gets */

static MPI_Request make(int tag)
{
    MPI_Request request;
    MPI_Recv_init(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &request);
    return request;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Request kept[KEPT - 1];
    for (int tag = 0; tag < KEPT - 1; tag++)
        kept[tag] = make(tag);
    MPI_Request request = make(0), first = request;
    long between = -1;
    do {
        MPI_Request_free(&request);
        between++;
    } while ((request = make(0)) != first);
    MPI_Request_free(&request);
    for (int tag = 0; tag < KEPT - 1; tag++) {
        MPI_Status status;
        MPI_Start(&kept[tag]);
        MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF);
        MPI_Wait(&kept[tag], &status);
        CHECK_EQ(status.MPI_TAG, tag);
        MPI_Request_free(&kept[tag]);
    }
    printf("%ld\n", between);
    return MPI_Finalize();
}
