"""Programs that Debian's MPICH and Open MPI built: they form one job on Kith, or the run fails."""

import shutil
import sys
from pathlib import Path

import pytest

from support.harness import ROOT, build_cached, run

HELLO = Path(__file__).parent / "hello.c"
ONE_JOB = ["0 of 2 on Kith", "1 of 2 on Kith"]
CLEAR = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], env={}))"


@pytest.fixture(params=["mpich", "openmpi"])
def wrapper(kith, request):
    abi = request.param
    if not (kith.path / "lib/kith" / abi).exists() or not shutil.which(f"mpicc.{abi}"):
        pytest.skip(f"this needs the {abi} ABI and lib{abi}-dev")
    return f"mpicc.{abi}"


def lines(result):
    return sorted(result.ok().stdout.splitlines())


def test_the_program_runs_with_no_flag(kith, wrapper):
    program = build_cached(wrapper, ROOT / "tests/abi/foreign.c", [], [])
    assert kith.launch("-n", 3, program).ok().stderr == ""


def test_a_shell_hides_nothing(kith, wrapper):
    program = build_cached(wrapper, HELLO, [], [])
    assert lines(kith.launch("-n", 2, "bash", "-c", f"ulimit -c 0; {program}; true")) == ONE_JOB


def test_a_cleared_environment_gives_one_job_or_an_error(kith, wrapper):
    program = build_cached(wrapper, HELLO, [], [])
    assert lines(kith.launch("-n", 2, "sh", "-c", f"env -i {program}; exit")) == ONE_JOB
    result = kith.launch("-n", 2, "env", "-i", program)
    assert result.status != 0 and result.stdout == "", result
    assert "cleared the environment" in result.stderr


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_works(kith, wrapper, sanitizer):
    program = build_cached(wrapper, HELLO, [f"-fsanitize={sanitizer}"], [])
    # ThreadSanitizer has fixed addresses, which a wide randomisation can take.
    command = ["setarch", "-R", "sh", "-c", f"exec {program}"]
    result = kith.launch("-n", 2, "--abi", wrapper.split(".")[1], *command)
    assert (lines(result), result.stderr) == (ONE_JOB, "")


@pytest.fixture
def irreplaceable(wrapper, tmp_path):
    """Like a static program, it has its MPI under no name that Kith knows."""
    program = build_cached(wrapper, HELLO, [], [])
    name, _, path = next(
        line.split()[:3] for line in run("ldd", program).stdout.splitlines() if "libmpi" in line
    )
    hidden = name.replace("libmpi", "libown")
    (tmp_path / hidden).symlink_to(path)
    changed = tmp_path / "hello"
    changed.write_bytes(program.read_bytes().replace(name.encode(), hidden.encode()))
    changed.chmod(0o755)
    return ["-env", "LD_LIBRARY_PATH", tmp_path, "sh", "-c", f"exec {changed}"]


def test_an_mpi_that_cannot_be_replaced_fails_the_run(kith, irreplaceable):
    result = kith.launch("-n", 2, *irreplaceable)
    assert result.status != 0 and " of 1" not in result.stdout, result
    assert "an MPI that Kith cannot replace" in result.stderr.splitlines()[-1], result


@pytest.mark.parametrize("wrapper", ["mpich"], indirect=True)
def test_such_an_mpi_runs_alone_where_that_is_meant(kith, irreplaceable):
    alone = "0 of 1 on MPIC"
    assert lines(kith.launch(*irreplaceable)) == [alone]
    assert lines(kith.launch("-n", 2, "--abi", "none", *irreplaceable)) == [alone] * 2
    from_ranks = [*irreplaceable[:3], "nice", kith.compile(HELLO), irreplaceable[-1]]
    assert lines(kith.launch("-n", 2, *from_ranks)) == [alone] * 2 + ONE_JOB


def test_a_wrapper_that_leaves_no_variable_or_descriptor_still_makes_one_job(kith):
    program = kith.compile(HELLO)
    assert lines(kith.launch("-n", 2, sys.executable, "-Sc", CLEAR, program)) == ONE_JOB
    with_child = kith.launch("-n", 2, program, f"env -i {program}")
    assert lines(with_child) == ["0 of 1 on Kith"] * 2 + ONE_JOB
