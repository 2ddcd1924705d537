"""GPUDirect RDMA, between the stand-in for the GPU's driver and the one for libibverbs."""

import re

import pytest

from verbs.adapters import Adapter, Cluster

MESSAGES, BYTES, ALLOCATIONS = 30, 256 << 10, 10  # as in direct.c
TOTAL = MESSAGES * BYTES


@pytest.fixture
def over_verbs(stand_in, tmp_path):
    def run_job(name, *arguments, env=None, cluster=None):
        cluster = cluster or Cluster(stand_in.kith, tmp_path, [Adapter()], [Adapter()])
        libraries = f"{cluster.library_folder}:{stand_in.env['LD_LIBRARY_PATH']}"
        common = {"LD_LIBRARY_PATH": libraries, "KITH_REPORT": "gpu,routes"}
        env = stand_in.env | common | {"KITH_ROUTES": "shm,verbs"} | (env or {})
        result = cluster.job(stand_in.compile(name), *arguments, env=env, timeout=300).ok()
        return result, stand_in.paths(result, 2)

    return run_job


@pytest.mark.parametrize(
    ("path", "env"),
    [
        ("dmabuf", {}),
        ("peermem", {"STAND_IN_GPU_LACKS": "dmabuf"}),
        ("peermem", {"KITH_GPU_PATHS": "peermem"}),
    ],
)
def test_adapter_reads_straight_into_device_memory(over_verbs, path, env):
    """Each allocation has the last one's address, and is registered once."""
    result, reports = over_verbs("direct", 0, env=env)
    assert reports == [{}, {path: TOTAL}]
    assert result.stdout.split() == [str(TOTAL), str(ALLOCATIONS - 1)]
    assert "flushed" not in result.stderr


def test_gpu_that_does_not_order_an_adapters_writes_is_flushed(over_verbs):
    result, _ = over_verbs("direct", 0, env={"STAND_IN_GPU_LACKS": "ordering"})
    assert result.stderr.count("flushed") == MESSAGES


def test_without_gpudirect_the_pipeline_serves(over_verbs):
    result, reports = over_verbs("direct", 0, env={"STAND_IN_GPU_LACKS": "dmabuf,peermem"})
    assert reports == [{"host": TOTAL}] * 2
    assert result.stdout.split()[0] == "0"


@pytest.mark.parametrize("program", ["kinds", "modes", "collectives", "windows"])
def test_calls(over_verbs, program):
    _, reports = over_verbs(program)
    assert "dmabuf" in reports[1]


def test_adapter_does_not_overtake_the_default_stream(over_verbs, tmp_path):
    _, reports = over_verbs("order", tmp_path / "file")
    assert "dmabuf" in reports[1]


def test_registering_while_a_graph_is_captured(over_verbs):
    _, reports = over_verbs("streams", "capture", env={"STAND_IN_GPU_LACKS": "ordering"})
    assert "dmabuf" in reports[1]


def put_beside_gpus(root):
    """Moves each of a host's two adapters under the PCI switch of one of the stand-in's GPUs."""
    index = root / "sys/bus/pci/devices"
    index.mkdir(parents=True)
    for name, bus in [("mlx5_0", 0x1A), ("mlx5_1", 0x9A)]:
        switch = root / f"sys/devices/pci0000:00/0000:{bus - 2:02x}:00.0"
        gpu, adapter = switch / f"0000:{bus:02x}:00.0", switch / f"0000:{bus + 1:02x}:00.0"
        for function in (gpu, adapter):
            function.mkdir(parents=True)
            (index / function.name).symlink_to(function)
        link = root / "sys/class/infiniband" / name / "device"
        link.unlink()
        link.symlink_to(adapter)


@pytest.mark.parametrize("ordinal", [0, 1])
def test_nearest_adapter(stand_in, over_verbs, tmp_path, ordinal):
    cluster = Cluster(stand_in.kith, tmp_path, *[[Adapter(), Adapter(name="mlx5_1")]] * 2)
    for root in cluster.roots:
        put_beside_gpus(root)
    result, _ = over_verbs("direct", ordinal, cluster=cluster)
    route = re.search(r"^kith: route 0 -> 1 verbs .*?(mlx5_\d)", result.stderr, re.MULTILINE)
    assert route[1] == f"mlx5_{ordinal}", result

    env = stand_in.env | {"KITH_SYSFS_ROOT": cluster.roots[0]}
    assert stand_in.survey(env)["devices"][ordinal]["nearest_adapter"] == f"mlx5_{ordinal}:1"
