"""Compiles test programs and runs jobs. tests/README.md shows how to use it."""

import contextlib
import functools
import hashlib
import os
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SUPPORT = ROOT / "tests/support"
ISOLATE = ROOT / "ci/isolate"
PRIVATE_NETWORK = ROOT / "ci/private-network"
C_FLAGS = ["-std=gnu11", "-O1", "-g", "-Wall", "-Werror", "-D_GNU_SOURCE", "-pthread"]


@dataclass
class Result:
    command: str
    status: int  # negative for a signal
    stdout: str
    stderr: str

    def __str__(self):
        return f"{self.command}\nstatus {self.status}\n{self.stdout[-4000:]}{self.stderr[-4000:]}"

    def ok(self):
        if self.status != 0:
            pytest.fail(str(self), pytrace=False)
        return self


def stop(process):
    """Ends the process's own group: politely first, so that a launcher can end its ranks."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(3)


def run(*command, env=None, timeout=60, stdin=b"", cwd=None):
    """Runs a command with none of the user's KITH_* settings. A timeout fails the test."""
    words = [str(word) for word in command]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KITH_")}
    # Files, because a stray child that holds a pipe open would block its reader.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd=cwd,
            env=clean | {name: str(value) for name, value in (env or {}).items()},
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(stdin, timeout)
        finally:
            if hung := process.poll() is None:
                stop(process)
        result = Result(shlex.join(words), process.returncode, read_back(out), read_back(err))
    if hung:
        pytest.fail(f"still running after {timeout} s: {result}", pytrace=False)
    return result


def read_back(file):
    file.seek(0)
    return file.read().decode(errors="replace")


@functools.cache
def namespaces_allowed():
    return run(PRIVATE_NETWORK, ISOLATE, "true").status == 0


def require_namespaces():
    if not namespaces_allowed():
        pytest.skip("this user may not create namespaces here")


def run_privately(*command, **options):
    """Like run, in a network namespace that holds only loopback where that is allowed."""
    return run(*([PRIVATE_NETWORK] if namespaces_allowed() else []), *command, **options)


def build_cached(compiler, source, arguments, inputs):
    """Compiles unless the command, the source, the headers near it and `inputs` are unchanged."""
    source = Path(source).resolve()
    command = [compiler, *C_FLAGS, f"-I{SUPPORT}", source, *arguments, "-lm"]
    digest = hashlib.sha256(repr(command).encode())
    for path in [source, *sorted([*source.parent.glob("*.h"), *SUPPORT.glob("*.h")]), *inputs]:
        digest.update(path.read_bytes())
    program = BUILD / "test-programs" / digest.hexdigest()[:16] / source.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        run(*command, "-o", partial).ok()
        partial.rename(program)
    return program


def compile_unit(source):
    """Builds a program on the parts below MPI, from the static libraries in build/."""
    names = ["mpi/runtime/libkith_settings.a", "locality/libkith_locality.a", "cma/libkith_cma.a"]
    parts = [BUILD / name for name in names]
    return build_cached("cc", source, [f"-I{ROOT}", f"-I{ROOT}/mpi", *parts], parts)


class Prefix:
    """An installed Kith, or the build tree, which is laid out like one."""

    def __init__(self, path):
        self.path = path
        self.mpicc = path / "bin/mpicc"
        self.mpiexec = path / "bin/mpiexec"

    def compile(self, source, abi="standard", flags=()):
        """Builds an MPI program, and returns its path. Skips the test if `abi` is not built."""
        folder = "" if abi == "standard" else f"kith/{abi}"
        if folder and not (self.path / "lib" / folder / "libmpi.so").exists():
            pytest.skip(f"the {abi} ABI is not built")
        header = self.path / "include" / folder / "mpi.h"
        others = [Path(flag) for flag in flags if str(flag).endswith(".c")]
        inputs = [self.mpicc, header, *others]
        return build_cached(self.mpicc, source, [f"--abi={abi}", *flags], inputs)

    def launch(self, *arguments, **options):
        """Runs mpiexec with these arguments; the options are those of run."""
        return run_privately(self.mpiexec, *arguments, **options)

    def job(self, ranks, *command, layout="shm+cma", env=None, **options):
        """Runs `ranks` copies of a command in one of LAYOUTS."""
        arguments = mixed(ranks, command) if layout == "mixed" else ["-n", ranks, *command]
        return self.launch(*arguments, env=LAYOUTS[layout] | (env or {}), **options)


LAYOUTS = {
    "shm+cma": {},
    "shm": {"KITH_ROUTES": "shm"},
    "tcp": {"KITH_ROUTES": "tcp"},
    "mixed": {},
    "tight": {
        "KITH_ROUTES": "shm",
        "KITH_RING_SIZE": "1024",
        "KITH_POOL_SIZE": "0",
        "KITH_BUFFER_LIMIT": "24K",
    },
}
MIXED_GROUPS = "abaabcab"


def mixed(ranks, command):
    """Uneven groups that are not consecutive ranks: shm inside each, and tcp between them."""
    arguments = []
    for rank in range(ranks):
        group = MIXED_GROUPS[rank % len(MIXED_GROUPS)]
        arguments += [":", "-n", 1, "env", f"KITH_SHM_GROUP={group}", *command]
    return arguments[1:]
