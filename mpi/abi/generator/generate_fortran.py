"""Generates one ABI's Fortran bindings from the tables in the folder above."""

import argparse
from pathlib import Path

from fortran_writer import include_files, modules, sentinels, symbols
from fortran_writer.bindings import bindings_of, procedures_of
from fortran_writer.constants import fortran_constants
from generate import SOURCE, write
from tables import ABIS, read_constants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", choices=ABIS)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    abi, output = arguments.abi, arguments.output

    bindings = [
        binding
        for table in sorted(SOURCE.glob("procedures/*.txt"))
        if table.stem != "tool"  # MPI_T has no Fortran binding.
        for procedure in procedures_of(table, abi)
        for binding in bindings_of(table.stem, procedure)
    ]
    constants = fortran_constants(read_constants(SOURCE / "constants.txt", abi), abi)
    write(output / "mpif.h", include_files.plain(abi, constants, bindings))
    write(output / "checked/mpif.h", include_files.checked(abi, constants, bindings))
    write(output / "modules.f90", modules.modules_source(abi, constants, bindings))
    write(output / "sentinels.h", sentinels.header(abi, constants["MPI_STATUS_SIZE"].value))
    write(output / "procedures.c", symbols.library_source(abi, constants, bindings))


if __name__ == "__main__":
    main()
