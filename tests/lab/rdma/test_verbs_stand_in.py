"""Every MPI test over the verbs route, on the stand-in, with more ranks than guests can carry."""

import pytest

from mpi.test_programs import SOURCES, declared
from support.harness import ROOT
from support.outcome import REPORT, routes
from verbs.adapters import Adapter, Cluster

MOST_RANKS = 5
HOSTS = {
    "striped": [Adapter(), Adapter(name="mlx5_1")],
    "sparing": [Adapter(most_inline=0, shares_receives=False, has_atomics=False)],
}


def programs():
    for source in SOURCES:
        counts = [int(word) for word in declared(source, "ranks") if word != "1"]
        # tool.c sets KITH_ROUTES itself.
        if counts and source.name != "tool.c":
            ranks = max([count for count in counts if count <= MOST_RANKS] or [min(counts)])
            yield pytest.param(source, ranks, id="/".join(source.parts[-2:]))


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(("source", "ranks"), list(programs()))
def test_program(kith, tmp_path, source, ranks, host):
    cluster = Cluster(kith, tmp_path, HOSTS[host])
    env = REPORT | {"KITH_ROUTES": "verbs", "KITH_SYSFS_ROOT": cluster.roots[0]}
    result = kith.job(
        ranks, kith.compile(source), env=env | cluster.environment(), timeout=240
    ).ok()
    assert set(routes(result).values()) <= {"verbs"}


def test_a_peer_that_is_stopped_is_not_taken_for_lost(kith, tmp_path):
    program = kith.compile(ROOT / "tests/ofi/talk.c")
    env = {"KITH_ROUTES": "verbs", "KITH_FABRIC_TIMEOUT": 1}
    Cluster(kith, tmp_path, [Adapter()], [Adapter()]).job(program, "stopped", env=env).ok()
