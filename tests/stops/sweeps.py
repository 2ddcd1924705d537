"""Stops a job after each call on its sockets in turn, for longer than its timeouts."""

import re
import shlex
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from faults.jobs import HYDRA, SETTINGS, joined
from support.harness import build_cached, require_namespaces, run_privately

HERE = Path(__file__).parent
IMPATIENT = {"KITH_CONNECT_TIMEOUT": 1, "KITH_TCP_TIMEOUT": 1, "KITH_FABRIC_TIMEOUT": 1}
TCP = {"KITH_ROUTES": "tcp"}
SHM = {"KITH_ROUTES": "shm"}
SHORT_START = {"KITH_START_TIMEOUT": 2}
HANDSHAKE = ("connect", "accept4", "send", "recv")
SMALL_WINDOWS = "echo 4096 4096 4096 >/proc/sys/net/ipv4/tcp_rmem"


@dataclass(frozen=True)
class Sweep:
    launcher: str  # mpiexec, hydra, or a value for KITH_SERVER
    victim: int
    env: dict
    calls: tuple = HANDSHAKE
    scene: str = "0-calls"
    whole: bool = False  # all ranks stop
    size: int = 2
    most: int = 6  # of the victim's calls, from the first
    setup: str = field(default=":", repr=False)  # a command, for the job's own network


class Sweeper:
    def __init__(self, kith, hold_seconds):
        require_namespaces()
        self.kith, self.hold_seconds = kith, hold_seconds
        self.program = kith.compile(HERE / "scenes.c")
        self.stopper = build_cached("cc", HERE / "stopper.c", ["-shared", "-fPIC"], [])

    def script(self, sweep):
        ranks = [
            ["env", f"LD_PRELOAD={self.stopper}", self.program, sweep.scene]
            for _ in range(sweep.size)
        ]
        ranks[sweep.victim].insert(1, f"STOP_CALLS={','.join(sweep.calls)},")
        if sweep.launcher in ("mpiexec", "hydra"):
            launcher = HYDRA if sweep.launcher == "hydra" else [self.kith.mpiexec]
            words = [*launcher, *joined(":", (["-n", 1, *rank] for rank in ranks))]
            return shlex.join(map(str, words))
        starts = [
            f'KITH_RANK={number} {shlex.join(map(str, rank))} & all="$all $!"'
            for number, rank in enumerate(ranks)
        ]
        return "; ".join([*starts, "for each in $all; do wait $each; done"])

    def play(self, sweep, moment):
        env = SETTINGS | IMPATIENT | sweep.env
        env |= {"STOP_AT": moment, "STOP_MS": int(self.hold_seconds * 1000)}
        env |= {"STOP_SIZE": sweep.size} | ({"STOP_ALL": 1} if sweep.whole else {})
        with tempfile.TemporaryDirectory() as top:
            folder, secret = Path(top, "shared"), Path(top, "secret")
            folder.mkdir()
            secret.write_text("known to these ranks alone")
            env |= {"STOP_FILE": Path(top, "ranks"), "KITH_DIR": folder}
            if sweep.launcher not in ("mpiexec", "hydra"):
                env |= {"KITH_SERVER": sweep.launcher.format(folder), "KITH_SIZE": sweep.size}
                env["KITH_SECRET_FILE"] = secret
            return run_privately("sh", "-ec", f"{sweep.setup}; {self.script(sweep)}", env=env)

    def start(self, sweep, threads):
        """The jobs run at once, but start in turn, so that the load does not delay a rank."""
        if sweep.launcher == "hydra" and not shutil.which(HYDRA[0]):
            return None
        jobs = {}
        for moment in range(1, sweep.most + 1):
            jobs[moment] = threads.submit(self.play, sweep, moment)
            time.sleep(0.02)
        return jobs


def sweep_all(kith, sweeps, hold_seconds):
    """Gives each sweep's jobs, by name, once all have ended."""
    sweeper = Sweeper(kith, hold_seconds)
    with ThreadPoolExecutor(sum(sweep.most for sweep in sweeps.values())) as threads:
        return {name: sweeper.start(sweep, threads) for name, sweep in sweeps.items()}


def assert_all_went_on(jobs):
    if jobs is None:
        pytest.skip("Hydra is not installed")
    results = {moment: job.result() for moment, job in jobs.items()}
    failures = [f"at call {moment}: {each}" for moment, each in results.items() if each.status]
    assert not failures, "\n".join(failures)
    # Which rank hosts a meeting is a matter of chance, and with it the number of calls.
    counts = {
        moment: int(re.search(r"calls (\d+)", each.stdout)[1]) for moment, each in results.items()
    }
    assert sum(count >= moment for moment, count in counts.items()) >= len(jobs) / 2, counts
