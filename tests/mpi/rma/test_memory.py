"""Mappings, pages and the arena's offsets follow what is live."""

from pathlib import Path

import pytest

from support.harness import run
from verbs.adapters import Adapter, Cluster

CANNOT_RUN = 77
LIMITED = ["prlimit", f"--fsize={32 << 20}"]


@pytest.fixture
def memory(kith):
    return kith.compile(Path(__file__).parent / "programs/memory.c")


@pytest.mark.parametrize(
    ("case", "ranks"),
    [("many_blocks", 1), ("many_windows", 2), ("untouched", 2), ("cheap_fork", 2)],
)
def test_costs(kith, memory, case, ranks):
    kith.job(ranks, memory, case).ok()


@pytest.mark.parametrize("case", ["offsets_are_reused", "blocks_outgrow_the_arena"])
def test_under_a_limit_on_file_size(kith, memory, case):
    kith.job(2, *LIMITED, memory, case, layout="shm").ok()


@pytest.mark.parametrize("adapters", [[], [Adapter()]], ids=["alone", "beside an adapter"])
def test_pages_that_the_program_has_pinned_stay(kith, memory, tmp_path, adapters):
    result = Cluster(kith, tmp_path, adapters, adapters).job(memory, "pinned", hosts=[0, 0, 1])
    if result.status == CANNOT_RUN:
        pytest.skip("io_uring cannot register buffers here")
    result.ok()


def test_ended_workers_leave_nothing(kith, memory):
    """Their homes alone would pass the limit."""
    limit = f"--fsize={12 << 20}"
    run("prlimit", limit, kith.mpiexec, "-n", 1, memory, "workers_leave_nothing").ok()


def test_what_is_in_use_outlasts_its_maker(kith, memory):
    kith.job(1, memory, "what_is_in_use_outlasts_its_maker").ok()
