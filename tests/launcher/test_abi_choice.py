"""How mpiexec puts Kith under a program. Small libraries stand in for both MPIs, and a program's
exit status tells whose it got. test_other_mpis.py runs the real ones."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from support.harness import run

OURS, THEIRS, PROFILER = 0, 7, 9
FOLDERS = {"libmpi.so.12": "lib/kith/mpich", "libmpi.so.40": "lib/kith/openmpi"}
FOLDERS["libmpi_abi.so.1"] = "lib"
MPI = "int MPI_Init(void) { return %d; }"
FORTRAN = "int mpi_init_(void) { return %d; }"
MAIN = "int MPI_Init(void); int main(void) { return MPI_Init(); }"
OLD_RPATH = "-Wl,--disable-new-dtags"


def compile_to(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("cc", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", path, stdin=source.encode()).ok()
    return path


def library(path, source, *flags):
    return compile_to(path, source, "-shared", f"-Wl,-soname,{path.name}", *flags)


def linking(path):
    return [path, f"-Wl,-rpath,{path.parent}"]


def prefix_with(kith, folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "lib/kith").mkdir(parents=True)
    shutil.copy(kith.path / "lib/kith/libkith-audit.so", folder / "lib/kith")
    return shutil.copy(kith.mpiexec, folder / "bin")


@pytest.fixture(scope="module")
def prefix(kith, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    prefix_with(kith, folder)
    for name, place in FOLDERS.items():
        library(folder / place / name, MPI % OURS + "void MPIX_Route_from(void) {}")
    (folder / "lib/kith/mpich/libmpich.so.12").symlink_to("libmpi.so.12")
    library(folder / "lib/kith/mpich/libmpifort.so.12", FORTRAN % OURS)
    return folder


@pytest.fixture(scope="module")
def mpiexec(prefix):
    return lambda *words, **options: run(prefix / "bin/mpiexec", *words, **options)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    more = "int MPIX_Rare(void) { return 0; } int ompi_rare_object;"
    for name in [*FOLDERS, "libmpich.so.12", "libmpi.so.20"]:
        library(folder / name, MPI % THEIRS + more)
    return folder


@pytest.fixture(scope="module")
def app(theirs):
    return compile_to(theirs / "bin/app", MAIN, *linking(theirs / "libmpi.so.40"), OLD_RPATH)


@pytest.mark.parametrize("name", [*FOLDERS, "libmpich.so.12"])
@pytest.mark.parametrize("tags", [OLD_RPATH, "-Wl,--enable-new-dtags"])
def test_the_needed_library_chooses(mpiexec, theirs, tmp_path, name, tags):
    program = compile_to(tmp_path / "program", MAIN, *linking(theirs / name), tags)
    assert mpiexec("--abi", "none", program).status == THEIRS
    assert mpiexec(program).ok().stderr == ""


def test_a_need_through_another_library_counts(mpiexec, theirs, tmp_path):
    source = "int MPI_Init(void); int solve(void) { return MPI_Init(); }"
    solver = library(tmp_path / "libsolver.so", source, *linking(theirs / "libmpi.so.12"))
    compile_to(tmp_path / "sub/program", MAIN.replace("MPI_Init", "solve"), solver)
    mpiexec("-wdir", tmp_path / "sub", "-env", "LD_LIBRARY_PATH=..", "./program").ok()


def test_the_other_mpi_need_not_be_installed(mpiexec, theirs, tmp_path):
    mpiexec(compile_to(tmp_path / "program", MAIN, theirs / "libmpi.so.12")).ok()


def test_companions_are_replaced_too(mpiexec, theirs, tmp_path):
    core = ["-Wl,--no-as-needed", *linking(theirs / "libmpi.so.12")]
    fortran = library(tmp_path / "libmpifort.so.12", FORTRAN % THEIRS, *core)
    source = MAIN.replace("MPI_Init", "mpi_init_")
    program = compile_to(tmp_path / "program", source, *linking(fortran), OLD_RPATH)
    assert run(program).status == THEIRS
    mpiexec(program).ok()
    mpiexec("sh", "-c", f"exec {program}").ok()


def test_whatever_starts_the_program_it_gets_kith(mpiexec, app, tmp_path):
    script = tmp_path / "run.sh"
    script.write_text(f"#!/bin/sh\nexport LD_LIBRARY_PATH={app.parent.parent}\n{app}\n")
    script.chmod(0o755)
    python = [sys.executable, "-Sc", f"import subprocess as s; raise SystemExit(s.call('{app}'))"]
    for words in (["env", "A=1", "nice", app], ["sh", "-c", f"exec {app}"], [script], python):
        assert mpiexec(*words).ok().stderr == ""
        assert mpiexec("--abi", "none", *words).status == THEIRS
    mpiexec("--abi", " OpenMPI\r", script).ok()


@pytest.fixture(scope="module")
def opener(theirs):
    """Opens the library in its argument, and calls MPI_Init through it."""
    source = """#include <dlfcn.h>
        int main(int count, char **words) {
            void *library = dlopen(words[1], RTLD_NOW);
            return library ? ((int (*)(void))dlsym(library, "MPI_Init"))() : 100; }"""
    return compile_to(theirs / "bin/opener", source, OLD_RPATH, "-Wl,-rpath,$ORIGIN/..")


def test_a_library_that_is_opened_later_is_replaced_by_any_name(mpiexec, theirs, opener, tmp_path):
    shutil.copy(theirs / "libmpi.so.40", tmp_path / "libmpi.so.40.30.4")
    (theirs / "libmpi.so").symlink_to("libmpi.so.12")
    bundled = library(tmp_path / "libmpi-0123abcd.so.40.30.4", MPI % THEIRS)
    needing = ["-Wl,--no-as-needed", OLD_RPATH]
    modules = [
        library(tmp_path / f"module{number}.so", "", *needing, *linking(needed))
        for number, needed in enumerate([theirs / "libmpi.so.12", bundled])
    ]
    names = ["libmpi.so.40", "libmpi.so", theirs / "libmpi.so.12", theirs / "libmpi.so"]
    for name in [*names, tmp_path / "libmpi.so.40.30.4", *modules]:
        assert run(opener, name).status == THEIRS
        mpiexec(opener, name).ok()
    assert mpiexec(opener, tmp_path / "absent/libmpi.so.12").status == 100


def test_a_kith_that_the_program_finds_itself_stays(mpiexec, theirs, tmp_path):
    own = library(tmp_path / "lib/libmpi_abi.so.1", MPI % 5 + "void MPIX_Route_from(void) {}")
    for tags in (OLD_RPATH, "-Wl,--enable-new-dtags"):
        program = compile_to(tmp_path / "bin/program", MAIN, own, tags, "-Wl,-rpath,$ORIGIN/../lib")
        assert mpiexec(program).status == 5
        assert mpiexec("sh", "-c", f"exec {program}").status == 5


def test_the_loaders_other_variables_stay(mpiexec):
    show = ["sh", "-c", 'echo "$LD_LIBRARY_PATH$LD_PRELOAD"']
    assert mpiexec(*show, env={"LD_LIBRARY_PATH": "", "LD_PRELOAD": ""}).stdout == "\n"


def test_an_inner_mpiexec_undoes_the_outer_ones_variables(mpiexec, prefix, app):
    inner = ["sh", "-c", f"{prefix}/bin/mpiexec --abi none {app}"]
    assert mpiexec("-n", 2, *inner).status == THEIRS


def test_a_librarys_own_function_keeps_a_name_of_fortrans(mpiexec, theirs, tmp_path):
    own = library(
        tmp_path / "libown.so", FORTRAN % 3, "-Wl,--no-as-needed", theirs / "libmpi.so.12"
    )
    source = MAIN.replace("MPI_Init", "mpi_init_")
    program = compile_to(tmp_path / "program", source, *linking(own), f"-Wl,-rpath,{theirs}")
    assert mpiexec("--abi", "mpich", program).status == 3


@pytest.mark.parametrize("model", ["initial-exec", "global-dynamic"])
def test_large_thread_local_data_still_loads(mpiexec, theirs, tmp_path, model):
    """As jemalloc's and ThreadSanitizer's. The program's name and its children show no sign."""
    source = "__thread char data%d[100000]; int use%d(void) { return data%d[5]; }"
    needs = [
        library(tmp_path / f"lib{number}.so", source % ((number,) * 3), f"-ftls-model={model}")
        for number in range(2)
    ]
    source = """#include <stdlib.h>
        int MPI_Init(void), use0(void); extern __thread char data1[];
        int main(int count, char **words) {
            return system(words[1]) + use0() + data1[5] + MPI_Init(); }"""
    flags = [*needs, f"-Wl,-rpath,{tmp_path}", *linking(theirs / "libmpi.so.40"), OLD_RPATH]
    program = compile_to(tmp_path / "program", source, *flags, "-ftls-model=initial-exec")
    show = "cat /proc/$PPID/comm; env | grep GLIBC_TUNABLES"
    tunables = {"GLIBC_TUNABLES": "glibc.malloc.check=0"}
    result = mpiexec(program, show, env=tunables).ok()
    assert result.stdout.split() == ["program", "GLIBC_TUNABLES=glibc.malloc.check=0"]


def test_the_room_for_libraries_that_are_opened_later_stays(mpiexec, tmp_path):
    source = "__thread char data[%d]; int MPI_Init(void) { return data[5]; }"
    early, late = (
        library(
            tmp_path / f"lib{size}.so", source % size, "-ftls-model=initial-exec", "-Wl,-Bsymbolic"
        )
        for size in (700, 1400)
    )
    main = f'#include <dlfcn.h>\nint main(void) {{ return !dlopen("{late}", RTLD_NOW); }}'
    program = compile_to(tmp_path / "program", main, "-Wl,--no-as-needed", *linking(early))
    run(program).ok()
    mpiexec(program).ok()


def test_a_malloc_with_thread_local_data_works(mpiexec, app, tmp_path):
    """As heaptrack's."""
    source = """void *__libc_malloc(unsigned long); __thread int calls;
        void *malloc(unsigned long size) { calls++; return __libc_malloc(size); }
        __attribute__((constructor)) static void start(void) { malloc(1); }"""
    tracer = library(tmp_path / "libtracer.so", source, "-fno-builtin")
    assert mpiexec("-env", "LD_PRELOAD", tracer, app).status == OURS


def test_the_flag_keeps_the_users_path(mpiexec, prefix):
    path = mpiexec("--abi", "mpich", "printenv", "LD_LIBRARY_PATH", env={"LD_LIBRARY_PATH": "/x"})
    assert path.stdout == f"{prefix}/lib/kith/mpich:/x\n"


def test_a_profiler_stays_in_front(mpiexec, theirs, app, tmp_path):
    profiler = library(tmp_path / "libprofiler.so", MPI % PROFILER)
    assert mpiexec("--abi", "openmpi", "-env", "LD_PRELOAD", profiler, app).status == PROFILER
    flags = [*linking(profiler), "-Wl,--no-as-needed", *linking(theirs / "libmpi.so.40")]
    program = compile_to(tmp_path / "program", MAIN, *flags, OLD_RPATH)
    for flags in ([], ["--abi", "openmpi"]):
        assert mpiexec(*flags, program).status == PROFILER


def refusal(result):
    assert result.stderr.count("\n") == 1, result
    return result.status, result.stderr


def test_a_wrong_flag_and_an_unknown_abi_are_named(mpiexec, theirs, app, tmp_path):
    status, text = refusal(mpiexec("-n", 3, "--abi", "mpich", app))
    assert status == 2 and "app needs libmpi.so.40, which is of the openmpi ABI" in text
    old = compile_to(tmp_path / "old", MAIN, *linking(theirs / "libmpi.so.20"))
    status, text = refusal(mpiexec("-n", 3, old))
    assert status == 126 and "old needs libmpi.so.20, which is of no ABI that Kith" in text


def test_a_wrapper_that_clears_the_environment_hides_nothing(mpiexec, app, tmp_path):
    for flags in ("-i A=1", "-i --", "-u B -i", "-iC /", "-", "--ignore-environment --chdir /"):
        mpiexec("-n", 2, "sh", "-c", f"env {flags} {app}").ok()
    assert mpiexec("env", "-i", "A=1", shutil.which("env")).ok().stdout == "A=1\n"
    (tmp_path / "sudo").symlink_to(shutil.which("env"))
    status, text = refusal(mpiexec("-n", 2, "nice", tmp_path / "sudo", app))
    assert status == 2 and "sudo clears the environment" in text


def test_a_prefix_that_cannot_serve_is_named(kith, prefix, app, tmp_path):
    bare = prefix_with(kith, tmp_path / "a b")
    for words in ([app], ["--abi", "openmpi", "true"]):
        assert "build Kith with openmpi in KITH_ABIS" in refusal(run(bare, *words))[1]
    shutil.copytree(prefix / "lib", tmp_path / "a b/lib", dirs_exist_ok=True)
    run(bare, app).ok()
    (tmp_path / "a b").rename(tmp_path / "a:b")
    assert "without colons" in refusal(run(tmp_path / "a:b/bin/mpiexec", app))[1]


@pytest.mark.parametrize(
    ("use", "binding", "symbol", "status"),
    [
        ("MPIX_Rare()", "lazy", "MPIX_Rare", 0),
        ("MPIX_Rare()", "now", "MPIX_Rare", 127),
        ("ompi_rare_object", "lazy", "ompi_rare_object", 127),
    ],
)
def test_a_missing_symbol_is_named_once(mpiexec, theirs, tmp_path, use, binding, symbol, status):
    source = "int MPIX_Rare(void); extern int ompi_rare_object;"
    source += f"int main(int count, char **words) {{ return count > 1 ? {use} : 0; }}"
    flags = [*linking(theirs / "libmpi.so.40"), f"-Wl,-z,{binding}"]
    got, text = refusal(mpiexec("-n", 3, compile_to(tmp_path / "rare", source, *flags)))
    assert got == status and ("warning" in text) == (status == 0)
    assert f"Kith's openmpi ABI lacks {symbol}, wanted by rare" in text


def test_arguments_may_be_damaged_programs_or_pipes(mpiexec, app, tmp_path):
    whole, chance = Path(shutil.which("sh")).read_bytes(), random.Random(1)
    os.mkfifo(tmp_path / "pipe", 0o755)
    for number in range(30):
        data = bytearray(whole[: chance.randrange(2000)] if number % 3 == 0 else whole)
        for _ in range(40 if number % 3 else 0):
            data[chance.randrange(16, 800)] = chance.randrange(256)
        (tmp_path / str(number)).write_bytes(data)
        (tmp_path / str(number)).chmod(0o755)
    mpiexec("true", *tmp_path.iterdir()).ok()
