"""Which CPUs the ranks get. hwloc is told of a small machine, made of this one's first CPUs."""

import os

import pytest

from support.harness import run

pytestmark = pytest.mark.skipif(
    not {0, 1} <= os.sched_getaffinity(0), reason="CPUs 0 and 1 are not both allowed"
)
TWO_CORES = "package:1 l3:1 core:2 pu:1"
TWO_THREADS = "package:1 l3:1 core:1 pu:2"
TWO_PACKAGES = "package:2 [numa] l3:1 core:1 pu:1"


def bind(kith, machine, *flags, allowed="0,1"):
    show = ["grep", "Cpus_allowed_list", "/proc/self/status"]
    env = {"HWLOC_SYNTHETIC": machine} if machine else {}
    return run("taskset", "-c", allowed, kith.mpiexec, "-l", *flags, *show, env=env)


def cpus(result):
    return [line.split()[-1] for line in sorted(result.ok().stdout.splitlines())]


@pytest.mark.parametrize(
    ("machine", "level", "expected"),
    [
        (None, None, ["0", "1"]),
        (None, "hwthread", ["0", "1"]),
        (TWO_CORES, None, ["0-1"]),
        (TWO_CORES, None, ["0", "1"]),
        (TWO_CORES, None, ["0-1"] * 3),
        (TWO_THREADS, None, ["0", "1"]),
        (TWO_CORES, "none", ["0-1"] * 2),
        (TWO_CORES, "core", ["0"]),
        (TWO_CORES, "CORE", ["0", "0", "1", "1"]),
        (TWO_THREADS, "core", ["0-1"] * 2),
        (TWO_THREADS, "hwthread", ["0", "1"]),
        (TWO_CORES, "socket", ["0-1"] * 2),
        (TWO_CORES, "l3cache", ["0-1"] * 2),
        (TWO_PACKAGES, "package", ["0", "1"]),
        (TWO_PACKAGES, "numa", ["0", "0", "1"]),
    ],
)
def test_binding(kith, machine, level, expected):
    flags = ["--bind-to", level] if level else []
    assert cpus(bind(kith, machine, "-n", len(expected), *flags)) == expected


@pytest.mark.parametrize("flags", [[], ["--bind-to", "core"], ["--bind-to", "socket"]])
def test_binding_stays_inside_the_inherited_cpus(kith, flags):
    assert cpus(bind(kith, TWO_CORES, "-n", 2, *flags, allowed="1")) == ["1", "1"]


@pytest.mark.parametrize(
    ("machine", "flags", "expected"),
    [
        (TWO_CORES, "--map-by socket:PE=2 --bind-to core", ["0-1"]),
        (TWO_CORES, "--map-by slot:pe=2", ["0-1"] * 2),
        (TWO_CORES, "--map-by core:PE=2 --bind-to core", ["0-1"]),
        (TWO_CORES, "--map-by node:PE=1", ["0"]),
        (TWO_CORES, "--map-by ppr:1:node:PE=2 --bind-to core", ["0-1"]),
        (TWO_CORES, "--map-by slot:PE=1 --bind-to none", ["0-1"]),
        (TWO_THREADS, "--map-by slot:PE=1", ["0-1"]),
        (TWO_THREADS, "--map-by slot:PE=1:HWTCPUS", ["0"]),
        (TWO_CORES, "--map-by core", ["0"]),
        (TWO_CORES, "--map-by core", ["0-1"] * 3),
        (TWO_CORES, "--map-by socket", ["0-1"] * 2),
        (TWO_CORES, "--map-by socket:span --bind-to core", ["0", "1"]),
        (TWO_PACKAGES, "--map-by socket", ["0"]),
        (TWO_PACKAGES, "--map-by numa --bind-to core", ["0", "1", "0"]),
        (TWO_PACKAGES, "--map-by ppr:2:socket", ["0", "0", "1"]),
        (TWO_CORES, "--map-by :nooversubscribe", ["0", "1"]),
        (TWO_CORES, "--bind-to l2cache:if-supported", ["0-1"]),
    ],
)
def test_mapping(kith, machine, flags, expected):
    assert cpus(bind(kith, machine, "-n", len(expected), *flags.split())) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--map-by socket:PE=3", "a rank can have only 2"),
        ("--map-by socket:PE=x", "'x' is not a number of CPUs"),
        ("--map-by slot:PE=2 --bind-to socket", "cannot go with --bind-to socket"),
        ("-n 2 --map-by ppr:1:socket", "allows 1 ranks on this machine, but the job has 2"),
        ("-n 3 --map-by core:NOOVERSUBSCRIBE", "this machine has 2 slots"),
        ("-n 2 -host localhost:1 --map-by :NOOVERSUBSCRIBE", "the hosts have 1 slots"),
        ("--map-by core:PE-LIST=1", "cannot obey 'PE-LIST=1'"),
        ("--bind-to core true : --bind-to-none", "a job has one binding"),
    ],
)
def test_a_flag_that_cannot_be_obeyed_is_refused(kith, flags, message):
    result = bind(kith, TWO_CORES, *flags.split())
    assert result.status == 2 and message in result.stderr, result


def test_a_level_that_the_machine_lacks_is_named(kith):
    result = bind(kith, TWO_CORES, "--bind-to", "l2cache")
    assert result.status == 1
    assert "no l2cache" in result.stderr
