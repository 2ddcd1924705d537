"""Builds the harnesses, from the sources that each names and the parts that build/ holds."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.harness import BUILD, ROOT, SUPPORT, run, run_privately

HERE = Path(__file__).parent
HARNESSES = sorted(path.stem for path in HERE.glob("harnesses/*.c"))
PROTOCOL = "tests/fuzz/rank.c mpi/runtime/threadsafe.c " + " ".join(
    f"mpi/p2p/{name}.c"
    for name in ["arrival", "channel", "farewell", "incoming", "match", "outgoing", "ticket"]
)
ENGINE = [HERE / "engine.c", HERE / "fresh.c"]
MPIEXEC = BUILD / "mpi/tools/mpiexec/CMakeFiles/mpiexec.dir"
PARTS = [
    BUILD / "mpi/transport/libkith_transport.a",
    BUILD / "mpi/pmi/libkith_pmi.a",
    BUILD / "mpi/runtime/libkith_settings.a",
    BUILD / "ivshmem/libkith_ivshmem.a",
    BUILD / "locality/libkith_locality.a",
]
IN_PARTS = re.compile(r"ivshmem/|locality/|mpi/(pmi|tools|transport)/|mpi/runtime/settings\.c")
INCLUDES = [HERE, SUPPORT, ROOT, ROOT / "mpi", ROOT / "mpi/abi/standard", BUILD / "mpi/standard"]
C_FLAGS = ["-std=gnu11", "-g1", "-Wall", "-Werror", "-D_GNU_SOURCE", '-DKITH_VERSION="0"']
# Comparisons and the stack's depth involve addresses, which would make each run differ.
COVERAGE = ["-fsanitize=fuzzer-no-link", "-fno-sanitize-coverage=trace-cmp,stack-depth"]


def in_parallel(work, items):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(items, pool.map(work, items), strict=True))


class Builder:
    """With `guided`, for libFuzzer and UBSan. Without, what build/ has is not compiled again."""

    def __init__(self, folder, guided):
        self.folder, self.guided = folder, guided
        self.compiler = "clang" if guided else "cc"
        checks = "address,undefined" if guided else "address"
        self.sanitizers = [f"-fsanitize={checks}", "-fno-sanitize-recover=all"]

    def sources(self, name):
        harness = HERE / f"harnesses/{name}.c"
        named = re.search(r"sources:(.*?)\*/", harness.read_text(), re.DOTALL)[1].replace(" *", "")
        patterns = dict.fromkeys(named.replace("PROTOCOL", PROTOCOL).split())
        wanted = [each for each in patterns if self.guided or not IN_PARTS.match(each)]
        return [harness, *(path for each in wanted for path in sorted(ROOT.glob(each))), *ENGINE]

    def object(self, source):
        name = "-".join(source.relative_to(ROOT).parts)
        return self.folder / (f"{name}.o" if source in ENGINE else f"{name}.subject.o")

    def compile(self, source):
        flags = ["-O1", "-DGUIDED"] if self.guided else []
        if source not in ENGINE:
            flags += self.sanitizers + (COVERAGE if self.guided else [])
        flags += [f"-I{folder}" for folder in INCLUDES]
        run(self.compiler, *C_FLAGS, *flags, "-c", source, "-o", self.object(source)).ok()

    def archive_mpiexec(self):
        top = ROOT / "mpi/tools/mpiexec"
        sources = [*top.glob("*.c"), *top.glob("linkage/*.c")]
        objects = [MPIEXEC / f"{source.relative_to(top)}.o" for source in sorted(sources)]
        objects.remove(MPIEXEC / "main.c.o")
        run("ar", "rcs", self.folder / "libkith_mpiexec.a", *objects).ok()

    def link(self, name):
        sources = self.sources(name)
        text = "".join(source.read_text() for source in sources)
        wrapped = sorted(set(re.findall(r"__wrap_(\w+)\(", text)))
        flags = [*self.sanitizers, *(["-fsanitize=fuzzer"] if self.guided else []), "-no-pie"]
        flags += [f"-Wl,--wrap={function}" for function in wrapped]
        flags += [f"-Wl,-T,{HERE}/state.ld", "-Wl,--unresolved-symbols=ignore-in-object-files"]
        inputs = [*map(self.object, sources), self.folder / "libkith_mpiexec.a", *PARTS]
        run(self.compiler, *flags, *inputs, "-o", self.folder / name).ok()
        return self.folder / name

    def build(self):
        """Returns each harness's program, by name."""
        self.archive_mpiexec()
        in_parallel(self.compile, {path for name in HARNESSES for path in self.sources(name)})
        return in_parallel(self.link, HARNESSES)


def fuzz(program, *arguments, cwd, timeout=120):
    """Runs a harness. Mutated inputs must get past its first checks, and must not all pass."""
    options = {"ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=16"}
    result = run_privately(program, *arguments, cwd=cwd, env=options, timeout=timeout).ok()
    accepted, refused = map(int, re.findall(r"\d+", result.stdout))
    assert min(accepted, refused) > (accepted + refused) / 1000, result
    return result
