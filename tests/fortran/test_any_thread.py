"""The calls that are always thread-safe, from Fortran."""

import pytest


@pytest.mark.parametrize("binding", ["MPI_MODULE", "MPI_F08"])
def test_threads_at_the_lowest_level(kith, build, binding):
    kith.launch("--bind-to", "none", build("any_thread.F90", binding, flags=["-fopenmp"])).ok()
