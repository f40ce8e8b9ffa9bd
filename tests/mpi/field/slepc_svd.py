"""slepc4py: the largest singular value of a dense matrix that is mapped from files, several times over."""

import os
import sys

import numpy
from petsc4py import PETSc
from slepc4py import SLEPc

ROWS_PER_RANK = 8000
COLUMNS = 2000

world = PETSc.COMM_WORLD
path = f"matrix.{world.rank}"
random = numpy.random.default_rng(world.rank)
with open(path, "wb") as file:
    file.writelines(random.random(ROWS_PER_RANK).tobytes() for _ in range(COLUMNS))
    os.fsync(file.fileno())
values = numpy.memmap(path, dtype=float)
os.remove(path)

matrix = PETSc.Mat().createDense([(ROWS_PER_RANK, None), (None, COLUMNS)], array=values)
matrix.assemble()
solver = SLEPc.SVD().create()
solver.setImplicitTranspose(True)
solver.setDimensions(1, 4)
for _ in range(int(sys.argv[1])):
    solver.setOperator(matrix)
    solver.solve()
PETSc.Sys.Print(solver.getValue(0))
