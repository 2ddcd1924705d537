import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.harness import BUILD, ROOT, run, stop

HERE = Path(__file__).parent
APPTAINER = BUILD / "conda/apptainer/bin/apptainer"
PRTERUN = BUILD / "conda/prrte/bin/prterun"


class Cluster:
    """Runs commands on the login host of the `cluster` script."""

    def __init__(self, state, init):
        self.state, self.init = state, init
        self.env = {
            "SLURM_CONF": state / "slurm.conf",
            "CLUSTER_STATE": state,
            "PATH": f"{state}/bin:{os.environ['PATH']}:{APPTAINER.parent}",
            "HOME": state,
            "HYDRA_LAUNCHER_EXEC": HERE / "ssh",
            "PRTE_MCA_plm_ssh_agent": HERE / "ssh",
        }

    def __call__(self, *command, env=None, **options):
        enter = ["nsenter", "--target", self.init, "--net", "--uts", "--ipc", "--pid", "--mount"]
        there = ["env", "-C", self.state]
        return run(*enter, *there, *command, env=self.env | (env or {}), **options)

    def assert_gone(self, program):
        deadline = time.monotonic() + 20
        while self("find", "/proc", "-maxdepth", 2, "-name", "exe", "-lname", program).stdout:
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.fixture(scope="session")
def cluster():
    if os.geteuid() != 0 or run("unshare", "--net", "--pid", "--fork", "true").status != 0:
        pytest.skip("needs root, with the right to create namespaces")
    if not shutil.which("srun"):
        pytest.skip("Slurm is not installed")
    with tempfile.TemporaryDirectory(prefix="kith-cluster-") as name:
        state = Path(name)
        state.chmod(0o755)
        (state / "bin").mkdir()
        if PRTERUN.exists():
            for program in ("prterun", "prted"):
                (state / "bin" / program).symlink_to(PRTERUN.with_name(program))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([HERE / "cluster", state], start_new_session=True, **pipes) as made:
            try:
                ready = made.stdout.readline() == b"ready\n"
                assert ready, "".join(log.read_text() for log in state.glob("*.log"))
                init = Path(f"/proc/{made.pid}/task/{made.pid}/children").read_text().strip()
                yield Cluster(state, init)
                made.stdin.close()
                made.wait(30)
            finally:
                if made.poll() is None:
                    stop(made)


@pytest.fixture
def prrte():
    if not PRTERUN.exists():
        pytest.skip("conda-forge's PRRTE is not installed")
    return PRTERUN


@pytest.fixture(scope="session")
def apptainer(kith, cluster):
    """An empty image, and the flags that fill it with the host's programs."""
    if not APPTAINER.exists():
        pytest.skip("conda-forge's Apptainer is not installed")
    image, mounts = cluster.state / "image", ["/usr", str(ROOT), str(kith.path)]
    for folder in [*mounts, "/etc", "/proc", "/sys", "/dev", "/tmp", "/var/tmp", "/root"]:
        (image / folder[1:]).mkdir(parents=True, exist_ok=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    # --containall would lay an empty /tmp over the mount points of a checkout that lies there.
    in_tmp = any(folder.startswith(("/tmp/", "/var/tmp/")) for folder in mounts)
    return image, ["--userns", "--bind", ",".join(mounts), *["--no-mount=tmp"] * in_tmp]


@pytest.fixture(scope="session")
def exchange(kith):
    return kith.compile(ROOT / "tests/containers/exchange.c")


@pytest.fixture(scope="session")
def member(kith):
    return kith.compile(HERE / "member.c")
