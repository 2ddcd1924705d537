import shlex
import shutil
from pathlib import Path

import pytest

from support.harness import BUILD, Prefix, run, run_privately

PROJECT = Path(__file__).parent / "findmpi"
HELLO = PROJECT / "hello.c"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first").ok()
    return Prefix((folder / "first").rename(folder / "moved here"))


def shown(wrapper, *arguments, **env):
    return shlex.split(run(wrapper, *arguments, env=env).ok().stdout)


def link_flags(folder, library="-lmpi_abi"):
    return [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", str(folder), library]


def check_runs_on(prefix, program):
    assert "size 1 on Kith" in run_privately("env", "-i", program).ok().stdout
    assert f"=> {prefix.path}/lib/" in run("ldd", program).ok().stdout


def test_findmpi(moved, tmp_path):
    run("cmake", "-S", PROJECT, "-B", tmp_path, f"-DMPI_HOME={moved.path}").ok()
    run("cmake", "--build", tmp_path).ok()
    for name in ("hello_c", "hello_cxx"):
        check_runs_on(moved, tmp_path / name)
    assert moved.job(2, tmp_path / "hello_c").ok().stdout.count("size 2 on Kith") == 2


@pytest.mark.parametrize("wrapper", ["mpicc", "mpicxx", "mpic++"])
@pytest.mark.parametrize("abi", ["standard", "mpich", "openmpi"])
def test_output_runs_with_no_environment(moved, tmp_path, wrapper, abi):
    if abi != "standard" and not (moved.path / "lib/kith" / abi).exists():
        pytest.skip(f"the {abi} ABI is not built")
    link = tmp_path / "compiler"
    link.symlink_to(moved.path / "bin" / wrapper)
    run(link, "--abi", abi, "-Wall", "-Werror", "-c", HELLO, "-o", tmp_path / "hello.o").ok()
    run(link, f"--abi={abi}", tmp_path / "hello.o", "-o", tmp_path / "hello").ok()
    check_runs_on(moved, tmp_path / "hello")


def test_show(kith):
    include, link = f"-I{kith.path}/include", link_flags(kith.path / "lib")
    assert shown(kith.mpicc, "-show") == ["cc", include, *link]
    assert shown(kith.mpicc, "a.c", "-link_info") == ["cc", include, link[0], "a.c", *link[1:]]
    assert shown(kith.mpicc, "-compile_info") == ["cc", include]
    assert shown(kith.mpicc, "-showme:compile") == [include]
    assert shown(kith.mpicc, "--showme:link") == link
    assert shown(kith.path / "bin/mpicxx", "-show", "-c") == ["c++", include, "-c"]


def test_only_installed_abis_are_taken(kith, tmp_path):
    (tmp_path / "bin").mkdir()
    mpicc = shutil.copy(kith.mpicc, tmp_path / "bin")
    result = run(mpicc, "--abi=mpich", "-c", HELLO, cwd=tmp_path)
    assert result.status == 2
    assert "cannot build for the mpich ABI" in result.stderr
    include = tmp_path / "include/kith/mpich"
    include.mkdir(parents=True)
    (include / "mpi.h").touch()
    assert shown(mpicc, "--abi=MPICH", "-show")[1:] == [
        f"-I{include}",
        *link_flags(tmp_path / "lib/kith/mpich", "-lmpi"),
    ]


def test_shown_command_survives_a_shell(kith, tmp_path):
    prefix = tmp_path / 'it\'s $HOME, `a` "b" \\'
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(kith.mpicc, prefix / "bin")
    (prefix / "include").symlink_to(kith.path / "include")
    words = ['-DNAME="a b"', "", "*", "a;b"]
    line = run(prefix / "bin/mpicc", "-show", *words).ok().stdout
    printed = run("sh", "-c", f"printf '%s\\n' {line}").ok().stdout.splitlines()
    folder, *link = link_flags(prefix / "lib")
    assert printed == ["cc", f"-I{prefix}/include", folder, *words, *link]


@pytest.mark.parametrize(
    ("arguments", "links"),
    [
        *((f"{stop} a.c", False) for stop in ["-c", "-E", "-S", "-M", "-fsyntax-only"]),
        *((words, False) for words in ["", "-v", "--version", "-I folder -v"]),
        *((words, True) for words in ["a.o", "-x c -", "-lmain", "-MD a.c", "a.c -Xlinker -E"]),
    ],
)
def test_link_flags_only_when_linking(kith, arguments, links):
    assert ("-lmpi_abi" in shown(kith.mpicc, *arguments.split(), KITH_CC="echo")) == links


def test_compiler_settings(kith, tmp_path):
    assert shown(kith.mpicc, "-show", KITH_CC="ccache  gcc")[:2] == ["ccache", "gcc"]
    assert shown(kith.path / "bin/mpicxx", "-show", KITH_CXX="clang++")[0] == "clang++"
    spaced = tmp_path / "my cc"
    spaced.symlink_to(shutil.which("false"))
    assert run(kith.mpicc, "a.c", env={"KITH_CC": spaced}).status == 1


def test_mistakes_are_named(kith):
    result = run(kith.mpicc, "a.c", env={"KITH_CC": "no-such-compiler"})
    assert result.status == 127
    assert "no-such-compiler" in result.stderr and "KITH_CC" in result.stderr
    for arguments in (["--abi=intel"], ["--abi"]):
        result = run(kith.mpicc, *arguments)
        assert result.status == 2
        assert "standard, mpich or openmpi" in result.stderr
    result = run(kith.mpicc, "-echo", HELLO)
    assert result.status == 2
    assert "-echo is not supported" in result.stderr
