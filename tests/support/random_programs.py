"""Runs the programs of tests/random. Consecutive seeds share a job, whose number decides its
ranks, routes and limits, so a seed is all that it takes to run a program again."""

import re
from random import Random

import pytest

from support.harness import PRIVATE_NETWORK, ROOT, namespaces_allowed, run
from support.ofi import require_ofi
from support.outcome import REPORT, routes
from support.regions import blank
from verbs.adapters import Adapter, Cluster

PROGRAMS_IN_JOB = 50
SECONDS_FOR_EACH = 120
MOST_THREADS = 3

# Jobs take these in turn. Each names the routes that it allows.
NETWORKS = [
    "shm",
    "shm,shm+cma",
    "tcp",
    "ivshmem",
    "verbs",
    "shm,shm+cma,tcp",
    "shm,shm+cma,ivshmem,verbs,tcp",
    "shm,shm+cma",
    "shm,ivshmem,tcp",
    "shm,ofi",
]
ONE_HOST = {"shm", "shm+cma"}
# Two ranks may each have a CPU, and then wait and copy differently.
RANKS = [2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8]
MOST_RANKS = 12  # so many that a reader stops watching its idle rings
# An empty value is the default.
LIMITS = {
    "KITH_RING_SIZE": ["1K", "1K", "2K", "8K", ""],
    "KITH_POOL_SIZE": ["0", "32K", "64K", ""],
    "KITH_EAGER_LIMIT": ["0", "100", "5000", "", ""],
    "KITH_BUFFER_LIMIT": ["0", "5K", "20K", "300K", ""],
    "KITH_VERBS_EAGER_LIMIT": ["0", "1000", ""],
    "KITH_VERBS_PIN_LIMIT": ["0", "256K", "", ""],
}
# In every third job, each rank draws the limits for itself, and these too.
OWN_SETTINGS = LIMITS | {
    "KITH_REPORT": ["routes", "routes,summary", "routes,gpu"],
    "KITH_ASK_AFTER": ["0", "1", ""],
    "KITH_AWAKE_TIME": ["0", "100", ""],
    "KITH_CONNECT_TIMEOUT": ["600", ""],
    "KITH_TCP_TIMEOUT": ["0", "30", ""],
    "KITH_FABRIC_TIMEOUT": ["600", ""],
    "KITH_IVSHMEM_TIMEOUT": ["0", "600", ""],
    "KITH_VERBS_RAILS": ["1", "4", ""],
    "KITH_GPU": ["0", ""],
}
ADAPTERS = [
    [Adapter()],
    [Adapter(largest_message=9000), Adapter(name="mlx5_1")],
    [Adapter(most_inline=0, shares_receives=False, has_atomics=False)],
]
# For the job's own network namespace. Frames as large as the buffer would wait for delayed ACKs.
WITH_TINY_SOCKETS = """
PATH=$PATH:/usr/sbin:/sbin ip link set lo mtu 1500
echo 4096 8192 8192 >/proc/sys/net/ipv4/tcp_wmem
echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_rmem
exec "$@"
"""


def first_seed(job):
    return job * PROGRAMS_IN_JOB


def compile_generator(kith):
    main = ROOT / "tests/random/main.c"
    return kith.compile(main, flags=sorted(set(main.parent.glob("*.c")) - {main}))


def draw_settings(dice, choices):
    drawn = {name: dice.choice(values) for name, values in choices.items()}
    return {name: value for name, value in drawn.items() if value}


def draw_own_settings(dice, network):
    """A rank may forgo any route that another can stand in for."""
    fewer = [network.replace(",shm+cma", ""), *(["tcp"] if "tcp" in network else [])]
    choices = OWN_SETTINGS | {"KITH_ROUTES": ["", "", dice.choice(fewer)]}
    return draw_settings(dice, choices)


def draw_ranks(job, dice, allowed):
    if "ofi" in allowed:
        return dice.randint(2, 3)  # libfabric is slow to start
    return MOST_RANKS if allowed <= ONE_HOST and job % 7 == 6 else dice.choice(RANKS)


def draw_hosts(kith, folder, dice, allowed, ranks):
    """The settings of each rank. Where TCP can stand in, a host may lack a device."""
    count = 1 if allowed <= ONE_HOST else dice.randint(2, min(ranks, 4))
    hosts = [{"KITH_SHM_GROUP": index} for index in range(count)]

    def some_hosts():
        return dice.sample(hosts, dice.randint(2, count) if "tcp" in allowed else count)

    if "ivshmem" in allowed:
        region = blank(folder / "region")
        for host in some_hosts():
            host["KITH_IVSHMEM"] = region
    if "verbs" in allowed:
        cluster = Cluster(kith, folder, *[dice.choice(ADAPTERS)] * count)
        fabric = cluster.environment()
        for host, root in zip(some_hosts(), cluster.roots, strict=False):
            host.update(fabric, KITH_SYSFS_ROOT=root)
    if "ofi" in allowed:
        require_ofi(kith)
    places = hosts + dice.choices(hosts, k=ranks - count)
    dice.shuffle(places)
    return places


def run_programs(kith, folder, first, count=PROGRAMS_IN_JOB):
    """Runs `count` programs of one job, and returns how many operations they had."""
    job = first // PROGRAMS_IN_JOB
    dice = Random(job)
    network = NETWORKS[job % len(NETWORKS)]
    allowed = set(network.split(","))
    ranks = draw_ranks(job, dice, allowed)
    threads = dice.choice([1, MOST_THREADS])
    differ = job % 3 == 0
    settings = {"KITH_ROUTES": network} | draw_settings(dice, {} if differ else LIMITS)
    command = [compile_generator(kith), first, count, threads, SECONDS_FOR_EACH]
    words = []
    for host in draw_hosts(kith, folder, dice, allowed, ranks):
        own = host | (draw_own_settings(dice, network) if differ else {})
        words += [":", "-n", 1, "env", *(f"{name}={value}" for name, value in own.items())]
        words += command
    options = {"env": REPORT | settings, "timeout": SECONDS_FOR_EACH * 5}
    if "tcp" in allowed and dice.random() < 0.5 and namespaces_allowed():
        shrink = [PRIVATE_NETWORK, "sh", "-c", WITH_TINY_SOCKETS, "sh"]
        result = run(*shrink, kith.mpiexec, *words[1:], **options)
    else:
        result = kith.launch(*words[1:], **options)

    started = re.findall(r"^program (\d+): (\d+) operations$", result.stdout, re.MULTILINE)
    if result.status != 0:
        blamed = re.search(r"program (\d+) (failed|hangs)", result.stderr)
        seed = blamed[1] if blamed else started[-1][0] if started else first
        pytest.fail(
            f"{settings}\n{result.command}\nstatus {result.status}\n{result.stderr[-8000:]}\n"
            f"To run it again: pytest tests/random --programs={seed}\n"
            f"With those before it: pytest tests/random --programs={first}-{seed}",
            pytrace=False,
        )
    assert len(started) == count
    if len(allowed) == 1 or "ofi" in allowed:
        assert network.split(",")[-1] in routes(result).values()
    return sum(int(operations) for _, operations in started)
