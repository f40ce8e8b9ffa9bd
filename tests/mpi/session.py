"""A session and no MPI_Init, from mpi4py. For two ranks."""

import mpi4py

mpi4py.rc.initialize = False
from mpi4py import MPI

session = MPI.Session.Init()
group = MPI.Group.Create_from_session_pset(session, "mpi://WORLD")
comm = MPI.Intracomm.Create_from_group(group)
comm.Allreduce(MPI.IN_PLACE, [bytearray(8), MPI.INT])
comm.Sendrecv(bytearray(3 + comm.rank), 1 - comm.rank, recvbuf=bytearray(9))
comm.Free()
group.Free()
session.Finalize()
