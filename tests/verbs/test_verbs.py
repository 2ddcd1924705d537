"""The verbs route, on the stand-in for libibverbs."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import ROOT
from verbs.adapters import HERE, Adapter, Cluster

MIB = 1 << 20
ONLY_VERBS = {"KITH_ROUTES": "shm,verbs"}
REPORT = {"KITH_REPORT": "routes"}
IMPATIENT = {"KITH_FABRIC_TIMEOUT": 1}
PLAIN_HOSTS = [[Adapter()]] * 2
TWO_PORTS = [Adapter(gigabits=300), Adapter(name="mlx5_1")]


@pytest.fixture
def job(kith, tmp_path):
    """Runs a program of this folder on the hosts of `cluster`, by default two plain ones."""

    def run_job(name, *arguments, cluster=PLAIN_HOSTS, before=(), **options):
        program = kith.compile(HERE / f"{name}.c")
        options = {"env": ONLY_VERBS, "cwd": tmp_path} | options
        return Cluster(kith, tmp_path, *cluster).job(*before, program, *arguments, **options)

    return run_job


def route(result, source=0, target=1):
    line = re.search(rf"^kith: route {source} -> {target} (.*)$", result.stderr, re.MULTILINE)
    assert line, result
    return line[1]


def warnings(result):
    return re.findall(r"^kith: warning: .*$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "scene",
    [
        "small_sends",
        "without_guard_pages rendezvous split_mapping",
        "settling",
        "library_memory",
        "shared_memory",
        "read_only_memory",
        "without_guard_pages one_sided",
        "sleeping",
    ],
)
def test_counts(job, scene):
    job("counting", *scene.split()).ok()


def test_without_userfaultfd_only_the_librarys_memory_is_cached(job):
    result = job("counting", "without_userfaultfd", "library_memory", env=REPORT).ok()
    assert "large messages are copied, since userfaultfd is refused" in route(result)


def test_the_cache_keeps_to_its_limit(job):
    job("counting", "little_room", env={"KITH_VERBS_PIN_LIMIT": "768K"}).ok()


def test_the_cache_gives_way_when_the_adapter_is_full(job):
    job("counting", "little_room", cluster=[[Adapter(most_registered=3400 * 1024)]] * 2).ok()


def test_reads_are_split_at_the_largest_message(job):
    job("counting", "splitting", cluster=[[Adapter(largest_message=9000)], [Adapter()]]).ok()


def test_large_messages_are_striped_by_speed(job):
    result = job("counting", "striping", cluster=[TWO_PORTS] * 2, env=REPORT).ok()
    assert "striped with mlx5_1:1" in route(result, 1, 0)


@pytest.mark.parametrize(
    ("adapters", "env"),
    [
        ([Adapter(name=f"mlx5_{n}", parent="0000:ff:00.0") for n in (2, 3)], {}),
        (TWO_PORTS, {"KITH_VERBS_RAILS": 1}),
    ],
    ids=["functions of one port", "one rail"],
)
def test_no_striping(job, adapters, env):
    scenes = ["without_guard_pages", "small_sends", "rendezvous"]
    job("counting", *scenes, cluster=[adapters] * 2, env=env).ok()


def test_a_flood_waits_for_credit_and_for_shared_buffers(job):
    assert int(job("counting", "flood", cluster=[[Adapter()]] * 6).ok().stdout) > 0


def test_without_a_shared_queue_no_buffer_ever_lacks(job):
    cluster = [[Adapter(shares_receives=False)]] * 4
    assert int(job("counting", "flood", cluster=cluster).ok().stdout) == 0


def test_idle_ranks_load_nothing(job):
    job("counting", "on_demand", cluster=[[Adapter()]] * 4).ok()


def test_both_sides_connect_at_once(job):
    job("counting", "all_at_once", cluster=[[Adapter()]] * 6).ok()


@pytest.mark.parametrize("limits", ["", "without_guard_pages", "without_userfaultfd"])
def test_replaced_pages_and_forks(job, limits):
    job("fresh_pages", *limits.split()).ok()


@pytest.mark.parametrize("env", [{}, {"KITH_VERBS_RAILS": 1}], ids=["striped", "one rail"])
def test_passive_target(job, env):
    job("passive", 30, cluster=[TWO_PORTS] * 3, hosts=[0, 1, 0, 2, 1], env=ONLY_VERBS | env).ok()


@pytest.mark.parametrize(
    "cluster",
    [
        [[Adapter(roce=True, mtu=3)], [Adapter(roce=True, name="rocep1s0")]],
        [[Adapter(needs_grh=True, parent="0000:ff:00.0")], [Adapter()]],
        [[Adapter(most_inline=0)], [Adapter(most_inline=48, shares_receives=False)]],
        [[Adapter(keys=(0x7FFF, 0x8012))], [Adapter(keys=(0x0012, 0x8044, 0x7FFF))]],
    ],
    ids=["RoCE", "virtual function", "little inline", "partition at different indexes"],
)
def test_kinds_of_adapter(job, cluster):
    assert route(job("exchange", cluster=cluster, env=REPORT).ok()).startswith("verbs ")


@pytest.mark.parametrize(
    "nearest",
    [Adapter(gigabits=200, opens=False), Adapter(gigabits=200, network=2)],
    ids=["cannot be opened", "cannot reach"],
)
def test_the_next_device_is_tried(job, nearest):
    cluster = [[nearest, Adapter(name="mlx5_7")], [Adapter(name="ibp3s0", gigabits=200)]]
    result = job("exchange", cluster=cluster, env=REPORT | IMPATIENT).ok()
    assert re.match(r"verbs .*mlx5_7:1", route(result))
    assert re.match(r"verbs .*ibp3s0:1", route(result, 1, 0))


def test_a_second_port_that_leads_nowhere_is_left_out(job):
    cluster = [TWO_PORTS, [TWO_PORTS[0], Adapter(name="mlx5_1", network=2)]]
    assert "striped" not in route(job("exchange", cluster=cluster, env=REPORT).ok())


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (Adapter(network=2), "mlx5_0:1"),
        (Adapter(opens=False), "mlx5_0 cannot be opened: Permission denied"),
        (Adapter(keys=(0x8001,)), "partition"),
    ],
    ids=["cannot reach", "cannot be opened", "no common partition"],
)
def test_falls_to_tcp(job, other, why):
    result = job("exchange", cluster=[[Adapter()], [other]], env=REPORT | IMPATIENT).ok()
    assert re.match(rf"tcp .*no verbs: .*{why}", route(result))


def test_a_broken_config_drive_is_named_and_no_port_is_guessed(job, tmp_path):
    files = {"proc/self/mounts": "/dev/sr0 /mnt iso9660 ro 0 0\n"}
    files["mnt/openstack/latest/meta_data.json"] = '{"devices": [{"tags": ["mpi"]'
    for name, text in files.items():
        (tmp_path / "host1" / name).parent.mkdir(parents=True)
        (tmp_path / "host1" / name).write_text(text)
    result = job("exchange", env={})
    assert result.status != 0 and "meta_data.json: it is not valid JSON" in result.stderr, result


def test_with_no_other_route_the_error_says_why(job):
    result = job("exchange", cluster=[[Adapter()], [Adapter(keys=(0x8001,))]])
    assert result.status != 0
    assert "partition" in result.stderr


def test_little_locked_memory_gives_tcp_and_one_message(job):
    without_exemption = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    before = ["prlimit", "--memlock=65536", *without_exemption]
    result = job("exchange", cluster=[[Adapter()]] * 3, before=before, env=REPORT).ok()
    (warning,) = warnings(result)
    assert "limited to 64 KiB" in warning and "--ulimit memlock=-1" in warning
    assert re.match(r"tcp .*no verbs: locked memory", route(result, 2, 1))


def test_a_dead_link_ends_the_job(kith, tmp_path):
    """The jobs run side by side, since they mostly wait."""
    program = kith.compile(HERE / "endless.c")
    cluster = Cluster(kith, tmp_path, TWO_PORTS, TWO_PORTS)
    faults = [(8, "unplug", 0), (MIB, "unplug", 0), (MIB, "unplug", 1), (8, "break", 0)]

    def suffer(size, fault, device):
        return cluster.job(program, size, f"stand_in_{fault}", device, env=ONLY_VERBS | IMPATIENT)

    with ThreadPoolExecutor(len(faults)) as threads:
        results = list(threads.map(suffer, *zip(*faults, strict=True)))
    for (_, _, device), result in zip(faults, results, strict=True):
        pattern = rf"rank (\d).* no verbs connection to rank (\d).*mlx5_{device}:1 (gets|has)"
        said = re.search(pattern, result.stderr)
        assert result.status != 0 and said and said[1] != said[2], result


@pytest.mark.parametrize(
    "name",
    [
        "p2p/modes",
        "p2p/shapes",
        "p2p/matching",
        "p2p/completion",
        "p2p/threads",
        "coll/reductions",
        "rma/moving",
        "rma/synchronising",
        "rma/windows",
        "rma/alloc_mem",
    ],
)
def test_mpi_program(kith, tmp_path, name):
    source = ROOT / f"tests/mpi/{name}.c"
    counts = re.search(r"\* ranks:([ \d]*)", source.read_text())[1].split()
    ranks = min(int(count) for count in counts if int(count) > 1)
    cluster = Cluster(kith, tmp_path, TWO_PORTS, TWO_PORTS)
    cluster.job(kith.compile(source), hosts=[n % 2 for n in range(ranks)], env=ONLY_VERBS).ok()
