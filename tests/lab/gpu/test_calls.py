"""GPU buffers in every kind of call, over each path. The report shows that the path was taken."""

import pytest

from support.harness import ISOLATE
from support.ofi import require_ofi

MIB = 1 << 20
# What forces it, and the paths that then carry messages.
WAYS = {
    "ipc": ({}, {"ipc"}),
    "both-pid-1": ({"before": [ISOLATE]}, {"shared"}),
    "host": ({"env": {"KITH_GPU_PATHS": "host,kernels"}}, set()),
    "tcp": ({"layout": "tcp"}, set()),
    "tight": ({"layout": "tight"}, {"ipc"}),
}


def loans(reports):
    return {path for report in reports for path in report} & {"ipc", "shared"}


@pytest.mark.parametrize("way", ["ipc", "both-pid-1", "tcp"])
def test_every_pair_of_kinds(gpu, way):
    options, paths = WAYS[way]
    assert loans(gpu.job(2, "kinds", **options)) == paths


@pytest.mark.parametrize("way", WAYS)
def test_every_mode_of_sending(gpu, way):
    options, paths = WAYS[way]
    assert loans(gpu.job(2, "modes", **options)) == paths


@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
def test_other_abis(gpu, abi):
    assert loans(gpu.job(2, gpu.compile("modes", abi))) == {"ipc"}
    assert "kernels" in gpu.job(1, gpu.compile("operators", abi))[0]


@pytest.mark.parametrize("way", ["ipc", "tcp"])
def test_datatypes(gpu, way):
    assert all("kernels" in report for report in gpu.job(2, "types", **WAYS[way][0]))


def test_operators(gpu):
    assert "kernels" in gpu.job(1, "operators")[0]


def test_without_kernels(gpu):
    """As with a driver that is too old for the PTX, or a build without the toolkit."""
    env = {"KITH_GPU_PATHS": "ipc"} if gpu.real else {"STAND_IN_GPU_LACKS": "ptx"}
    reports = gpu.job(2, "types", 9, env=env) + gpu.job(1, "operators", env=env)
    reports += gpu.job(2, "collectives", "large", env=env)
    assert not any("kernels" in report for report in reports)


@pytest.mark.parametrize(
    ("ranks", "variant", "way"),
    [
        (2, "plain", "ipc"),
        (3, "plain", "both-pid-1"),
        (4, "plain", "ipc"),
        (3, "plain", "tcp"),
        (2, "mixed", "ipc"),
        (5, "mixed", "ipc"),
    ],
)
def test_collectives(gpu, ranks, variant, way):
    options, paths = WAYS[way]
    assert loans(gpu.job(ranks, "collectives", variant, **options)) == paths


def test_collectives_over_shared_memory_and_tcp_at_once(gpu):
    assert loans(gpu.job(4, "collectives", layout="mixed")) == {"ipc"}


@pytest.mark.parametrize("way", ["ipc", "both-pid-1"])
@pytest.mark.parametrize("ranks", [2, 4])
def test_large_collectives_stay_on_the_device(gpu, ranks, way):
    options, paths = WAYS[way]
    reports = gpu.job(ranks, "collectives", "large", **options)
    assert loans(reports) == paths
    assert not any("host" in report for report in reports)


@pytest.mark.parametrize("way", ["ipc", "both-pid-1", "tcp"])
def test_windows(gpu, way):
    options, paths = WAYS[way]
    assert loans(gpu.job(2, "windows", **options)) == paths


def test_files(gpu, tmp_path):
    assert all(report["host"] > MIB for report in gpu.job(2, "files", tmp_path / "file"))


@pytest.mark.parametrize("way", ["ipc", "both-pid-1", "host", "tcp"])
def test_every_call_follows_the_default_stream(gpu, way, tmp_path):
    options, paths = WAYS[way]
    assert loans(gpu.job(2, "order", tmp_path / "file", **options)) == paths


def test_ivshmem(gpu, tmp_path):
    """Two groups of one kernel stand for two guests."""
    region = tmp_path / "region"
    region.write_bytes(bytes(16 * MIB))
    env = {"KITH_IVSHMEM": region, "KITH_ROUTES": "shm,ivshmem"}
    assert loans(gpu.job(2, "modes", layout="mixed", env=env)) == set()


def test_ofi(gpu):
    require_ofi(gpu.kith)
    env = {"KITH_ROUTES": "ofi", "KITH_OFI_PROVIDERS": "tcp"}
    assert loans(gpu.job(2, "kinds", env=env)) == set()
