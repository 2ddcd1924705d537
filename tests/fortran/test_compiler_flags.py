"""Flags that change Fortran's kinds or its names, and buffers that the compiler would copy."""

import pytest

from support.harness import run

WIDE = ["-fdefault-integer-8", "-fdefault-real-8"]

# It keeps MPI's arguments in default integers.
UNAWARE = """
integer :: rank = 0, error, mine(2) = 1, total(2)
call MPI_Init(error)
call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
call MPI_Allreduce(mine, total, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
call MPI_Finalize(error)
end
"""
AWARE = """
integer(4) :: error, bytes
integer :: total(2) = 1
call MPI_Init(error)
call MPI_Type_size(MPI_INTEGER, bytes, error)
call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD, error)
call MPI_Finalize(error)
if (bytes /= 4 .or. any(total /= 2)) stop 1
end
"""
INCLUDE = "include 'mpif.h'"


@pytest.fixture
def source(tmp_path):
    def write(*lines):
        (tmp_path / "main.f90").write_text("\n".join(lines))
        return tmp_path / "main.f90"

    return write


@pytest.fixture
def bypass(mpifort, folder_of):
    """Runs gfortran itself with Kith's flags, as CMake and pkg-config lead a build to."""

    def compile_(abi, *arguments):
        folder_of(abi)
        ask = [mpifort, f"--abi={abi}"]
        before = run(*ask, "-showme:compile").ok().stdout.split()
        after = run(*ask, "-showme:link").ok().stdout.split()
        return run("gfortran", *before, *arguments, *after)

    return compile_


@pytest.mark.parametrize(
    ("binding", "abi"),
    [*((each, "standard") for each in ("MPIF_H", "MPI_MODULE", "MPI_F08")), ("MPIF_H", "mpich")],
)
def test_only_wrong_calls_are_refused(kith, build, binding, abi):
    kith.job(2, build("widened.F90", binding, abi, [*WIDE, "-ff2c"])).ok()


@pytest.mark.parametrize("binding", [INCLUDE, "use mpi"])
def test_wide_arguments_do_not_compile(mpifort, source, binding):
    result = run(mpifort, "-fsyntax-only", WIDE[0], source(binding, UNAWARE))
    assert result.status == 1
    assert f"note: under {WIDE[0]}" in result.stderr


def test_flags_are_found_wherever_they_stand(mpifort, tmp_path):
    def is_checked(*arguments, **env):
        return "/checked" in run(mpifort, "-show", *arguments, env=env, cwd=tmp_path).ok().stdout

    (tmp_path / "outer").write_text("-O2\r\n@'inner flags' @outer\r\n")
    (tmp_path / "inner flags").write_text('"-freal-4-real-8"\r\n')
    assert is_checked("@outer")
    assert is_checked(KITH_FC="gfortran -fdefault-real-16")
    assert is_checked("-std=f95", WIDE[1], "-std=legacy")
    assert not is_checked(WIDE[1], "-std=f2008")
    assert not is_checked("-O2", "-fdefault-inline", "@missing")


@pytest.mark.parametrize("abi", ["standard", "openmpi"])
def test_wide_integers_without_the_wrapper(kith, bypass, source, tmp_path, abi):
    program = tmp_path / "main"
    bypass(abi, WIDE[0], source(INCLUDE, AWARE), "-o", program).ok()
    kith.job(2, program).ok()
    bypass(abi, WIDE[0], source(INCLUDE, UNAWARE), "-o", program).ok()
    result = kith.job(2, program)
    assert result.status != 0
    assert WIDE[0] in result.stderr


@pytest.mark.parametrize("flag", ["-finteger-4-integer-8", "-freal-8-real-16", "-freal-8-real-4"])
def test_mpif_h_refuses_flags_that_take_its_kinds_away(bypass, source, flag):
    result = bypass("standard", "-fsyntax-only", flag, source(INCLUDE, "end"))
    assert result.status == 1
    assert "mpi_no" + flag.rpartition("-")[0].replace("-", "_") in result.stderr


def test_mpif_h_is_fortran_95(mpifort, source):
    lines = ["subroutine old(kind)", INCLUDE, "integer :: kind", "kind = MPI_INTEGER", "end"]
    run(mpifort, "-fsyntax-only", "-std=f95", "-Wall", "-Werror", WIDE[1], source(*lines)).ok()


def test_checked_mpif_h_in_fixed_form(kith, build):
    flags = ["-fdefault-real-8", "-fdefault-double-8", "-fno-underscoring"]
    kith.job(2, build("fixed_form.f", "MPIF_H", flags=flags)).ok()


@pytest.mark.parametrize(
    ("binding", "flags"), [("MPI_MODULE", ["-O2", "-fsecond-underscore"]), ("MPI_F08", [])]
)
def test_buffers_in_flight(kith, build, binding, flags):
    kith.job(2, build("in_flight.F90", binding, flags=flags)).ok()


@pytest.mark.parametrize(
    "call",
    [
        "MPI_Isend(a([1, 3]), 2, MPI_REAL, 0, 0, MPI_COMM_SELF, request, error)",
        "MPI_Bcast(a([1, 3]), 2, MPI_REAL, 0, MPI_COMM_SELF, error)",
    ],
)
def test_vector_subscripts_do_not_compile(mpifort, source, call):
    lines = ["use mpi", "real :: a(3)", "integer :: request, error", f"call {call}", "end"]
    result = run(mpifort, "-fsyntax-only", source(*lines))
    assert result.status == 1
    assert "vector subscripts" in result.stderr
