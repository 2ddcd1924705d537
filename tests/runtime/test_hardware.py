"""MPI_Comm_split_type by hwloc's levels, with real bindings on a described machine."""

import os
from pathlib import Path

import pytest

from support.harness import ROOT

# One package, with no caches, whose two cores are CPUs 0 and 1.
MACHINE = {"HWLOC_SYNTHETIC": "package:1 core:2 pu:1", "HWLOC_THISSYSTEM": "1"}


@pytest.fixture
def splits(kith):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("this needs CPUs 0 and 1")
    program = kith.compile(Path(__file__).parent / "hardware.c")

    def run(*bindings, layout="shm", env=MACHINE):
        """Maps each label to what the ranks printed for it, in rank order."""
        output = kith.job(len(bindings), program, *bindings, layout=layout, env=env).ok().stdout
        table = {}
        for _, label, value in sorted(line.split("|") for line in output.splitlines()):
            table.setdefault(label, []).append(value)
        return {label: " ".join(values) for label, values in table.items()}

    return run


def test_ranks_are_split_by_where_they_are_bound(splits):
    assert splits("0", "1", "0", "0,1") == {
        "no hint": "- - - -",
        "unguided": "02 1 02 -",
        "unguided level": "hwloc://Core hwloc://Core hwloc://Core -",
        "hwloc://Package": "0123 0123 0123 0123",
        " CORE ": "02 1 02 -",
        "mpi_shared_memory": "0123 0123 0123 0123",
        "hwloc://L3Cache": "- - - -",
        "abacus": "- - - -",
        "in one core": "true true true false",
        "in one L3": "- - - -",
    }


def test_unguided_split_of_ranks_on_one_cpu_gives_nothing(splits):
    assert splits("1", "1")["unguided"] == "- -"


def test_parts_never_span_ranks_that_share_no_memory(splits):
    table = splits("0", "0", "0", "1", layout="mixed")
    assert table["unguided"] == table["hwloc://Package"] == "023 1 023 023"
    assert table[" CORE "] == "02 1 02 3"


def test_this_machine_has_cores(splits):
    table = splits("0", "0", env={})
    assert (table[" CORE "], table["in one core"]) == ("01 01", "true true")


def test_hwloc_is_needed_only_by_the_calls_that_ask(kith, tmp_path):
    (tmp_path / "libhwloc.so.15").write_text("not a library")
    without = ["env", f"LD_LIBRARY_PATH={tmp_path}"]
    kith.job(2, *without, kith.compile(ROOT / "tests/mpi/p2p/matching.c")).ok()
    result = kith.job(1, *without, kith.compile(Path(__file__).parent / "hardware.c"), "0")
    assert result.status != 0 and "hwloc cannot be loaded" in result.stderr, result
