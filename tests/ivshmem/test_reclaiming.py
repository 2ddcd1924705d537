"""Several jobs in one region, of which some are killed or stand still."""

import contextlib
import os
import re
import signal
import time

import pytest

from support.guests import Running, wait_until
from support.harness import PRIVATE_NETWORK, ROOT, namespaces_allowed, require_namespaces, run
from support.regions import (
    LEAN,
    MIB,
    is_empty,
    only_region,
    routes_of,
    space,
    spread,
    window_that_fills,
)


@pytest.fixture
def start(kith, tenant, region, tmp_path):
    """Starts a job of two ranks, which runs until its file `stop_file` exists."""
    jobs = []

    def start_job(window, program=(tenant,), **settings):
        stop_file = tmp_path / f"stop{len(jobs)}"
        words = [PRIVATE_NETWORK] if namespaces_allowed() else []
        words += [kith.mpiexec, "-n", 2, *program, window, stop_file]
        job = Running(words, only_region(region, **settings))
        jobs.append(job)
        wait_until(lambda: job.so_far().stdout.count("ready") == 2, "two ranks", 60)
        lines = sorted(line.split() for line in job.so_far().stdout.splitlines())
        job.pids, job.path, job.stop_file = [int(line[1]) for line in lines], lines[0][2], stop_file
        return job

    yield start_job
    for job in jobs:
        job.stop()
        job.files.close()


def send(job, number):
    for pid in job.pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def finish(job):
    job.stop_file.touch()
    return job.wait().ok()


def test_jobs_side_by_side(kith, region, start):
    jobs = [start(size, KITH_POOL_SIZE="128K") for size in (100000, 200000, 300000)]
    assert [job.path for job in jobs] == ["direct"] * 3
    assert space(kith, region)[0] == 3
    for job in jobs:
        finish(job)
    assert is_empty(kith, region)


def test_a_full_region_and_then_a_killed_job(kith, tenant, region, start):
    whole = window_that_fills(kith, region)
    job = start(whole, **LEAN)
    assert job.path == "direct" and space(kith, region)[1] == 0

    places = [("a", region), ("b", region)]
    result = kith.launch(*spread(places, tenant), env={"KITH_REPORT": "routes"}).ok()
    assert routes_of(result)[0, 1][0] == "tcp"
    assert len(re.findall(r"not using ivshmem: .* is full: no room", result.stderr)) == 1

    os.kill(job.pids[1], signal.SIGKILL)
    assert job.wait().status == 128 + signal.SIGKILL
    wait_until(lambda: is_empty(kith, region), "the ranks to end", 60)
    assert "direct" in kith.job(2, tenant, whole, env=only_region(region, **LEAN)).ok().stdout


def test_a_stopped_rank_is_waited_for(kith, region, start):
    job = start(0, KITH_IVSHMEM_TIMEOUT=1)
    os.kill(job.pids[1], signal.SIGSTOP)
    time.sleep(1.5)
    send(job, signal.SIGCONT)
    finish(job)


def test_a_silent_rank_is_waited_for_while_its_kernel_answers(kith, tenant, region, start):
    """Without their boot ids, the ranks cannot tell that they have one kernel."""
    require_namespaces()
    script = 'mount --bind /dev/null /proc/sys/kernel/random/boot_id; KITH_SHM_GROUP=$$ exec "$@"'
    program = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", tenant]
    job = start(0, program, KITH_IVSHMEM_TIMEOUT=1, KITH_ROUTES="ivshmem,tcp")
    os.kill(job.pids[1], signal.SIGSTOP)
    time.sleep(2)
    assert job.so_far().status is None, job.so_far()

    as_owner = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    enter = ["nsenter", "--target", job.process.pid, *as_owner, "--net"]
    assert os.readlink(f"/proc/{job.process.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    run(*enter, "ip", "link", "set", "lo", "down").ok()
    result = job.wait()
    assert result.status != 0 and "rank 1 was silent" in result.stderr
    wait_until(lambda: is_empty(kith, region), "the ranks to end", 60)


def test_a_stopped_job_outlasts_one_that_needs_its_memory(kith, region, start):
    stopped = start(window_that_fills(kith, region) - MIB // 4, KITH_IVSHMEM_TIMEOUT=1, **LEAN)
    send(stopped, signal.SIGSTOP)
    rival = start(MIB, **LEAN)
    assert rival.path == "packets"
    finish(rival)
    send(stopped, signal.SIGCONT)
    finish(stopped)
    assert is_empty(kith, region)


def test_a_region_that_turns_blank_gives_no_wrong_data(kith, region, start):
    """As one does whose device is unplugged."""
    job = start(0, [kith.compile(ROOT / "tests/ivshmem/watcher.c")])
    send(job, signal.SIGSTOP)
    with region.open("r+b") as file:
        file.write(bytes(region.stat().st_size))
    send(job, signal.SIGCONT)
    result = job.wait()
    assert result.status == 1 and "has lost its region" in result.stderr, result
    assert "wrong data" not in result.stdout
    assert not any(region.read_bytes())
