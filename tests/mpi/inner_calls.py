"""Calls inside which MPI calls itself, and an intercommunicator. For two ranks."""

from mpi4py import MPI

world = MPI.COMM_WORLD
file = MPI.File.Open(world, "data", MPI.MODE_CREATE | MPI.MODE_RDWR)
file.Write_at_all(8 * world.rank, bytearray(8))
file.Close()

window = MPI.Win.Allocate(8, comm=world)
window.Fence()
window.Put(bytearray(8), 1 - world.rank)
window.Fence()
window.Free()

bridge = MPI.COMM_SELF.Create_intercomm(0, world, 1 - world.rank)
bridge.Bcast(bytearray(7), MPI.ROOT if world.rank else 0)
bridge.Sendrecv(bytearray(5), 0, recvbuf=bytearray(9))
