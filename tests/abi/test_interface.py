"""Each header and its library agree, and offer a program nothing else."""

import re
from pathlib import Path

import pytest

from support.harness import run

HERE = Path(__file__).parent
PROCEDURE = re.compile(r"P?MPI_(T_|[A-Z])[a-z]\w*")
# What other libraries call: Kith's for Fortran, and each MPI's own for C++.
FOR_LIBRARIES = re.compile(
    r"kith_fortran_\w+|MPII_\w+|ompi_(attr|errcodes?|errhandler|op|registered)_\w+"
    r"|ompi_mpi_errors_throw_exceptions"
)
# What only that MPI's own header declares.
THEIR_NAMES = {
    "openmpi": r"P?MPIX_\w+_init",
    "mpich": r"P?MPIX_Delete_error_\w+|MPIX_\w+_(enqueue|x)",
}
QUERY = re.compile(r"MPIX_Query_\w+_support|MPIX_GPU_query_support")
# MPI 5.0 has this many C procedures in its ABI.
STANDARD_PROCEDURES = 664


def declarations(abi):
    """The names of the functions, and of the objects, that the header declares."""
    text = run("cc", "-E", "-P", abi.header).ok().stdout
    functions = set(re.findall(r"^(?!typedef)\w+ \*?(\w+)\(", text, re.MULTILINE))
    objects = set(re.findall(r"^extern .*?(\w+);", text, re.MULTILINE))
    return functions, objects


def additions(abi):
    return set(re.findall(r"(MPIX_\w+)\(", abi.header.with_name("kith.h").read_text()))


def exports(abi):
    lines = run("nm", "--dynamic", "--defined-only", abi.library).ok().stdout.splitlines()
    names = {line.split()[-1] for line in lines}
    if abi.name in THEIR_NAMES:
        names = {name for name in names if not re.fullmatch(THEIR_NAMES[abi.name], name)}
    return names - set(filter(FOR_LIBRARIES.fullmatch, names))


def test_exports_are_what_the_header_declares(abi):
    functions, objects = declarations(abi)
    assert exports(abi) == functions | objects | additions(abi)


def test_every_procedure_has_both_names(abi):
    procedures = set(filter(PROCEDURE.fullmatch, declarations(abi)[0]))
    plain = {name for name in procedures if name.startswith("MPI_")}
    assert procedures - plain == {f"P{name}" for name in plain}
    assert len(plain) >= STANDARD_PROCEDURES


def test_other_exports_belong_to_the_abi(abi):
    own = {
        "standard": r"MPI_F(08)?_STATUS(ES)?_IGNORE",
        "mpich": r"MPIR_\w+|MPI_[A-Z0-9_]+",
        "openmpi": r"ompi_\w+|OMPI_C_MPI_\w+|MPI_[A-Z0-9_]+",
    }[abi.name]
    others = [name for name in exports(abi) if not PROCEDURE.fullmatch(name)]
    others = [name for name in others if name not in additions(abi) and not QUERY.fullmatch(name)]
    assert [name for name in others if not re.fullmatch(own, name)] == []


def test_library_never_calls_its_own_procedures(abi):
    """A profiler would count such calls as the program's."""
    relocations = run("readelf", "--relocs", "--wide", abi.library).ok().stdout
    assert [word for word in relocations.split() if PROCEDURE.fullmatch(word)] == []


def test_profiler_intercepts_calls(kith, abi):
    kith.job(2, kith.compile(HERE / "profiled.c", abi.name)).ok()


@pytest.mark.parametrize("standard", ["c89", "c99", "c11", "c++98", "c++11", "c++20"])
def test_header_compiles(abi, standard):
    compiler, language = ("c++", "c++") if "++" in standard else ("cc", "c")
    flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    if abi.name != "standard" and standard in ("c89", "c++98"):
        flags.append("-Wno-long-long")  # These ABIs define MPI_Count so.
    run(compiler, *flags, f"-I{abi.header.parent}", "-x", language, HERE / "portable.c").ok()


def test_the_library_needs_no_static_thread_local_room(abi):
    """dlopen has little of it, and the copy of libgomp in each Python wheel takes some."""
    assert "STATIC_TLS" not in run("readelf", "--dynamic", abi.library).ok().stdout
