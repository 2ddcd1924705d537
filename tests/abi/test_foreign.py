"""Kith's MPICH and Open MPI ABIs, against Debian's headers and libraries for those MPIs."""

import re
import shutil
from pathlib import Path

import pytest

from support.harness import C_FLAGS, ROOT, SUPPORT, run

HERE = Path(__file__).parent
# These describe a release, not an ABI.
FREE_TO_DIFFER = {"MPI_VERSION", "MPI_SUBVERSION"}
THEIR_LIBRARY = {"mpich": "libmpich.so.12", "openmpi": "libmpi.so.40"}
# What their headers declare and Kith lacks. docs/abis.md lists it.
MISSING = {
    "mpich": r"P?MPIX_(Comm_(agree|failure_\w+|revoke|shrink)|Grequest_\w+)|QMPIX?_\w+"
    r"|PMPIX_\w+_support",
    "openmpi": r"OMPI_Affinity_str|ompi_mpi_ldblcplex",
}


@pytest.fixture
def wrapper(foreign_abi):
    name = f"mpicc.{foreign_abi.name}"
    if not shutil.which(name) or run(name, "-E", HERE / "portable.c").status != 0:
        pytest.skip(f"lib{foreign_abi.name}-dev is not installed")
    return name


def names_in_both(wrapper):
    table = (ROOT / "mpi/abi/constants.txt").read_text()
    header = run(wrapper, "-E", "-dD", HERE / "portable.c").ok().stdout
    removed = set(re.findall(r"#define (\w+).*_REMOVED_IN_", header))
    theirs = set(re.findall(r"\w+", header)) - removed - FREE_TO_DIFFER
    return [name for name in re.findall(r"^O?MPI_\w+", table, re.MULTILINE) if name in theirs]


def test_constants_agree(kith, foreign_abi, wrapper, tmp_path):
    names = names_in_both(wrapper)
    assert len(names) > 250
    flags = ["-D_GNU_SOURCE", "-DCONSTANTS=" + " ".join(f"SHOW({name})" for name in names)]
    program = tmp_path / "constants"

    def values(*compiler):
        run(*compiler, *flags, HERE / "constants.c", "-o", program, "-ldl").ok()
        return dict(line.split("=") for line in run(program).ok().stdout.splitlines())

    ours, theirs = values(kith.mpicc, f"--abi={foreign_abi.name}"), values(wrapper)
    # An optional datatype that a build lacks is the null handle there.
    lacking = {name for name in names if theirs[name] == theirs["MPI_DATATYPE_NULL"]}
    lacking.remove("MPI_DATATYPE_NULL")
    different = [name for name in theirs if ours[name] != theirs[name] and name not in lacking]
    assert {name: ours[name] for name in different} == {name: theirs[name] for name in different}


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]], ids=["pie", "fixed"])
def test_their_binary_runs(kith, foreign_abi, wrapper, flags, tmp_path):
    program = tmp_path / "foreign"
    run(wrapper, *C_FLAGS, *flags, f"-I{SUPPORT}", HERE / "foreign.c", "-o", program).ok()
    result = kith.launch("--abi", foreign_abi.name, "-n", 3, program).ok()
    assert result.stderr == ""  # The loader warns of an object whose size differs.


def test_their_cxx_bindings_run(kith, foreign_abi, wrapper, tmp_path):
    program = tmp_path / "bindings"
    compiler = wrapper.replace("mpicc", "mpicxx")
    run(compiler, f"-I{SUPPORT}", HERE / "bindings.cc", "-o", program).ok()
    result = kith.launch("--abi", foreign_abi.name, "-n", 2, program, cwd=tmp_path).ok()
    assert [line for line in result.stderr.splitlines() if "throwing is disabled" not in line] == []


def symbols(*libraries):
    listing = run("nm", "--dynamic", "--defined-only", *libraries).ok().stdout
    return set(re.findall(r"^\w+ \w (\w+)", listing, re.MULTILINE))


def test_what_their_headers_declare_is_there(foreign_abi, wrapper):
    name = foreign_abi.name
    source = "#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n"
    header = run(wrapper, "-E", "-P", "-x", "c", "-", stdin=source.encode()).ok().stdout
    theirs = run("cc", f"-print-file-name={THEIR_LIBRARY[name]}").ok().stdout.strip()
    wanted = symbols(theirs) & set(re.findall(r"\w+", header))
    assert len(wanted) > 900
    lacking = wanted - symbols(foreign_abi.library)
    in_fortran_library = r"MPIR_F08_\w+|MPI_\w+_FN(_NULL)?"
    known = re.compile(f"{MISSING[name]}|{in_fortran_library}")
    assert sorted(symbol for symbol in lacking if not known.fullmatch(symbol)) == []


def test_extensions(kith, foreign_abi, wrapper, tmp_path):
    """Debian's Open MPI is too old for sessions, so Kith's header serves for that ABI."""
    program = tmp_path / "extensions"
    compiler = [wrapper] if foreign_abi.name == "mpich" else [kith.mpicc, "--abi=openmpi"]
    run(*compiler, *C_FLAGS, f"-I{SUPPORT}", HERE / "extensions.c", "-o", program).ok()
    kith.launch("--abi", foreign_abi.name, "--bind-to", "none", "-n", 3, program).ok()


def test_removed_calls(kith, foreign_abi):
    kith.job(1, kith.compile(HERE / "removed.c", foreign_abi.name)).ok()


def test_callbacks_with_a_state(kith, tmp_path):
    kith.job(3, kith.compile(HERE / "closures.c", "mpich"), cwd=tmp_path).ok()
