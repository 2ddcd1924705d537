! Threads use infos, error codes and the error handlers of sessions at MPI_THREAD_SINGLE.
#include "support.inc"

program any_thread
    use support
    use omp_lib
    implicit none
    HANDLE(MPI_Info) :: shared_info

    call start()
    call MPI_Info_create(shared_info, ierror)
    !$omp parallel num_threads(3)
    call work(omp_get_thread_num())
    !$omp end parallel
    call MPI_Info_free(shared_info, ierror)
    call MPI_Finalize(ierror)
contains
    subroutine work(thread)
        integer, intent(in) :: thread
        HANDLE(MPI_Info) :: info
        HANDLE(MPI_Errhandler) :: handler
        HANDLE(MPI_Comm) :: comm
        character(len=MPI_MAX_ERROR_STRING) :: text
        character :: name
        integer :: turn, class, length, error
        logical :: found
#ifdef MPI_F08
        procedure(MPI_Session_errhandler_function) :: ignore
#else
        external :: ignore
#endif

        name = achar(iachar('a') + thread)
        do turn = 1, 20000
            call MPI_Info_set(shared_info, name, name, error)
            call MPI_Info_dup(shared_info, info, error)
            call MPI_Info_delete(shared_info, name, error)
            length = len(text)
            call MPI_Info_get_string(info, name, length, text, found, error)
            CHECK(found .and. text == name)
            call MPI_Info_free(info, error)
            call MPI_Add_error_class(class, error)
            call MPI_Add_error_string(class, name, error)
            call MPI_Error_string(class, text, length, error)
            CHECK(text == name)
            call MPI_Remove_error_string(class, error)
            call MPI_Remove_error_class(class, error)
            call MPI_Session_create_errhandler(ignore, handler, error)
            call MPI_Errhandler_free(handler, error)
            if (thread > 0) cycle
            call MPI_Comm_dup_with_info(MPI_COMM_SELF, shared_info, comm, error)
            call MPI_Comm_free(comm, error)
        end do
    end subroutine
end program

subroutine ignore(session, code)
    use support
    implicit none
    HANDLE(MPI_Session) :: session
    integer :: code
end subroutine
