import re
import shutil

import pytest

from support.harness import ISOLATE, require_namespaces

RANKS = 4


@pytest.fixture(params=["together", "isolated"])
def application(kith, request, tmp_path):
    """Runs another MPI's binary in tmp_path, and checks that Kith carried its messages."""

    def launch(abi, program, *arguments, ranks=RANKS, env=None, flags=()):
        if not (kith.path / "lib/kith" / abi).exists():
            pytest.skip(f"the {abi} ABI is not built")
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        container = []
        if request.param == "isolated":
            require_namespaces()
            container = [ISOLATE]
        # Threads in BLAS would only fight over the ranks' CPUs.
        settings = {"KITH_REPORT": "routes", "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
        command = [*flags, "-n", ranks, *container, program, *arguments]
        result = kith.launch(*command, cwd=tmp_path, env=settings | (env or {}), timeout=600).ok()
        routes = set(re.findall(r"^kith: route \d+ -> \d+ (\w+)", result.stderr, re.MULTILINE))
        assert routes - {"self"} == ({"shm"} if ranks > 1 else set())
        return result.stdout

    return launch
