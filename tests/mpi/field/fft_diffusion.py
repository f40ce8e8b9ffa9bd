"""mpi4py-fft: spectral steps of diffusion in a periodic box."""

import sys

import numpy
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray

transform = PFFT(MPI.COMM_WORLD, (64, 64, 64), dtype=float, planner_effort="FFTW_ESTIMATE")
field = newDistArray(transform, forward_output=False)
field[:] = numpy.random.default_rng(MPI.COMM_WORLD.rank).random(field.shape)
for _ in range(int(sys.argv[1])):
    spectrum = transform.forward(numpy.sin(field))
    spectrum *= 0.999
    transform.backward(spectrum, field)
