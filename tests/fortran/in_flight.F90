! Buffers of which the compiler would make a temporary copy are used in place by nonblocking calls,
! and the odd ones that programs give to blocking calls still work.
#include "support.inc"

program in_flight
    use support
    implicit none
    type :: cell
        character(len=3) :: name = 'abc'
        complex(8) :: wave = 0
        integer :: id = 0
    end type
    type(cell), target, asynchronous :: mine(4), theirs(4)
    integer, asynchronous :: grid(3, 4)
    integer, pointer :: ids(:)
    integer :: i, other
    HANDLE(MPI_Request) :: requests(5)

    call start()
    other = 1 - rank
    CHECK(MPI_SUBARRAYS_SUPPORTED)
    mine%wave = [(cmplx(rank, i, 8), i=1, 4)]
    mine%id = [(10*rank + i, i=1, 4)]
    grid = -1
    ids => mine%id
    call MPI_Irecv(theirs%wave, 4, MPI_COMPLEX16, other, 0, MPI_COMM_WORLD, requests(1), ierror)
    call MPI_Irecv(grid(2, :), 4, MPI_INTEGER, other, 1, MPI_COMM_WORLD, requests(2), ierror)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    call MPI_Issend(mine(4:1:-1)%wave, 4, MPI_COMPLEX16, other, 0, MPI_COMM_WORLD, requests(3), ierror)
    call MPI_Issend(ids, 4, MPI_INTEGER, other, 1, MPI_COMM_WORLD, requests(4), ierror)
    call MPI_Iallreduce(mine%id, theirs%id, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(5), ierror)
    call MPI_Waitall(5, requests, MPI_STATUSES_IGNORE, ierror)
    CHECK(all(theirs%wave == [(cmplx(other, i, 8), i=4, 1, -1)]) .and. all(theirs%name == 'abc'))
    CHECK(all(grid(2, :) == [(10*other + i, i=1, 4)]) .and. all(grid(1:3:2, :) == -1))
    CHECK(all(theirs%id == [12, 14, 16, 18]))
    call bounds_and_strings()
    call odd_buffers()
    call MPI_Finalize(ierror)
contains
    subroutine bounds_and_strings()
        integer, allocatable, target, asynchronous :: halo(:, :)
        integer, pointer :: row(:)
        character(len=3), asynchronous :: names(4)
        allocate (halo(0:2, -1:2), source=rank)
        row(5:) => halo(1, :)
        names = merge('one', 'two', rank == 0)
        call MPI_Ibcast(names(::2), 6, MPI_CHARACTER, 0, MPI_COMM_WORLD, requests(1), ierror)
        call MPI_Ibcast(row, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, requests(2), ierror)
        call MPI_Ibcast(halo, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, requests(3), ierror)
        call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, ierror)
        CHECK(all(lbound(halo) == [0, -1]) .and. lbound(row, 1) == 5 .and. all(row == 0))
        CHECK(sum(halo) == 7*rank .and. all(names(::2) == 'one') .and. names(2) == names(4))
    end subroutine

    subroutine odd_buffers()
        class(cell), allocatable :: object
        integer, allocatable :: all_ranks(:, :)
        allocate (object)
        object%id = rank + 5
        call MPI_Bcast(object, storage_size(object)/8, MPI_BYTE, 0, MPI_COMM_WORLD, ierror)
        CHECK(object%id == 5)
        if (rank == 0) allocate (all_ranks(1, 2))
        call MPI_Gather(rank + 1, 1, MPI_INTEGER, all_ranks, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
        if (rank == 0) CHECK(all(all_ranks(1, :) == [1, 2]))
    end subroutine
end program
