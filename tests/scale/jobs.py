"""Runs large jobs under a hard limit of 1,024 descriptors, and reads what they used."""

import resource
from collections import defaultdict
from pathlib import Path
from statistics import mean

from support.harness import BUILD, ROOT, build_cached, require_namespaces, run, run_privately

HERE = Path(__file__).parent
BASE_DESCRIPTORS = 32
LIMITED = ["sh", "-c", 'ulimit -n 1024 && BEGAN=$(date +%s%N) exec "$@"', "sh"]


def entering(host):
    return ["nsenter", f"--net=/run/netns/host{host}"]


def sections(homes, command_on):
    """mpiexec's arguments for ranks that share memory only with those of the same home."""
    parts = [[":", "-n", 1, "-env", "KITH_SHM_GROUP", home, *command_on(home)] for home in homes]
    return [word for part in parts for word in part][1:]


def in_groups(kith, homes, command, **options):
    """The hosts are groups of ranks, joined by loopback. `homes` gives each rank's host."""
    return run_privately(*LIMITED, kith.mpiexec, *sections(homes, lambda _: command), **options)


def on_hosts(kith, homes, command, **options):
    """The same, with a network namespace for each host."""
    arguments = sections(homes, lambda home: [*entering(home), *command])
    return among_hosts(max(homes) + 1, kith.mpiexec, *arguments, **options)


def among_hosts(count, *command, **options):
    require_namespaces()
    return run(HERE / "hosts", count, *LIMITED, *command, **options)


def in_blocks(hosts, each):
    return [rank // each for rank in range(hosts * each)]


def figures(result):
    """The values that the ranks printed under each name."""
    values = defaultdict(list)
    for line in result.ok().stdout.splitlines():
        name, value = line.split()
        values[name].append(int(value))
    return dict(values)


def work(kith, hosts, each, traffic):
    """Runs work.c on so many hosts, with `each` ranks on each."""
    command = [kith.compile(HERE / "work.c"), traffic]
    if hosts == 1:
        result = run_privately(*LIMITED, kith.mpiexec, "-n", each, *command, timeout=300)
    else:
        result = on_hosts(kith, in_blocks(hosts, each), command, timeout=300)
    used = figures(result)
    assert len(used["microseconds"]) == hosts * each
    return used


def check_modest(used, sockets):
    """A peer may have two sockets for a moment, if both ends have called."""
    assert max(used["start_descriptors"]) <= BASE_DESCRIPTORS + 2 * sockets
    assert max(used["end_descriptors"]) <= BASE_DESCRIPTORS + 2 * sockets
    assert mean(used["end_shared"]) < 2 << 10


def compile_on_launcher_parts(source):
    parts = [BUILD / "mpi/pmi/libkith_pmi.a", BUILD / "locality/libkith_locality.a"]
    return build_cached("cc", source, [f"-I{ROOT}", f"-I{ROOT}/mpi", *parts], parts)


def lonely(kith, size):
    """Runs one rank of a job of `size`, whose soft limit alone is 1,024."""
    launcher = compile_on_launcher_parts(HERE / "mock_launcher.c")
    limited = ["sh", "-c", 'ulimit -Sn 1024 && exec "$@"', "sh"]
    result = run_privately(*limited, launcher, size, kith.compile(HERE / "lonely.c"), timeout=120)
    return {name: value for name, (value,) in figures(result).items()}


def check_lonely(kith, size):
    used = lonely(kith, size)
    assert used["start_bytes"] < 300 * size
    assert used["start_peak_bytes"] < 1000 * size
    assert used["communicator_bytes"] < 50 * size
    assert used["duplicate_bytes"] < 8 << 10
    assert used["descriptors"] <= BASE_DESCRIPTORS
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert used["descriptor_limit"] == min(1024 + 2 * size, hard_limit)
    # The ranks share KITH_BUFFER_LIMIT less 4 MiB, and a message counts for 448 bytes more.
    assert used["eager_bytes"] == max((124 << 20) // size - 448, 0)
