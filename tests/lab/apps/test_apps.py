"""Programs as Debian and PyPI ship them, built for MPICH or Open MPI, on Kith."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.harness import BUILD, SUPPORT, run

HERE = Path(__file__).parent
ABIS = ["mpich", "openmpi"]
SCALAPACK = next(Path("/usr/lib").glob("*/scalapack"), Path("/usr/lib/scalapack"))
# Each reads the input file of that name.
TESTERS = {"xdlu": "LU", "xsllt": "LLT", "xzqr": "QR", "xcinv": "INV", "xdbrd": "BRD"}


def test_hpcc(application, tmp_path):
    shutil.copy(HERE / "hpccinf.txt", tmp_path)
    application("openmpi", "hpcc")
    report = (tmp_path / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(\S+)$", report, re.MULTILINE))
    assert (summary["Success"], summary["CommWorldProcs"]) == ("1", "4")
    assert float(summary["PTRANS_residual"]) == 0
    assert float(summary["MPIFFT_maxErr"]) < 1e-12
    assert float(summary["MPIRandomAccess_ErrorsFraction"]) == 0
    assert "PASSED" in report
    assert "FAILED" not in report


def test_lammps(application):
    """The input checks that energy is conserved. Dividing the box must not change the result."""

    def energy(ranks):
        arguments = ["-in", HERE / "argon.lammps", "-log", "none"]
        output = application("openmpi", "lmp", *arguments, ranks=ranks)
        assert f"on {ranks} procs" in output
        return float(re.search(r"^conserved; potential energy (\S+)$", output, re.MULTILINE)[1])

    assert energy(4) == pytest.approx(energy(1), rel=1e-8)


@pytest.mark.parametrize("tester", TESTERS)
@pytest.mark.parametrize("abi", ABIS)
def test_scalapack(application, abi, tester, tmp_path):
    folder = SCALAPACK / f"{abi}-tests"
    if not folder.exists():
        pytest.skip("scalapack-mpi-test is not installed")
    name = f"{TESTERS[tester]}.dat"
    # ScaLAPACK 2.2's condition estimator reads an unset variable, and can then hang on any MPI.
    problems = re.sub(r"^T(?=\s.*Cond)", "F", (folder / name).read_text(), flags=re.MULTILINE)
    (tmp_path / name).write_text(problems)
    output = application(abi, folder / tester)
    counts = re.findall(r"(\d+) tests completed and (passed|failed) residual", output)
    assert [(int(count) > 0, outcome) for count, outcome in counts] == [
        (True, "passed"),
        (False, "failed"),
    ]


@pytest.mark.parametrize("abi", ABIS)
def test_blacs(application, abi, tmp_path):
    """This tester also calls MPI from Fortran."""
    folder = SCALAPACK / f"{abi}-tests/BLACS"
    for name in ("sdrv.dat", "bsbr.dat", "comb.dat"):
        (tmp_path / name).symlink_to(folder / name)
    shutil.copy(HERE / "bt.dat", tmp_path)
    output = application(abi, folder / "xFbtest")
    assert "THERE WERE NO FAILURES" in output


@pytest.mark.parametrize("abi", ABIS)
def test_parallel_hdf5(application, abi, tmp_path):
    wrapper = f"h5pcc.{abi}"
    if not shutil.which(wrapper):
        pytest.skip(f"libhdf5-{abi}-dev is not installed")
    run(wrapper, "-shlib", f"-I{SUPPORT}", HERE / "hdf5.c", "-o", "hdf5", cwd=tmp_path).ok()
    assert application(abi, tmp_path / "hdf5").count("read back") == 4


@pytest.mark.parametrize("abi", ABIS)
def test_mpi4py(application, abi):
    """The wheel holds a module for each ABI, and picks one by the library that it finds."""
    if not (BUILD / "mpi4py").exists():
        pytest.skip("mpi4py's wheel is not installed")
    env = {"PYTHONPATH": BUILD / "mpi4py"}
    words = [sys.executable, "-m", "mpi4py", HERE / "with_mpi4py.py"]
    output = application(abi, *words, env=env, flags=["--abi", abi])
    assert output.count(f"passed with MPI.{abi}.") == 4
