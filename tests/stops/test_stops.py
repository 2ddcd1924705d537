"""Stopped is not dead. tests/lab/soak/test_stops_at_length.py has longer stops."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stops.sweeps import (
    HERE,
    IMPATIENT,
    SHM,
    SHORT_START,
    SMALL_WINDOWS,
    TCP,
    Sweep,
    assert_all_went_on,
    sweep_all,
)
from support.harness import require_namespaces, run_privately

SERVING = ("accept4", "sendmsg")
SWEEPS = {
    "lower caller": Sweep("mpiexec", 0, TCP, most=5),
    "higher listener": Sweep("mpiexec", 1, TCP, most=5),
    "higher caller": Sweep("mpiexec", 1, TCP, scene="1-calls", most=5),
    "lower listener": Sweep("mpiexec", 0, TCP, scene="1-calls", most=5),
    "whole job": Sweep("mpiexec", 0, TCP, whole=True, most=4),
    "whole job with no launcher": Sweep(
        "127.0.0.1:7000", 1, TCP | SHORT_START, ("connect", "sendmsg"), whole=True, most=2
    ),
    "whole job under Hydra": Sweep("hydra", 1, SHM | SHORT_START, ("sendmsg",), whole=True),
    "rank 0 at a path": Sweep("{}/socket", 0, SHM | SHORT_START, SERVING, most=3),
    "rank 0 at a port": Sweep("[::1]:7000", 0, TCP | SHORT_START, SERVING, most=3),
    "rank with a full window": Sweep(
        "127.0.0.1:7000", 1, TCP, ("sendmsg",), size=12, most=3, setup=SMALL_WINDOWS
    ),
}
# Listens where rank 0 should, takes calls, says nothing, and runs a rank.
SILENT_LISTENER = """
import os, socket, subprocess, sys
server = os.environ["KITH_SERVER"]
host, _, port = server.rpartition(":")
family = socket.AF_INET6 if "[" in host else socket.AF_INET if host else socket.AF_UNIX
with socket.socket(family) as listener:
    listener.bind((host.strip("[]"), int(port)) if host else server)
    listener.listen()
    sys.exit(subprocess.run(sys.argv[1:]).returncode)
"""
SERVERS = ["{}/socket", "127.0.0.1:7000", "[::1]:7000"]


def call_silent_listener(program, server):
    with tempfile.TemporaryDirectory() as top:
        folder, secret = Path(top, "shared"), Path(top, "secret")
        folder.mkdir()
        secret.write_text("known to these ranks alone")
        env = {"KITH_SERVER": server.format(folder), "KITH_SECRET_FILE": secret}
        env |= {"KITH_RANK": 1, "KITH_SIZE": 2, "KITH_START_TIMEOUT": 1}
        return run_privately(sys.executable, "-Sc", SILENT_LISTENER, program, "0-calls", env=env)


@pytest.fixture(scope="module")
def jobs(kith):
    """All of them only wait, so they run at once."""
    require_namespaces()
    scenes = kith.compile(HERE / "scenes.c")
    with ThreadPoolExecutor(len(SERVERS) + 2) as threads:
        started = {
            "port": threads.submit(kith.job, 2, scenes, "port", env={"KITH_PORT_TIMEOUT": 2}),
            "cut": threads.submit(kith.job, 2, scenes, "cut", env=TCP | IMPATIENT),
        }
        started |= {each: threads.submit(call_silent_listener, scenes, each) for each in SERVERS}
        return started | sweep_all(kith, SWEEPS, hold_seconds=3)


@pytest.mark.parametrize("name", SWEEPS)
def test_a_job_goes_on_after_a_stop(jobs, name):
    assert_all_went_on(jobs[name])


def test_a_ports_timeout_leaves_out_a_stop(jobs):
    jobs["port"].result().ok()


def test_a_stopped_peer_is_given_up_when_its_host_goes_silent(jobs):
    result = jobs["cut"].result()
    assert result.stdout == "still waiting\n", result
    assert "no TCP connection to rank 1" in result.stderr, result


@pytest.mark.parametrize("server", SERVERS)
def test_a_silent_listener_is_not_taken_for_a_stopped_rank_0(jobs, server):
    result = jobs[server].result()
    assert "(KITH_START_TIMEOUT): the call was taken, but not answered" in result.stderr, result
