"""Writes mpif.h in two forms, each valid in both fixed and free form.

The plain one declares no subroutine, so it suits any program, but shows nothing of a call's
arguments. mpifort takes the checked one where a flag widens the default kinds.
"""

from collections.abc import Iterable
from string import ascii_lowercase

from .bindings import Binding, Role
from .constants import Named
from .modules import TYPES, older_declarations
from .sections import kind_checks

WIDENED_MARK = 1 << 16  # See mpi/fortran/kinds.h.
DEFAULT_INTEGER_TYPES = ("MPI_INTEGER", "MPI_LOGICAL", "MPI_2INTEGER")

# These flags leave no kind that the library could take or return. They spoil the declaration of a
# constant, which the compiler's next complaint then names. No program is likely to have a variable
# that is named like these two intrinsics, as many have one named `kind`.
REFUSALS = {
    "integer(4) MPI_BOTTOM": [
        "integer(36-bit_size(0_4)),parameter::MPI_NO_FINTEGER_4_INTEGER_8=4",
        "integer(MPI_NO_FINTEGER_4_INTEGER_8) MPI_BOTTOM",
    ],
    "real(8) MPI_Wtime": [
        "integer(4096/maxexponent(0._8)),parameter::MPI_NO_FREAL_8_REAL=8",
        "real(MPI_NO_FREAL_8_REAL) MPI_Wtime",
    ],
}


def declarations(abi: str, constants: dict[str, Named], bindings: list[Binding]) -> list[str]:
    lines = older_declarations(abi, constants, sections=False)
    for each in bindings:
        for name in (each.name, f"P{each.name}") if each.result else ():
            lines += [f"{TYPES[str(each.result)]} {name}", f"external {name}"]
    return [each for line in lines for each in REFUSALS.get(line, [line])]


def text_of(abi: str, lines: Iterable[str]) -> str:
    title = f"! Kith's mpif.h for the {abi} ABI. Generated; BSD-3-Clause.\n"
    return title + "".join(f"{'' if line[0] == '!' else ' ' * 6}{line}\n" for line in lines)


def plain(abi: str, constants: dict[str, Named], bindings: list[Binding]) -> str:
    mark = f"(bit_size(0)-32)*{WIDENED_MARK // 32}"
    unmarked = [f"parameter ({name}={constants[name].value})" for name in DEFAULT_INTEGER_TYPES]
    marked = {line: f"{line[:-1]}+{mark})" for line in unmarked}
    lines = declarations(abi, constants, bindings)
    return text_of(abi, (marked.get(line, line) for line in lines))


def generic(binding: Binding, specific: str, typed: dict[int, str], bind: str = "") -> list[str]:
    """Leaves all arguments but the typed ones unchecked. A generic name may still be declared
    EXTERNAL, and short names keep each statement on one line.
    """
    names = ascii_lowercase[: len(binding.arguments) + 1]
    unchecked = ",".join(name for index, name in enumerate(names) if index not in typed)
    return [
        f"interface {binding.name}",
        f"subroutine {specific}({','.join(names)}){bind}",
        *(f"{type_} :: {names[index]}" for index, type_ in typed.items()),
        f"integer {unchecked}",
        f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {unchecked}",
        "end subroutine",
        "end interface",
    ]


def checked(abi: str, constants: dict[str, Named], bindings: list[Binding]) -> str:
    """Buffers come with descriptors. A program that keeps even its rank in 8 bytes does not know
    that MPI's integers have 4, so it is refused.
    """
    lines = declarations(abi, constants, bindings)
    for each in bindings:
        if each.name in ("MPI_Comm_rank", "MPI_Comm_size"):
            bind = f" bind(C,name='{each.name.lower()}_')"
            lines += generic(each, f"kith_{each.arguments[1].name}", {1: "integer(4)"}, bind)
        elif each.fts_name and kind_checks(each):
            buffers = [at for at, other in enumerate(each.arguments) if other.role == Role.BUFFER]
            lines += generic(each, each.fts_name, dict.fromkeys(buffers, "type(*), dimension(..)"))
    return text_of(abi, lines)
