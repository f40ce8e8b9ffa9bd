! The same calls through mpif.h (-DHEADER), use mpi (-DMODULE) or use mpi_f08. For two ranks.
program bindings
#if defined(HEADER)
  implicit none
  include 'mpif.h'
  integer :: request
#elif defined(MODULE)
  use mpi
  implicit none
  integer :: request
#else
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
#endif
  integer :: rank, error, values(10), inbox(20)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  values = rank + 1
  ! Fortran's MPI_IN_PLACE is an ordinary address, which only the binding knows.
  call MPI_Allreduce(MPI_IN_PLACE, values, 10, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (any(values /= 3)) error stop 'wrong sum'
  inbox(rank + 1) = 7 + rank
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, inbox, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  if (any(inbox(1:2) /= [7, 8])) error stop 'wrong gather'

  call MPI_Irecv(inbox, 20, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
  call MPI_Send(values, 5 + rank, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
