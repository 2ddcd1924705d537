"""Prints what a few collectives, a window and a file give, for comparison between MPIs."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
own = numpy.arange(1 << 18, dtype=float) * (world.rank + 1)
total, swapped, fetched, stored = (numpy.empty_like(own) for _ in range(4))
world.Allreduce(own, total)
world.Alltoall(own, swapped)
other = (world.rank + 1) % world.size

window = MPI.Win.Create(own, comm=world)
window.Fence()
window.Get(fetched, other)
window.Fence()
window.Free()

file = MPI.File.Open(world, "numbers", MPI.MODE_CREATE | MPI.MODE_RDWR)
file.Write_at_all(world.rank * own.nbytes, own)
file.Sync()
world.Barrier()
file.Sync()
file.Read_at_all(other * own.nbytes, stored)
file.Close()

sums = world.gather([array.sum() for array in (total, swapped, fetched, stored)])
for number in numpy.ravel(sums) if world.rank == 0 else []:
    print("sum", number)
