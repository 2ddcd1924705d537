"""Debian's and conda-forge's own builds, with the commands that their users type."""

import re
import shutil
from pathlib import Path

import pytest

from support.harness import BUILD, ROOT, build_cached, run, run_privately

HERE = Path(__file__).parent
HELLO = ROOT / "tests/launcher/hello.c"
OPEN_MPI = "mpiexec.openmpi"
CONDA_MPICH, CONDA_OPEN_MPI = (BUILD / f"conda/programs-{mpi}/bin" for mpi in ("mpich", "openmpi"))
PETSC_TUTORIALS = "/usr/share/petsc"


@pytest.mark.parametrize(
    ("launcher", "python"),
    [
        pytest.param(OPEN_MPI, "/usr/bin/python3", id="debian"),
        pytest.param(CONDA_MPICH / "mpiexec", CONDA_MPICH / "python", id="conda-mpich"),
        pytest.param(CONDA_OPEN_MPI / "mpiexec", CONDA_OPEN_MPI / "python", id="conda-openmpi"),
    ],
)
def test_mpi4py(beside, launcher, python):
    ours, theirs = beside(launcher, python, HERE / "sums.py")
    assert len(ours.numbers(r"^sum (\S+)")) == 8
    assert ours.result.stdout == theirs.result.stdout


def test_rmpi(beside):
    ours, theirs = beside(OPEN_MPI, "Rscript", HERE / "sums.R")
    assert ours.numbers(r"^sum (\S+)") == theirs.numbers(r"^sum (\S+)") == [3]


def test_nwchem(beside):
    ours, theirs = beside(OPEN_MPI, "nwchem.openmpi", HERE / "water.nw")
    energy = r"Total SCF energy = +(\S+)"
    assert ours.numbers(r"nproc += +(\d+)") == [2]
    assert ours.numbers(energy) == pytest.approx(theirs.numbers(energy), abs=1e-9)


def test_gromacs(beside, tmp_path):
    if not shutil.which("gmx"):
        pytest.skip("gromacs is not installed")
    includes = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'
    (tmp_path / "topol.top").write_text(includes + "[ system ]\nwater\n[ molecules ]\n")
    run("gmx", "solvate", "-cs", "-box", 3, "-p", "topol.top", "-o", "conf.gro", cwd=tmp_path).ok()
    run("gmx", "grompp", "-f", HERE / "water.mdp", cwd=tmp_path).ok()
    command = ["gmx_mpi", "mdrun", "-s", tmp_path / "topol.tpr", "-reprod"]
    ours, theirs = beside(OPEN_MPI, *command)
    assert "Using 2 MPI processes" in ours.result.stderr
    assert (ours.folder / "confout.gro").read_text() == (theirs.folder / "confout.gro").read_text()


def test_petsc_from_conda(beside):
    ours, theirs = beside(CONDA_MPICH / "mpiexec", CONDA_MPICH / "python", HERE / "laplace.py")
    number = r"^number (\S+)"
    assert ours.numbers(number) == pytest.approx(theirs.numbers(number), rel=1e-10)


def test_petsc_from_debian_in_a_job_script(beside, tmp_path):
    sources = sorted(Path(PETSC_TUTORIALS).rglob("snes/tutorials/ex19.c"))
    if not sources:
        pytest.skip("PETSc's examples are not installed")
    flags = run("pkg-config", "--cflags", "--libs", "petsc").ok().stdout.split()
    run("mpicc.openmpi", sources[0], *flags, "-lm", "-o", tmp_path / "cavity").ok()

    def write_script(folder):
        solve = f"{tmp_path}/cavity -da_refine 4 -pc_type mg -snes_monitor"
        (folder / "run.sh").write_text(f"#!/bin/bash\nulimit -s unlimited\n{solve}\n")
        (folder / "run.sh").chmod(0o755)

    ours, theirs = beside(OPEN_MPI, "./run.sh", prepare=write_script)
    norm = r"SNES Function norm (\S+)"
    assert ours.numbers(norm) == pytest.approx(theirs.numbers(norm), rel=1e-6, abs=1e-11)


def test_eztrace(beside):
    def events(done):
        [trace] = done.folder.glob("*_trace/*.otf2")
        text = run("otf2-print", trace).ok().stdout
        return sorted(re.findall(r'^(ENTER|LEAVE) +(\d+) +\d+ +Region: "(MPI_\w+)', text, re.M))

    program = build_cached("mpicc.openmpi", ROOT / "examples/poisson.c", [], [])
    ours, theirs = beside(OPEN_MPI, "eztrace", "-t", "openmpi", program)
    assert {name for _, _, name in events(ours)} >= {"MPI_Allreduce"}
    assert events(ours) == events(theirs)


def test_a_static_mpich_fails_and_is_named(kith, tmp_path):
    libraries = run("pkg-config", "--static", "--libs", "mpich").ok().stdout.split()
    libraries[libraries.index("-lmpich")] = "-l:libmpich.a"
    program = tmp_path / "hello"
    flags = run("pkg-config", "--cflags", "mpich").ok().stdout.split()
    run("cc", *flags, HELLO, *libraries, "-o", program, timeout=300).ok()
    assert run_privately(program).ok().stdout == "0 of 1 on MPIC\n"
    result = kith.launch("-n", 2, program)
    assert result.status != 0 and result.stdout == "", result
    assert "such as a static one" in result.stderr
