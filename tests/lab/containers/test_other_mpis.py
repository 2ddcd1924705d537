"""Kith mounted into images that hold another MPI, and no hwloc."""

import re
import shutil

import pytest

from lab.containers.runtimes import REPORT, assert_one_job, import_tree
from support.harness import BUILD, ROOT, run

pytestmark = pytest.mark.usefixtures("work")
OLD_SYSTEM = BUILD / "conda/old-glibc/x86_64-conda-linux-gnu/sysroot"


def test_each_programs_libraries_choose(kith, runtime):
    both = ["app.mpich", ":", "app.openmpi", ":", "nice", "app.openmpi"]
    assert_one_job(run(kith.mpiexec, *runtime.flags(), *both, env=REPORT), 3)


def test_the_image_has_the_other_mpi_and_no_hwloc(kith, docker):
    shown = run(kith.mpiexec, *docker.flags(), "--abi", "none", "ldd", "/usr/local/bin/app.mpich")
    assert re.search(r"libmpich.so.12 => (/usr)?/lib", shown.ok().stdout)
    assert "libhwloc.so.15 => not found" in shown.stdout


def test_a_script_hides_nothing(kith, docker):
    closed = docker.flags("--user 1234 --read-only --network none")
    words = [*closed, "-n", 2, "sh", "-c", "true && app.openmpi"]
    assert_one_job(run(kith.mpiexec, *words, env=REPORT), 2)


@pytest.mark.parametrize("flags", [[], ["--containall"]])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]])
def test_apptainer_as_a_wrapper_gets_kith(kith, apptainer, wrapper, flags):
    container = [*wrapper, "apptainer", "exec", "--userns", *flags, apptainer.image]
    both = [*container, "app.mpich", ":", *container, "sh", "-c", "true && app.openmpi"]
    assert_one_job(run(kith.mpiexec, *both, env=REPORT), 2)
    plain = run(kith.mpiexec, "-n", 2, *container, "echo", "hello").ok()
    assert plain.stdout == "hello\n" * 2 and "ld.so" not in plain.stderr


def test_a_program_for_kith_needs_none_in_the_image(kith, docker):
    program = shutil.copy(kith.compile(ROOT / "tests/lab/containers/app.c"), "./bare")
    lines = run(kith.mpiexec, *docker.flags(), program, "spawn").ok().stdout.splitlines()
    assert sorted(lines) == ["0 of 1", "0 of 2", "1 of 2"]


def test_the_hosts_hwloc_serves_an_image_without(kith, docker):
    program = shutil.copy(kith.compile(ROOT / "tests/runtime/hardware.c"), "./hardware")
    shown = run(kith.mpiexec, *docker.flags(), "--bind-to", "none", program, "0")
    assert "0|in one core|true" in shown.ok().stdout


def test_fortran_programs(kith, docker):
    if not (kith.path / "lib/libmpifort_abi.so.1").exists():
        pytest.skip("the Fortran bindings are not built")
    result = run(kith.mpiexec, *docker.flags(), "hello.mpich", ":", "hello.openmpi")
    assert result.ok().stdout.count("size 2 on Kith") == 2


def test_a_missing_symbol_is_named_once(kith, docker):
    source = b"extern char ompi_mpi_communicators; int main() { return ompi_mpi_communicators; }"
    run("mpicc.openmpi", "-xc", "-", "-o", "prying", stdin=source).ok()
    result = run(kith.mpiexec, *docker.flags(), "-n", 2, "./prying")
    assert result.status == 127, result
    assert result.stderr.count("lacks ompi_mpi_communicators, wanted by prying") == 1, result


def test_an_old_glibc_is_named_once(kith, docker, work):
    if not OLD_SYSTEM.exists():
        pytest.skip("conda-forge's sysroot_linux-64 is not installed")
    (work / "old/lib64").mkdir(parents=True)
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6"):
        shutil.copy(OLD_SYSTEM / "lib64" / name, work / "old/lib64")
    shutil.copy(OLD_SYSTEM / "usr/bin/getconf", work / "old")
    import_tree("docker", work / "old", "old")
    in_old = [kith.mpiexec, "--container", "docker://old"]
    assert run(*in_old, "/getconf", "GNU_LIBC_VERSION").ok().stdout == "glibc 2.17\n"
    result = run(*in_old, "--abi", "mpich", "-n", 2, "/getconf", "GNU_LIBC_VERSION")
    [needed] = re.findall(r"has glibc 2.17, but this build of Kith needs (\S+)", result.stderr)
    assert (result.status, result.stdout) == (126, "")
    if run("getconf", "GNU_LIBC_VERSION").stdout == "glibc 2.36\n":  # Debian 12
        manual = " ".join((ROOT / "docs/containers.md").read_text().split())
        assert f"the oldest is glibc {needed}" in manual


def test_another_c_library_is_named(kith, docker):
    source = ROOT / "tests/tools/findmpi/hello.c"
    run("mpicc.openmpi", source, "-Wl,--dynamic-linker=/lib/ld-musl.so.1", "-o", "alpine").ok()
    result = run(kith.mpiexec, *docker.flags(), "./alpine")
    assert result.status == 126 and "only into an image with glibc" in result.stderr, result
