"""petsc4py: implicit steps of the heat equation, each solved by conjugate gradients."""

import sys

import numpy
from petsc4py import PETSc

SIDE = 200

matrix = PETSc.Mat().createAIJ([SIDE**2, SIDE**2], nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    neighbours = [column for column in (row - SIDE, row - 1, row + 1, row + SIDE) if 0 <= column < SIDE**2]
    matrix.setValues(row, [row, *neighbours], [4.05] + [-1] * len(neighbours))
matrix.assemble()

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
heat, source = matrix.createVecs()
random = numpy.random.default_rng(matrix.comm.rank)
for step in range(int(sys.argv[1])):
    source.array = random.normal(size=source.local_size)
    source.axpy(0.05, heat)
    solver.solve(source, heat)
    if step % 50 == 0:
        PETSc.Sys.Print(f"step {step}: {solver.its} iterations")
