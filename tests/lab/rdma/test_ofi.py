"""The ofi route between hosts made of namespaces, on two versions of libfabric."""

import json
import re
import shlex
from pathlib import Path

import pytest

from mpi.test_programs import SOURCES, declared
from support.harness import BUILD, ROOT, run
from support.ofi import require_ofi
from support.outcome import REPORT, everywhere, routes

HOSTS = Path(__file__).parent / "ofi-hosts"
LIBRARIES = {"debian": "libfabric.so.1", "conda": BUILD / "conda/libfabric/lib/libfabric.so.1"}
OVER_OFI = REPORT | {"KITH_ROUTES": "ofi", "KITH_OFI_DOMAINS": "fabric"}
IMPATIENT = {"KITH_FABRIC_TIMEOUT": 2}
MOST_RANKS = 5
# Debian's libfabric takes each rank over half a second to start.
ON_BOTH = ["coll/movement", "dynamic/ports", "p2p/matching", "p2p/shapes", "p2p/threads"]
ON_A_HOST = ["sh", "-c", 'exec ip netns exec "host$((KITH_JOB_RANK % 2))" "$@"', "sh"]


@pytest.fixture
def talk(kith):
    return kith.compile(ROOT / "tests/ofi/talk.c")


@pytest.fixture
def job(kith):
    """Runs ranks on the two hosts in turn. `script` has that command as its arguments."""

    def start(library, ranks, *command, script='"$@"', **env):
        require_ofi(kith, LIBRARIES[library])
        words = [kith.mpiexec, "-n", ranks, *ON_A_HOST, *command]
        env = OVER_OFI | {"KITH_OFI_LIBRARY": LIBRARIES[library]} | env
        return run(HOSTS, "sh", "-c", script, "sh", *words, env=env, timeout=240)

    return start


def programs():
    """Each that has several ranks, at its largest count that is cheap, or else its smallest."""
    for source in SOURCES:
        counts = [int(word) for word in declared(source, "ranks") if word != "1"]
        if counts:
            ranks = max([count for count in counts if count <= MOST_RANKS] or [min(counts)])
            name = "/".join(source.parts[-2:])
            for library in LIBRARIES if name.removesuffix(".c") in ON_BOTH else ["conda"]:
                yield pytest.param(library, source, ranks, id=f"{name}-{library}")


@pytest.mark.parametrize(("library", "source", "ranks"), list(programs()))
def test_program(kith, job, library, source, ranks):
    result = job(library, ranks, kith.compile(source)).ok()
    # That one sets KITH_ROUTES itself, through MPI_T.
    assert set(routes(result).values()) <= {"tcp" if source.name == "tool.c" else "ofi"}


@pytest.mark.parametrize(
    ("library", "provider"),
    [("debian", "net"), ("debian", "sockets"), ("debian", "udp"), ("conda", "udp")],
)
def test_other_providers(job, talk, library, provider):
    result = job(library, 2, talk, KITH_OFI_PROVIDERS=provider).ok()
    assert routes(result) == everywhere("ofi", 2)
    assert re.search(rf"over {provider}\S* on fabric", result.stderr)


def test_a_peer_that_computes_is_not_taken_for_lost(job, talk):
    result = job(
        "conda", 2, talk, "late", KITH_ROUTES="ofi,tcp", KITH_OFI_PROVIDERS="tcp", **IMPATIENT
    )
    assert routes(result.ok()) == everywhere("ofi", 2)


def test_a_peer_that_is_stopped_is_not_taken_for_lost(job, talk):
    job("debian", 2, talk, "stopped", KITH_FABRIC_TIMEOUT=1).ok()


@pytest.mark.parametrize(
    ("server", "client", "route"), [("tcp", "tcp", "ofi"), ("tcp", "", "tcp"), ("", "tcp", "tcp")]
)
def test_separate_jobs_connect(kith, job, tmp_path, server, client, route):
    """Each job has the provider that is named, or none."""
    port = shlex.quote(str(tmp_path / "port"))
    script = f'KITH_OFI_PROVIDERS={server} "$@" open write={port} accept talk disconnect & '
    script += f'KITH_OFI_PROVIDERS={client} "$@" read={port} connect talk disconnect && wait $!'
    actor = kith.compile(ROOT / "tests/mpi/dynamic/programs/actor.c")
    result = job("conda", 2, actor, script=script, KITH_ROUTES="ofi,tcp").ok()
    assert set(re.findall(r"(\w+) \(a rank of another job", result.stderr)) == {route}


def test_kith_info_gives_the_route_that_was_taken(kith, job):
    env = {"KITH_ROUTES": "ofi,tcp", "KITH_OFI_PROVIDERS": "absent"}
    result = job("conda", 3, kith.path / "bin/kith-info", "--json", **env).ok()
    kinds = json.loads(result.stdout)["job"]["pair_kinds"]
    assert {kind["route"] for kind in kinds} == {"tcp"}
    assert sum(kind["pairs"] for kind in kinds) == 6


# Out of its bridge, a host still has its carrier, and what it sends just vanishes.
CUT = "ip link set {}0 nomaster"


@pytest.mark.parametrize(
    ("domains", "outcome"),
    [("fabric,service", "ofi .*over tcp on service"), ("fabric", "tcp .*no ofi: tcp on fabric")],
)
def test_an_unreachable_peer_gets_the_next_way(job, talk, domains, outcome):
    env = IMPATIENT | {"KITH_ROUTES": "ofi,tcp", "KITH_OFI_PROVIDERS": "tcp"}
    script = CUT.format("fabric") + '; "$@"'
    result = job("conda", 2, talk, script=script, KITH_OFI_DOMAINS=domains, **env).ok()
    assert len(re.findall(rf"route \d -> \d {outcome}", result.stderr)) == 2, result


@pytest.mark.parametrize("networks", [["fabric"], ["fabric", "service"]], ids=" and ".join)
def test_a_link_that_dies_ends_the_job(job, talk, networks, tmp_path):
    out = shlex.quote(str(tmp_path / "out"))
    wait = f'until [ "$(grep -c flowing {out})" = 2 ]; do kill -0 $! || exit; sleep 0.05; done'
    cuts = "; ".join(CUT.format(network) for network in networks)
    script = f': >{out}; "$@" >{out} & {wait}; {cuts}; wait $!'
    result = job("conda", 2, talk, "for-ever", script=script, KITH_FABRIC_TIMEOUT=1)
    line = re.search(r"rank (\d).*no ofi connection to rank (\d): tcp on fabric", result.stderr)
    assert result.status != 0 and line and line[1] != line[2], result
