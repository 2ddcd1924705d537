"""Operations that still run when their communicator, their session or MPI ends."""

from pathlib import Path

import pytest

from support.harness import LAYOUTS
from support.regions import blank
from verbs.adapters import Adapter, Cluster

ENDS = ["finalize", "finalize-after-session", "disconnect", "session"]


@pytest.fixture
def leftovers(kith):
    return kith.compile(Path(__file__).parent / "programs" / "leftovers.c")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("end", ENDS)
def test_freed_operations_finish(kith, leftovers, end, layout):
    assert kith.job(3, leftovers, end, layout=layout).ok().stderr == ""


@pytest.mark.parametrize("end", ["finalize", "disconnect"])
def test_in_a_job_of_one_rank(kith, leftovers, end):
    kith.job(1, leftovers, end).ok()


@pytest.mark.parametrize("layout", ["shm+cma", "tcp", "tight"])
def test_between_two_jobs_with_different_settings(kith, leftovers, layout):
    childs = ["KITH_RING_SIZE=2K", "KITH_POOL_SIZE=32K", "KITH_EAGER_LIMIT=100"]
    childs += ["KITH_BUFFER_LIMIT=0", "KITH_ASK_AFTER=0", "KITH_REPORT=summary"]
    kith.job(1, leftovers, "spawn", *childs, layout=layout).ok()


def test_unwanted_sends_do_not_take_a_round_trip_each(kith, leftovers):
    kith.job(2, leftovers, "many", layout="tcp").ok()


def test_over_verbs(kith, leftovers, tmp_path):
    cluster = Cluster(kith, tmp_path, [Adapter()], [Adapter()])
    cluster.job(leftovers, "finalize", env={"KITH_ROUTES": "shm,verbs"}).ok()


def test_over_ivshmem(kith, leftovers, tmp_path):
    env = {"KITH_ROUTES": "shm,ivshmem", "KITH_IVSHMEM": blank(tmp_path / "region")}
    kith.job(2, leftovers, "finalize", layout="mixed", env=env).ok()
