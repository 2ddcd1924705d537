"""Every test runs on the stand-in driver, and again on a real GPU where there is one."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import ISOLATE, ROOT, Prefix, require_namespaces, run

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def toolkit():
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        pytest.skip("the CUDA toolkit is not installed")
    return Path(nvcc).resolve().parents[1]


@pytest.fixture(scope="session")
def stand_in_library(toolkit, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("driver"), HERE / "stand_in"
    flags = ["-O2", "-fPIC", f"-I{ROOT}/mpi", f"-I{toolkit}/include"]
    run("c++", *flags, "-ffp-contract=off", "-c", source / "kernels.cpp", cwd=folder).ok()
    parts = [*sorted(source.glob("*.c")), folder / "kernels.o"]
    flags += ["-shared", "-Wl,-soname,libcuda.so.1"]
    flags += ["-g", "-Wall", "-Werror", "-D_GNU_SOURCE"]
    run("cc", *flags, *parts, "-o", folder / "libcuda.so.1").ok()
    return folder / "libcuda.so.1"


@dataclass
class Gpu:
    kith: Prefix
    toolkit: Path
    env: dict
    real: bool

    def compile(self, name, abi="standard", linked=True):
        flags = [f"-I{self.toolkit}/include", f"-L{self.toolkit}/lib64/stubs", *["-lcuda"] * linked]
        return self.kith.compile(HERE / f"{name}.c", abi, flags)

    def job(self, ranks, name, *arguments, before=(), env=None, **options):
        """Runs a test program. Gives each rank's bytes by path."""
        if ISOLATE in before:
            require_namespaces()
        program = name if isinstance(name, Path) else self.compile(name)
        env = self.env | {"KITH_REPORT": "gpu"} | (env or {})
        result = self.kith.job(ranks, *before, program, *arguments, env=env, timeout=300, **options)
        return self.paths(result.ok(), ranks)

    @staticmethod
    def paths(result, ranks):
        lines = dict(re.findall(r"^kith: gpu (\d+) (.*)", result.stderr, re.MULTILINE))
        found = [re.findall(r"(\w+)=(\d+)", lines[str(rank)]) for rank in range(ranks)]
        return [{path: int(count) for path, count in pairs} for pairs in found]

    def survey(self, env=None):
        """What kith-info says of GPUs."""
        result = run(self.kith.path / "bin/kith-info", "--json", "--local", env=env or self.env)
        return json.loads(result.ok().stdout)["gpus"]


@pytest.fixture
def stand_in(kith, toolkit, stand_in_library, tmp_path):
    memory = tmp_path / "gpu-memory"
    memory.mkdir()
    paths = [str(stand_in_library.parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    env = {"LD_LIBRARY_PATH": ":".join(paths), "STAND_IN_GPU_FOLDER": memory}
    yield Gpu(kith, toolkit, env, real=False)
    shutil.rmtree(memory)


@pytest.fixture(scope="session")
def hardware(kith, toolkit):
    real = Gpu(kith, toolkit, {}, real=True)
    if why_none := real.survey()["why_none"]:
        pytest.skip(f"needs a real GPU: {why_none}")
    return real


@pytest.fixture(params=["stand_in", "hardware"])
def gpu(request):
    return request.getfixturevalue(request.param)
