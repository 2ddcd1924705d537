"""What Kith leaves alone in the program's process, on each route and under each launcher."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from faults.jobs import HYDRA, SETTINGS
from support.harness import run_privately
from support.ofi import require_ofi
from verbs.adapters import Adapter, Cluster

HERE = Path(__file__).parent
TWO_RANKS = 'KITH_RANK=0 "$@" & KITH_RANK=1 "$@" && wait $!'
REPORTS = {"KITH_REPORT": "routes,summary"}
# In strace's lines: descriptor 0, 1 or 2 as a result or in a list, unless it is a placeholder.
TAKEN = re.compile(r"(= |\[|\[\d+<\S*, )[012]<(?!/>|/dev/null)")
# The stand-in for libibverbs opens these to do an adapter's work.
STAND_IN = re.compile(r'/stand_in"|"/proc/\d+/fd/')


def run_alone(command, tmp_path):
    (tmp_path / "secret").write_text("known to these ranks alone")
    with tempfile.TemporaryDirectory() as folder:
        env = {"KITH_SIZE": 2, "KITH_SERVER": f"{folder}/socket"}
        env["KITH_SECRET_FILE"] = tmp_path / "secret"
        return run_privately("sh", "-c", TWO_RANKS, "sh", *command, env=env)


@pytest.fixture
def job(kith, tmp_path):
    def run_job(way, *command):
        if way == "verbs":
            env = {"KITH_ROUTES": "shm,verbs", "KITH_AWAKE_TIME": 20000}
            return Cluster(kith, tmp_path, [Adapter()], [Adapter()]).job(*command, env=env)
        if way == "ofi":
            require_ofi(kith)
            return kith.job(2, *command, env={"KITH_ROUTES": "ofi", "KITH_OFI_PROVIDERS": "tcp"})
        if way == "hydra":
            if not shutil.which(HYDRA[0]):
                pytest.skip("Hydra is not installed")
            return run_privately(*HYDRA, "-n", 2, *command, env=SETTINGS | {"KITH_DIR": tmp_path})
        if way == "no launcher":
            return run_alone(command, tmp_path)
        return kith.job(2, *command, layout=way, env=REPORTS)

    return run_job


@pytest.mark.parametrize(
    ("way", "when"),
    [
        ("shm+cma", "before"),
        ("shm+cma", "after"),
        ("tcp", "before"),
        ("hydra", "before"),
        ("no launcher", "before"),
        ("verbs", "before"),
        ("ofi", "before"),
    ],
)
def test_descriptors_0_to_2_are_never_taken(kith, job, tmp_path, way, when):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    program = kith.compile(HERE / "closed_stdio.c")
    trace = ["strace", "--seccomp-bpf", "-ff", "-y", "-o", tmp_path / "trace"]
    trace += ["-e", "trace=/open|socket|accept|recvmsg|pipe|fd|_create|dup|fcntl|_init"]
    job(way, *trace, program, when, tmp_path).ok()
    lines = [line for file in tmp_path.glob("trace.*") for line in file.read_text().splitlines()]
    assert any("= 0</dev/null" in line for line in lines)
    assert [line for line in lines if TAKEN.search(line) and not STAND_IN.search(line)] == []


@pytest.mark.parametrize("way", ["shm+cma", "tcp", "hydra", "no launcher", "verbs"])
def test_no_thread_starts_once_a_profiler_has_shut_down(kith, job, way):
    job(way, kith.compile(HERE / "hooked_threads.c", flags=["-rdynamic"])).ok()
