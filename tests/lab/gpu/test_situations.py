"""What programs, drivers and containers do that breaks GPU libraries."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest

from support.harness import BUILD, ISOLATE, ROOT, build_cached, require_namespaces, run

HERE = Path(__file__).parent
MIB = 1 << 20
CONTAINERS = pytest.mark.parametrize("before", [[], [ISOLATE]], ids=["plain", "both-pid-1"])
# Gives the ranks different GPUs of the stand-in, under the same ordinal.
OWN_GPU = ["sh", "-c", 'STAND_IN_GPU_FIRST=$((KITH_JOB_RANK % 2)) exec "$@"', "sh"]


@pytest.fixture
def situation(tmp_path):
    return lambda gpu, name, **options: gpu.job(2, "situations", name, tmp_path, **options)


@pytest.mark.parametrize("name", ["cpu_rank", "cpu_rank_that_initialised"])
def test_rank_without_gpu_gets_no_context(gpu, situation, name):
    with_gpu, without = situation(gpu, name)
    assert with_gpu["host"] > MIB
    assert without == {}


def test_driver_loaded_after_init(gpu):
    assert all(gpu.job(2, gpu.compile("loaded_late", linked=False)))


def test_static_runtime_and_busy_streams(hardware, tmp_path):
    include, lib = hardware.kith.path / "include", hardware.kith.path / "lib"
    link = [f"-L{lib}", "-lmpi_abi", "-Xlinker", f"-rpath={lib}", "-cudart", "static"]
    nvcc = hardware.toolkit / "bin/nvcc"
    run(nvcc, f"-I{include}", HERE / "runtime.cu", *link, "-o", tmp_path / "runtime").ok()
    assert all("ipc" in report for report in hardware.job(2, tmp_path / "runtime"))


@pytest.mark.parametrize(
    "name",
    [
        "blocking_copies",
        "per_thread_stream",
        "other_thread",
        "other_context",
        "held_streams",
        "progress_while_waiting",
        "later_work",
    ],
)
def test_streams(gpu, name):
    assert all(gpu.job(2, "streams", name))


def test_ordering_can_be_given_up(gpu):
    assert all(gpu.job(2, "streams", "unordered", env={"KITH_GPU_SYNC": 0}))


@CONTAINERS
@pytest.mark.parametrize("kept", [0, "1G"])
def test_calls_while_a_graph_is_captured(gpu, before, kept):
    """With nothing kept, each call also frees and unmaps."""
    env = {"KITH_GPU_CACHE_SIZE": kept, "KITH_GPU_POOL_SIZE": kept}
    reports = gpu.job(2, "streams", "capture", before=before, env=env)
    assert all({"kernels", "shared" if before else "ipc"} <= report.keys() for report in reports)


def test_address_reused(gpu, situation):
    assert situation(gpu, "address_reused")[1]["ipc"] >= 12 * MIB


@CONTAINERS
def test_memory_held_is_bounded(gpu, situation, before):
    env = {"KITH_GPU_CACHE_SIZE": "32M", "KITH_GPU_POOL_SIZE": "32M"}
    assert "host" not in situation(gpu, "memory_bounded", env=env, before=before)[1]


@CONTAINERS
def test_context_reset(gpu, situation, before):
    assert situation(gpu, "context_reset", before=before)[1]["host"] < MIB


@CONTAINERS
def test_receive_needs_nothing_of_the_sender(gpu, situation, before):
    assert situation(gpu, "sender_away", before=before)[1]["host"] < MIB


@CONTAINERS
def test_memory_full(gpu, situation, before):
    assert situation(gpu, "memory_full", before=before)[1]["host"] >= 3 * MIB


@CONTAINERS
def test_closed_standard_descriptors_stay_free(gpu, situation, before):
    assert situation(gpu, "input_closed", before=before)[1].keys() & {"ipc", "shared"}


def test_window_on_registered_memory(hardware, situation):
    assert situation(hardware, "window_on_registered_memory") == [{}, {}]


def test_fortran_sections(stand_in, tmp_path):
    mpifort = stand_in.kith.path / "bin/mpifort"
    if not mpifort.exists():
        pytest.skip("the Fortran bindings are not built")
    link = [f"-L{stand_in.toolkit}/lib64/stubs", "-lcuda"]
    run(mpifort, HERE / "sections.f90", *link, "-o", tmp_path / "sections").ok()
    assert "host" in stand_in.job(1, tmp_path / "sections")[0]


def test_small_sums_become_direct_after_a_ballot(gpu, situation):
    assert any("ipc" in report for report in situation(gpu, "late_sums"))


def test_containers_under_no_launcher_pass_descriptors(gpu, tmp_path):
    """mpiexec only starts them: they meet in a folder, as under Compose."""
    secret, shared = tmp_path / "secret", tmp_path / "shared"
    shared.mkdir()
    secret.write_text("only the ranks of this job know this")
    secret.chmod(0o600)
    script = 'exec env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" KITH_RANK="$KITH_JOB_RANK" "$@"'
    settings = {"KITH_SIZE": 2, "KITH_SERVER": shared / "server", "KITH_SECRET_FILE": secret}
    settings |= gpu.env | {"KITH_DIR": shared, "KITH_REPORT": "gpu"}
    alone = ["sh", "-c", script, "sh", *(f"{name}={value}" for name, value in settings.items())]
    reports = gpu.job(2, "collectives", "large", before=[ISOLATE, *alone])
    assert all("shared" in report and "host" not in report for report in reports)


def test_each_gpu_reduces_a_slice(stand_in):
    reports = stand_in.job(4, "collectives", "large", before=OWN_GPU)
    assert all("ipc" in report and "host" not in report for report in reports)


@CONTAINERS
def test_gpus_that_cannot_reach_each_other(stand_in, before):
    env = {"STAND_IN_GPU_LACKS": "peers"}
    reports = stand_in.job(2, "collectives", "large", before=[*OWN_GPU, *before], env=env)
    assert all(report.keys() == {"host", "kernels"} for report in reports)


def test_two_gpus_in_one_rank(stand_in, situation):
    assert all("ipc" in report for report in situation(stand_in, "two_gpus"))


@pytest.mark.parametrize("isolated", [False, True], ids=["plain", "both-pid-1"])
def test_mpi4py_with_cupy(hardware, isolated):
    if not all(map(importlib.util.find_spec, ["cupy", "mpi4py"])):
        pytest.skip("needs CuPy and mpi4py")
    if isolated:
        require_namespaces()
    command = [*[ISOLATE] * isolated, sys.executable, HERE / "with_cupy.py"]
    env = {"KITH_REPORT": "gpu", "MPI4PY_MPIABI": "mpich"}
    result = hardware.kith.launch("--abi", "mpich", "-n", 2, *command, env=env, timeout=300).ok()
    assert result.stderr.count("shared=" if isolated else "ipc=") == 2


def test_dmabuf_export(hardware):
    flags = [f"-I{ROOT}", f"-I{ROOT}/mpi", f"-I{hardware.toolkit}/include"]
    flags += [BUILD / "mpi/gpu/device/libkith_device.a", BUILD / "locality/libkith_locality.a"]
    flags += [f"-L{hardware.toolkit}/lib64/stubs"]
    program = build_cached(hardware.kith.mpicc, HERE / "dmabuf.c", [*flags, "-lcuda"], [flags[3]])
    targets = run(program).ok().stdout.splitlines()
    if targets == ["unsupported"]:
        pytest.skip("this GPU or its kernel module exports no dma-buf")
    assert ["dmabuf" in target for target in targets] == [True] * 3


def test_kith_info(gpu):
    program = gpu.kith.path / "bin/kith-info"
    found = gpu.survey()
    first = found["devices"][0]
    assert (found["kernels"], found["why_none"]) == (True, None)
    assert re.fullmatch(r"GPU-\w{8}(-\w{4}){3}-\w{12}", first["uuid"])
    assert first["memory_bytes"] >= 1 << 30
    if gpu.real:
        assert first["uuid"] in run("nvidia-smi", "-L").ok().stdout
    else:
        assert (found["driver"], first["gpudirect"]) == ("11.8", "dmabuf")
    text = run(program, env=gpu.env).ok().stdout
    assert all(fact in text for fact in (first["name"], first["uuid"], first["pci"]))


def test_kith_info_names_a_failing_driver(stand_in):
    env = stand_in.env | {"STAND_IN_GPU_LACKS": "init"}
    assert "CUDA_ERROR_NO_DEVICE" in run(stand_in.kith.path / "bin/kith-info", env=env).ok().stdout


def test_declarations_agree_with_the_toolkit(toolkit):
    flags = [f"-I{ROOT}", f"-I{ROOT}/mpi", f"-I{toolkit}/include"]
    ours = [ROOT / "mpi/gpu/device/cuda_api.h"]
    result = run(build_cached("cc", HERE / "declarations.c", flags, ours))
    assert result.status == 0


@pytest.mark.usefixtures("toolkit")
@pytest.mark.parametrize("kernel", ["move", "reduce"])
@pytest.mark.parametrize("target", ["sm_60", "sm_90"])
def test_cuda_11_8_assembles_the_ptx(kernel, target, tmp_path):
    ptxas = BUILD / "cuda-11.8/nvidia/cuda_nvcc/bin/ptxas"
    if not ptxas.exists():
        pytest.skip("CUDA 11.8's assembler could not be installed")
    ptx = BUILD / f"mpi/gpu/device/{kernel}.ptx"
    run(ptxas, "-O0", f"-arch={target}", ptx, "-o", tmp_path / "code").ok()
