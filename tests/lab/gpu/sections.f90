! An array section with gaps in GPU memory: a message takes it, and a call that would copy it with
! the CPU refuses it.
program sections
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  interface
    integer(c_int) function cuInit(flags) bind(c, name="cuInit")
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function retain(context, device) bind(c, name="cuDevicePrimaryCtxRetain")
      import
      type(c_ptr) :: context
      integer(c_int), value :: device
    end function
    integer(c_int) function set_current(context) bind(c, name="cuCtxSetCurrent")
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function gpu_allocate(address, bytes) bind(c, name="cuMemAlloc_v2")
      import
      type(c_ptr) :: address
      integer(c_size_t), value :: bytes
    end function
  end interface
  type(c_ptr) :: context, address
  integer, pointer :: device(:)
  integer :: host(4), error

  if (cuInit(0) /= 0) error stop "no driver"
  if (retain(context, 0) /= 0) error stop "no GPU"
  if (set_current(context) /= 0) error stop "no context"
  if (gpu_allocate(address, 32_c_size_t) /= 0) error stop "no memory"
  call c_f_pointer(address, device, [8])
  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)

  call MPI_Sendrecv([1, 2, 3, 4, 5, 6, 7, 8], 8, MPI_INTEGER, 0, 0, device, 8, MPI_INTEGER, 0, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Sendrecv(device(::2), 4, MPI_INTEGER, 0, 0, host, 4, MPI_INTEGER, 0, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  if (any(host /= [1, 3, 5, 7])) error stop "the message is wrong"
  call MPI_Allreduce(device(::2), host, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_ERR_BUFFER) error stop "the section was not refused"
  call MPI_Finalize()
end program
