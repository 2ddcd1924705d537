"""A sample of tests/mpi, between host processes on a file."""

import pytest

from support.harness import LAYOUTS, ROOT
from support.regions import blank, is_empty, only_region, spread

MPI = ROOT / "tests/mpi"
# Two hosts of three guests and of two, whose ranks are not consecutive; a container without the
# device, as the leader of its guest and as another member; and a machine without a region.
SCATTERED = "a1 d2 b1 a1 f0 c1 e2 b0 g0 g1 d2"
CONSECUTIVE = "a1 a1 b1 c1 c1 d2 e2 e2 f0"
LONE_RANKS = "a1 b1 c2 d2 e2"


@pytest.mark.parametrize(
    ("source", "ranks", "layout"),
    [
        ("p2p/matching.c", 5, "shm"),
        ("p2p/modes.c", 3, "shm"),
        ("p2p/shapes.c", 2, "shm"),
        ("p2p/shapes.c", 3, "tight"),
        ("p2p/threads.c", 2, "shm"),
        ("p2p/idle_peers.c", 12, "shm"),
        ("rma/moving.c", 3, "shm"),
        ("rma/synchronising.c", 5, "shm"),
        ("rma/windows.c", 3, "shm"),
        ("rma/alloc_mem.c", 2, "shm"),
    ],
)
def test_every_pair_through_the_region(kith, tmp_path, source, ranks, layout):
    region = blank(tmp_path / "region")
    env = LAYOUTS[layout] | only_region(region)
    kith.job(ranks, kith.compile(MPI / source), env=env).ok()
    assert is_empty(kith, region)


@pytest.mark.parametrize(
    ("source", "places"),
    [
        ("coll/movement.c", SCATTERED),
        ("coll/reductions.c", SCATTERED),
        ("coll/reductions.c", CONSECUTIVE),
        ("coll/movement.c", LONE_RANKS),
        ("coll/behaviour.c", "a1 a1 b1 c2 d2"),
        ("rma/synchronising.c", "a1 a0 b1 b1 c0"),
        ("rma/moving.c", "a1 a0 b1"),
        ("dynamic/ports.c", "a1 b1 a1 b1 c0"),
    ],
)
def test_guests_on_several_hosts(kith, tmp_path, source, places):
    regions = {"0": None, "1": blank(tmp_path / "one"), "2": blank(tmp_path / "two")}
    places = [(kernel, regions[host]) for kernel, host in places.split()]
    kith.launch(*spread(places, kith.compile(MPI / source))).ok()
