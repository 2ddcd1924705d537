"""Runs one command under Kith's mpiexec and under the launcher of the MPI that it was built for."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import Result, run_privately

# Threads in BLAS would only fight over the ranks' CPUs. Open MPI asks twice before it serves root.
SETTINGS = {
    "OMP_NUM_THREADS": 1,
    "OPENBLAS_NUM_THREADS": 1,
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "HYDRA_IFACE": "lo",
    "KITH_REPORT": "routes",
}
TIMES = []


@dataclass
class Run:
    result: Result
    folder: Path
    seconds: float

    def numbers(self, pattern):
        found = [float(text) for text in re.findall(pattern, self.result.stdout, re.MULTILINE)]
        assert found, self.result
        return found


@pytest.fixture
def beside(kith, request, tmp_path):
    """Gives the run on Kith and the run on the other MPI, each of two ranks in a folder of its own.
    `prepare` is called with each folder first."""

    def start(launcher, name, command, prepare):
        folder = tmp_path / name
        folder.mkdir()
        prepare(folder)
        began = time.monotonic()
        result = run_privately(launcher, "-n", 2, *command, cwd=folder, env=SETTINGS, timeout=300)
        return Run(result.ok(), folder, time.monotonic() - began)

    def both(launcher, *command, prepare=lambda folder: None):
        for program in (launcher, command[0]):
            if not str(program).startswith("./") and not shutil.which(program):
                pytest.skip(f"{program} is not installed")
        theirs = start(launcher, "theirs", command, prepare)
        ours = start(kith.mpiexec, "ours", command, prepare)
        assert "kith: route 0 -> 1 shm" in ours.result.stderr, ours.result
        assert "kith: route" not in theirs.result.stderr
        TIMES.append((request.node.name.removeprefix("test_"), ours.seconds, theirs.seconds))
        return ours, theirs

    return both


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{'seconds for the whole job':44} {'Kith':>6} {'its own MPI':>12}")
    for name, ours, theirs in TIMES:
        terminalreporter.write_line(f"{name:44} {ours:6.2f} {theirs:12.2f}")
