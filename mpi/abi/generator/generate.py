"""Generates one ABI's headers and entry points from the tables in the folder above."""

import argparse
from pathlib import Path

import headers
from entries import (
    definition,
    entries_of,
    exported,
    extension_aliases,
    function_prototype,
    handle_conversions,
)
from kinds import HANDLES
from tables import ABIS, Procedure, read_constants, read_procedures

SOURCE = Path(__file__).resolve().parent.parent


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that what includes it is not compiled again."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def calls_header(subject: str, procedures: list[Procedure]) -> str:
    prototypes = [function_prototype(each) for each in procedures if "calls" not in each.flags]
    return headers.guarded(
        f"KITH_CALLS_{subject.upper()}_H", ['#include "abi/arguments.h"', *prototypes]
    )


def entries_source(includes: list[str], definitions: list[str]) -> str:
    names = ("mpi.h", "runtime/check.h", "runtime/info.h", *includes)
    lines = [f'#include "{name}"' for name in names]
    return "\n".join([*lines, "", *definitions])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", choices=ABIS)
    parser.add_argument("version")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    abi, output = arguments.abi, arguments.output

    entries = []
    for table in sorted(SOURCE.glob("procedures/*.txt")):
        subject, procedures = table.stem, read_procedures(table, abi)
        own = [entry for procedure in procedures for entry in entries_of(procedure)]
        entries += own
        write(output / f"calls/{subject}.h", calls_header(subject, procedures))
        definitions = [definition(entry) for entry in own] + extension_aliases(own, abi)
        source = entries_source([f"calls/{subject}.h"], definitions)
        write(output / f"entries/{subject}.c", source)

    conversions = [each for handle in HANDLES.values() for each in handle_conversions(handle)]
    entries += [entry for entry, _ in conversions]
    source = entries_source([], [exported(entry, body) for entry, body in conversions])
    write(output / "entries/handles.c", source)

    constants = read_constants(SOURCE / "constants.txt", abi)
    types = headers.types_header(SOURCE, abi, arguments.version, constants)
    write(output / "mpi_types.h", types)
    write(output / "mpi.h", headers.mpi_header(abi, types, entries))
    write(output / "error_classes.h", headers.error_classes_header(constants))
    write(output / "handle_objects.h", headers.handle_objects_header(constants))


if __name__ == "__main__":
    main()
