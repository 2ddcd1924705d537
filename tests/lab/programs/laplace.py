"""Solves a one-dimensional Poisson problem with PETSc, and prints the solution's norm."""

from petsc4py import PETSc

SIZE = 2000
matrix = PETSc.Mat().createAIJ([SIZE, SIZE], nnz=3)
for row in range(*matrix.getOwnershipRange()):
    for column in range(max(row - 1, 0), min(row + 2, SIZE)):
        matrix[row, column] = 2.001 if column == row else -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
solver.solve(load, solution)
PETSc.Sys.Print("number", solver.getIterationNumber())
PETSc.Sys.Print("number", solution.norm())
