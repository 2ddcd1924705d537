! Built with flags that widen the default kinds. Calls that name their kinds work, and those that
! count on a wider MPI_REAL or MPI_INTEGER are refused.
#define CHECK(condition) call verify(condition, __LINE__)

program widened
#if defined(MPI_F08)
    use mpi_f08
#elif defined(MPI_MODULE)
    use mpi
#endif
    implicit none
#ifdef MPIF_H
    include 'mpif.h'
    external MPI_Comm_rank, MPI_Bcast
#endif
    integer(4) :: rank, ierror, narrow(2), bytes
    integer :: wide(2)
    real :: reals(4)
    real(4) :: singles(2)
    complex :: pair
#ifdef MPI_F08
    type(MPI_Comm) :: world
#else
    integer(4) :: world
#endif

    world = MPI_COMM_WORLD
    call MPI_Init(ierror)
    call MPI_Comm_rank(world, rank, ierror)
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN, ierror)
    call MPI_Type_size(MPI_INTEGER, bytes, ierror)
    CHECK(bytes == 4 .and. kind(wide) == 8 .and. kind(reals) == 8)

    narrow = rank + 1_4
    wide = ishft(rank + 1, 40)
    reals = rank + 1
    singles = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, narrow, 2_4, MPI_INTEGER, MPI_SUM, world, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, wide, 2_4, MPI_INTEGER8, MPI_SUM, world, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, reals, 2_4, MPI_REAL8, MPI_SUM, world, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, reals(3), 2_4, MPI_DOUBLE_PRECISION, MPI_SUM, world, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, singles, 2_4, MPI_REAL, MPI_SUM, world, ierror)
    CHECK(all(narrow == 3) .and. all(wide == ishft(3, 40)) .and. all([reals, real(singles)] == 3))
    wide = ishft(rank + 1, 40)
    call MPI_Bcast(wide, 4_4, MPI_INTEGER, 0_4, world, ierror)
    CHECK(ierror == MPI_SUCCESS .and. all(wide == ishft(1, 40)))

    call MPI_Allreduce(MPI_IN_PLACE, reals, 2_4, MPI_REAL, MPI_SUM, world, ierror)
    CHECK(refused_for('-fdefault-real-8'))
    call MPI_Bcast(wide, 2_4, MPI_INTEGER, 0_4, world, ierror)
    CHECK(refused_for('-fdefault-integer-8'))
    call MPI_Send(pair, 1_4, MPI_COMPLEX, 0_4, 0_4, world, ierror)
    CHECK(refused_for('-fdefault-real-8'))
    call MPI_Finalize(ierror)
contains
    logical function refused_for(flag)
        character(*), intent(in) :: flag
        character(MPI_MAX_ERROR_STRING) :: text
        integer(4) :: length, ignored
        call MPI_Error_string(ierror, text, length, ignored)
        refused_for = ierror == MPI_ERR_TYPE .and. index(text, flag) > 0
    end function

    subroutine verify(condition, line)
        logical, intent(in) :: condition
        integer, intent(in) :: line
        if (condition) return
        print '(a, i0)', 'the check fails in line ', line
        error stop 1
    end subroutine
end program
