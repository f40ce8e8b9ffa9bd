! Rank 1 has more to do, in a procedure of a module.
module physics
    implicit none
contains
    subroutine chemistry(cells, rounds)
        real(8), intent(inout) :: cells(:)
        integer, intent(in) :: rounds
        integer :: round
        do round = 1, rounds
            cells = exp(-cells) ! chemistry
        end do
    end subroutine
end module

program uneven
    use mpi
    use physics
    implicit none
    real(8) :: cells(20000) = 1, began
    integer :: rank, error
    logical :: done = .false.
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    began = MPI_Wtime()
    do while (.not. done)
        call chemistry(cells, merge(40, 5, rank == 1))
        done = MPI_Wtime() - began > 2
        call MPI_Allreduce(MPI_IN_PLACE, done, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error) ! agree
    end do
    call MPI_Finalize(error)
end program
