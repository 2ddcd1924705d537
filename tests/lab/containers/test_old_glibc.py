"""The audit module under the loaders of RHEL 7 and 8, which conda-forge's sysroots hold. Small
libraries stand in for both MPIs, since a Kith that was built here needs a newer glibc."""

import shutil

import pytest

from launcher.test_abi_choice import MAIN, MPI, OLD_RPATH, OURS, THEIRS, compile_to, library
from launcher.test_abi_choice import prefix_with as copy_launcher
from support.harness import BUILD, run


@pytest.fixture(params=["old-glibc", "glibc-2.28"])
def flags(request):
    """Those that build for the old glibc, and make a program run on it."""
    root = BUILD / "conda" / request.param / "x86_64-conda-linux-gnu/sysroot"
    if not root.exists():
        pytest.skip("conda-forge's sysroot_linux-64 is not installed")
    loader = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2"
    search = [f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-Wl,-rpath,{root}/lib64"]
    return [f"--sysroot={root}", *search, loader, OLD_RPATH]


@pytest.fixture
def program(kith, flags, tmp_path):
    """Builds one for the other MPI, and gives the command that runs it from a shell."""
    mpiexec = copy_launcher(kith, tmp_path)
    own = MPI % OURS + "void MPIX_Route_from(void) {}"
    library(tmp_path / "lib/kith/mpich/libmpi.so.12", own, *flags)
    theirs = library(tmp_path / "theirs/libmpi.so.12", MPI % THEIRS, *flags)

    def build(source, *more):
        linking = ["-Wl,--no-as-needed", theirs, f"-Wl,-rpath,{theirs.parent}", *more, *flags]
        path = compile_to(tmp_path / "program", source, *linking)
        return [mpiexec, shutil.which("sh"), "-c", f"exec {path}"]

    return build


def test_kith_replaces_the_other_mpi(program):
    command = program(MAIN)
    assert run(*command[1:]).status == THEIRS
    assert run(*command).ok().stderr == ""


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_calls_between_libraries_do_not_go_through_the_loader(program, binding):
    source = """#include <dlfcn.h>
        #include <link.h>
        int MPI_Init(void);
        int main(void) {
            int status = MPI_Init(), filled = 0;
            ElfW(Dyn) *entry = _DYNAMIC;
            while (entry->d_tag != DT_PLTGOT) entry++;
            for (int i = 3; i < 6; i++)
                filled |= ((void **)entry->d_un.d_ptr)[i] == dlsym(0, "MPI_Init");
            return status + !filled; }"""
    run(*program(source, "-ldl", f"-Wl,-z,relro,-z,{binding}")).ok()


def test_a_program_with_large_thread_local_data_runs(program, flags, tmp_path):
    source = "__thread char data[100000]; int use(void) { return data[5]; }"
    large = library(tmp_path / "liblarge.so", source, "-ftls-model=initial-exec", *flags)
    main = "int use(void); int main(void) { return use(); }"
    run(*program(main, large, f"-Wl,-rpath,{tmp_path}")).ok()
