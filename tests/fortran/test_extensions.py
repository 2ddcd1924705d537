"""Fortran libraries that a program loads apart, as Python does its extensions."""

import shutil
import sys

import pytest

HOST = """
import ctypes, sys
libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
for library in libraries:
    library.check_sentinels()
assert not hasattr(ctypes.CDLL(None), "mpi_init_")
sys.exit(libraries[0].MPI_Finalize())
"""


@pytest.mark.parametrize("abi", ["standard", "mpich", "openmpi"])
def test_each_library_has_the_special_addresses(kith, build, abi, tmp_path):
    libraries = []
    for binding in ["MPI_MODULE", "MPIF_H", "MPI_F08"]:
        library = build("extension.F90", binding, abi, ["-shared", "-fPIC"])
        libraries.append(shutil.move(library, tmp_path / f"{binding}.so"))
    kith.job(2, sys.executable, "-c", HOST, *libraries).ok()
