from pathlib import Path

import pytest

from support.harness import ROOT, build_cached, run

HERE = Path(__file__).parent
UNITS = {
    "match": ["p2p/match.c"],
    "ring": [],
    "copy": ["transport/copy.c", "transport/copier.c"],
    "stream": ["transport/tcp_stream.c"],
}


@pytest.mark.parametrize("name", UNITS)
def test_unit(name):
    sources = [ROOT / "mpi" / source for source in UNITS[name]]
    headers = [*ROOT.glob("mpi/transport/*.h"), ROOT / "mpi/p2p/match.h"]
    flags = ["-O2", f"-I{ROOT}", f"-I{ROOT}/mpi", *sources]
    run(build_cached("cc", HERE / f"{name}.c", flags, sources + headers)).ok()


def test_strangers_on_the_tcp_port(kith):
    kith.job(3, kith.compile(HERE / "strangers.c"), layout="tcp").ok()


def test_ranks_with_no_route_say_so(kith):
    program = kith.compile(HERE / "strangers.c")
    result = kith.launch("-n", 2, program, env={"KITH_ROUTES": "self"})
    assert result.status != 0
    assert "no route to rank" in result.stderr
    assert "KITH_ROUTES does not allow tcp" in result.stderr


@pytest.mark.parametrize("name", ["p2p/matching.c", "coll/reductions.c"])
def test_one_job_of_three_abis(kith, name):
    source = ROOT / "tests/mpi" / name
    first, second, third = (kith.compile(source, abi) for abi in ("standard", "mpich", "openmpi"))
    kith.launch("-n", 1, first, ":", "-n", 1, second, ":", "-n", 1, third).ok()


def test_a_peer_that_is_never_talked_to_costs_at_most_256_bytes(kith):
    """Hosts of two ranks each have the largest tables for collectives."""
    program = kith.compile(HERE / "idle_peers.c")
    in_pairs = ["sh", "-c", 'KITH_SHM_GROUP=$((KITH_JOB_RANK / 2)) exec "$0"', program]
    env = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    few, many = (int(kith.job(ranks, *in_pairs, env=env).ok().stdout) for ranks in (8, 136))
    assert 0 < many - few <= 256 * 128
