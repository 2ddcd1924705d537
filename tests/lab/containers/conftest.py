"""Moves pytest into namespaces of its own, and starts the runtimes there."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from lab.containers.runtimes import BASE, CONDA, IMAGE, Runtime, eventually, import_tree
from support.harness import C_FLAGS, ROOT, SUPPORT, run, stop

APP = Path(__file__).parent / "app.c"
OWN_LIBRARIES = Path("/opt/kith/lib")
CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
RUNTIME_FOLDERS = ["/run", "/dev/shm", "/etc/docker", "/etc/cni", "/var/lib/containers"]
PODMAN_SETTINGS = """
[containers]
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@contextlib.contextmanager
def daemon(log, *command):
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(60)
        stop(process)


@pytest.fixture(scope="session")
def lab():
    """A folder in memory. What the runtimes write, there and elsewhere, goes with the namespace."""
    if os.geteuid() != 0 or not (BASE / "made-for").exists():
        pytest.skip("this needs root, and the base system that `ci/test containers` makes")
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        pytest.skip("namespaces cannot be created here")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin:{CONDA}/bin")
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(("DOCKER_", "CONTAINER")):
                patch.delenv(name)
        run("mount", "--make-rprivate", "/").ok()
        run("ip", "link", "set", "lo", "up").ok()
        for path in filter(os.path.isdir, [folder, *RUNTIME_FOLDERS]):
            run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", path).ok()
        Path(folder, "podman.conf").write_text(PODMAN_SETTINGS)
        patch.setenv("CONTAINERS_CONF", f"{folder}/podman.conf")
        for name in ("HOME", "TMPDIR", "APPTAINER_CONFIGDIR", "APPTAINER_CACHEDIR"):
            Path(folder, name).mkdir()
            patch.setenv(name, f"{folder}/{name}")
        try:
            yield Path(folder)
        finally:
            run("umount", "--lazy", folder).ok()


@pytest.fixture(scope="session")
def packages(lab):
    server = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", BASE / "packages"]
    with daemon(lab / "packages.log", *server):
        eventually(lambda: run("ss", "-Hltn", "sport = 8000").stdout)
        yield


def libraries_of(program):
    return [Path(word) for word in run("ldd", program).ok().stdout.split() if word.startswith("/")]


def add_programs_of_other_mpis(root):
    """They get all their libraries but hwloc and what that needs."""
    require("mpicc.mpich", "mpicc.openmpi", "gfortran")
    for mpi in ("mpich", "openmpi"):
        app, hello = (root / f"usr/local/bin/{name}.{mpi}" for name in ("app", "hello"))
        run(f"mpicc.{mpi}", *C_FLAGS, f"-I{SUPPORT}", APP, "-o", app).ok()
        run(f"mpifort.{mpi}", ROOT / "tests/packaging/hello.f90", "-o", hello).ok()
        for path in libraries_of(hello):
            if not (root / path.relative_to("/")).exists():
                shutil.copy(path, root / "usr/lib")
    for pattern in ("libhwloc.so*", "libudev.so*"):
        for path in list((root / "usr/lib").rglob(pattern)):
            path.unlink()


@pytest.fixture(scope="session")
def tree(lab, kith):
    """The base system with programs of other MPIs, and a Kith that only ./app finds."""
    root = lab / "tree"
    run("cp", "-a", BASE / "root", root).ok()
    add_programs_of_other_mpis(root)
    own = root / OWN_LIBRARIES.relative_to("/")
    own.mkdir(parents=True)
    library = kith.path / "lib/libmpi_abi.so.1"
    for path in [library, *libraries_of(library)]:
        if not (root / path.relative_to("/")).exists():
            shutil.copy(path, own)
    return root


@pytest.fixture(scope="session")
def docker(lab, tree):
    require("dockerd", "docker")
    log = lab / "dockerd.log"
    with daemon(log, "dockerd", "--data-root", lab / "docker") as process:
        eventually(lambda: process.poll() is not None or run("docker", "ps").status == 0)
        if process.poll() is not None:
            pytest.skip(f"dockerd does not start here: {log.read_text()[-300:]}")
        import_tree("docker", tree, IMAGE)
        yield Runtime("docker", f"docker://{IMAGE}")


@pytest.fixture(scope="session")
def docker_base(docker):
    import_tree("docker", BASE / "root", "kith-base")
    return "kith-base"


@pytest.fixture(scope="session")
def podman(tree):
    require("podman", "runc")
    import_tree("podman", tree, IMAGE)
    return Runtime("podman", f"podman://{IMAGE}")


@pytest.fixture(scope="session")
def apptainer(lab, tree):
    require("apptainer")
    image = lab / "image.sif"
    quickly = "--mksquashfs-args=-noI -noD -noF -noX"
    run("unshare", "-Ur", "apptainer", "build", quickly, image, tree, timeout=300).ok()
    return Runtime("apptainer", str(image), "--userns")


@pytest.fixture(params=["docker", "podman", "apptainer"])
def runtime(request):
    """Each runtime in turn. Whatever the test does, nothing may be left of its containers."""
    runtime = request.getfixturevalue(request.param)
    yield runtime
    assert runtime.leftovers() == []


@pytest.fixture
def work(lab, kith, monkeypatch):
    """The working directory. It holds ./app, and every user may write to it."""
    folder = Path(tempfile.mkdtemp(dir=lab))
    folder.chmod(0o777)
    shutil.copy(
        kith.compile(APP, flags=[f"-Wl,--disable-new-dtags,-rpath,{OWN_LIBRARIES}"]), folder
    )
    monkeypatch.chdir(folder)
    return folder
