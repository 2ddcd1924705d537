! One of several libraries that test_extensions.py loads apart. It checks the special addresses.
#include "support.inc"

subroutine check_sentinels() bind(C)
    use support
    integer :: total, inside, outside
    logical :: started, weighted
    integer(aint) :: bottom
    HANDLE(MPI_Comm) :: graph
    call MPI_Initialized(started, ierror)
    if (.not. started) call start()

    total = 21
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    CHECK(total == 42)

    call MPI_Get_address(MPI_BOTTOM, bottom, ierror)
    CHECK(bottom == 0)

    call MPI_Sendrecv(total, 1, MPI_INTEGER, 0, 7, inside, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE, ierror)
    CHECK(FIELD(MPI_STATUS_IGNORE, MPI_TAG) /= 7)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, inside, outside, weighted, ierror)
    CHECK(.not. weighted)
    call MPI_Comm_free(graph, ierror)
end subroutine
