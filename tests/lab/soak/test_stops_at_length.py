"""Stops of 12 s, which outlast the waits that no setting shortens, at every call on a socket."""

import pytest

from stops.sweeps import HANDSHAKE, SHM, TCP, Sweep, assert_all_went_on, sweep_all
from support.harness import ROOT, compile_unit, require_namespaces, run
from support.ofi import require_ofi

MEETING = ("bind", *HANDSHAKE)
EVERY = (*MEETING, "sendmsg")
OFI = {"KITH_ROUTES": "ofi", "KITH_OFI_PROVIDERS": "tcp"}


def check(kith, sweeps):
    for jobs in sweep_all(kith, dict(enumerate(sweeps)), hold_seconds=12).values():
        assert_all_went_on(jobs)


def test_a_meetings_host():
    require_namespaces()
    program = compile_unit(ROOT / "tests/locality/meeting.c")
    run("unshare", "--map-root-user", program, "stopped-host").ok()


def test_meetings(kith):
    check(kith, [Sweep("hydra", victim, SHM, MEETING, most=4) for victim in (0, 1)])


@pytest.mark.parametrize(("server", "route"), [("{}/socket", SHM), ("127.0.0.1:7000", TCP)])
def test_no_launcher(kith, server, route):
    check(kith, [Sweep(server, 0, route, EVERY, most=28), Sweep(server, 1, route, EVERY, most=16)])


def test_the_fabric_handshake(kith):
    require_ofi(kith)
    env = OFI | {"KITH_FABRIC_TIMEOUT": 5}
    check(kith, [Sweep("mpiexec", victim, env, EVERY, most=30) for victim in (0, 1)])
