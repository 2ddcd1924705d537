"""Jobs with no launcher. Each rank has a network namespace of its own, unless a test says not."""

import os
import shutil
import socket
import stat
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.harness import ROOT, require_namespaces, run, run_privately
from support.outcome import REPORT, everywhere, printed, routes

SECRET = "correct horse battery staple"
SECRET_GROUP = 999
PATIENCE = 20
TWO_HOSTS = ROOT / "tests/containers/two-hosts"


@pytest.fixture(scope="module")
def ring(kith):
    return kith.compile(ROOT / "tests/launcher/ring.c")


@pytest.fixture(scope="module")
def exchange(kith):
    return kith.compile(ROOT / "tests/containers/exchange.c")


class Job:
    def __init__(self, top, pool):
        self.top, self.pool = top, pool
        self.folder = top / "shared"
        self.folder.mkdir()
        self.server = self.folder / "job.sock"
        self.secret = self.write("secret", SECRET)

    def write(self, name, text):
        (self.top / name).write_text(text)
        return self.top / name

    def env(self, rank, size, **more):
        names = {"KITH_SERVER": self.server, "KITH_SECRET_FILE": self.secret}
        return names | {"KITH_RANK": rank, "KITH_SIZE": size} | more

    def start(self, rank, size, *command, runner=run_privately, **more):
        env = self.env(rank, size, **more)
        return self.pool.submit(runner, *command, env=env, timeout=PATIENCE)

    def whole(self, size, *command, **more):
        ranks = [self.start(rank, size, *command, **more) for rank in range(size)]
        return [rank.result() for rank in ranks]

    def await_server(self):
        deadline = time.monotonic() + PATIENCE
        while not self.server.exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def job():
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as top, ThreadPoolExecutor(16) as pool:
        yield Job(Path(top), pool)


def all_routes(results):
    return {pair: route for result in results for pair, route in routes(result.ok()).items()}


def assert_refused(result, *texts):
    assert result.status != 0, result
    assert all(text in result.stderr for text in texts), result


def copy_for_anyone(kith, program, folder):
    shutil.copy(program, folder)
    shutil.copy(kith.path / "lib/libmpi_abi.so.1", folder)
    return ["env", f"LD_LIBRARY_PATH={folder}", folder / program.name]


@pytest.mark.parametrize("size", [1, 2, 9])
def test_ranks_form_one_job_and_leave_nothing(job, ring, size):
    printed_lines = [(result.ok().stdout, result.stderr) for result in job.whole(size, ring)]
    assert printed_lines == [(f"{rank}<{(rank - 1) % size}\n", "") for rank in range(size)]
    assert list(job.folder.iterdir()) == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_any_order(job, ring, order):
    ranks = []
    for rank in order:
        ranks.append(job.start(rank, 3, ring))
        time.sleep(0.2)
    assert [rank.result().ok().stdout[0] for rank in ranks] == [str(rank) for rank in order]


def test_programs_in_turn(job, ring):
    results = job.whole(3, "sh", "-ec", '"$0"; "$0"; "$0"', ring)
    assert results[1].ok().stdout == "1<0\n" * 3


def test_one_folder_gives_shm_across_users(kith, job, exchange):
    """Only rank 0 can write to the folder, and the others come first."""
    if os.geteuid() != 0 or run("unshare", "--net", "--mount", "true").status != 0:
        pytest.skip("needs root, to take other user ids")
    job.top.chmod(0o755)
    os.chown(job.folder, 1000, 1000)
    os.chown(job.secret, 0, SECRET_GROUP)
    job.secret.chmod(0o640)
    program = copy_for_anyone(kith, exchange, job.top)
    cover = 'mount -t tmpfs tmpfs /dev/shm; mount --bind /tmp /tmp; mount --bind "$0" "$0"; '
    cover += 'mount -o remount,bind,ro /tmp; exec "$@"'
    ranks = []
    for rank in (2, 1, 0):
        apart = ["unshare", "--net", "--mount", "--pid", "--fork", "sh", "-ec", cover, job.folder]
        user = ["setpriv", f"--reuid={1000 + rank}", f"--regid={1000 + rank}"]
        user.append(f"--groups={SECRET_GROUP}")
        ranks.append(job.start(rank, 3, *apart, *user, *program, runner=run, **REPORT))
    assert all_routes(rank.result() for rank in ranks) == everywhere("shm", 3)


@pytest.mark.parametrize("host", ["192.168.77.1", "[::ffff:192.168.77.1]"])
def test_with_nothing_shared_the_route_is_tcp(job, exchange, host):
    require_namespaces()
    both = 'KITH_RANK=1 "$0" --on 1 "$1" & "$0" --on 0 "$1"; wait $!'
    env = job.env(0, 2, KITH_SERVER=f"{host}:7000") | REPORT
    result = run(TWO_HOSTS, "linked", "sh", "-ec", both, TWO_HOSTS, exchange, env=env).ok()
    assert routes(result) == everywhere("tcp", 2)


def test_two_jobs_in_one_folder_with_one_secret_stay_apart(job, exchange):
    servers = [job.folder / "a", job.folder / "b"]
    ranks = [job.start(r, 2, exchange, KITH_SERVER=server) for server in servers for r in (0, 1)]
    assert [printed(rank.result().ok(), "group") for rank in ranks] == [[2]] * 4


@pytest.mark.parametrize(
    ("rank", "size", "named"),
    [
        (1, 3, "two processes have KITH_RANK=1"),
        (0, 3, "two processes have KITH_RANK=0"),
        (2, 4, "rank 2 has KITH_SIZE=4, but rank 0 has KITH_SIZE=3"),
    ],
)
def test_a_rank_that_does_not_fit_is_named_to_all(job, ring, rank, size, named):
    ranks = [job.start(0, 3, ring)]
    job.await_server()
    if rank == 1:
        ranks.append(job.start(1, 3, ring))
    ranks.append(job.start(rank, size, ring))
    for started in ranks:
        assert_refused(started.result(), named)


def test_a_wrong_secret_is_named_and_the_job_goes_on(job, ring):
    first = job.start(0, 2, ring)
    other = job.write("other", SECRET.upper())
    assert_refused(job.start(1, 2, ring, KITH_SECRET_FILE=other).result(), "SECRET_FILE differs")
    same = job.write("same", f" {SECRET}\r\n")
    job.start(1, 2, ring, KITH_SECRET_FILE=same).result().ok()
    assert "turned away" in first.result().ok().stderr


def test_callers_that_are_no_ranks_hold_nothing_up(job, ring):
    first = job.start(0, 2, ring)
    job.await_server()
    time.sleep(0.05)
    callers = [socket.socket(socket.AF_UNIX) for _ in range(200)]
    for index, caller in enumerate(callers):
        caller.connect(str(job.server))
        caller.send(b"x" * (index % 50))
    job.start(1, 2, ring).result().ok()
    first.result().ok()
    for caller in callers:
        caller.close()


def test_a_socket_left_by_a_killed_job_is_replaced_but_a_file_is_not(job, ring):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(job.server))
    assert [result.status for result in job.whole(2, ring)] == [0, 0]
    job.server.write_text("data")
    assert_refused(job.start(0, 2, ring).result(), "cannot listen at KITH_SERVER")
    assert job.server.read_text() == "data"


@pytest.mark.parametrize(
    ("how", "named"),
    [("abort", "rank 2 aborted"), ("kill", "rank 2 ended"), ("exit", "rank 2 ended")],
)
def test_a_failure_ends_the_others(job, ring, how, named):
    for result in job.whole(3, ring, how)[:2]:
        assert_refused(result, named)


def test_the_death_of_rank_0_ends_the_others(kith, job):
    source = job.write("die.c", DIE)
    for result in job.whole(3, kith.compile(source), "kill")[1:]:
        assert_refused(result, "rank 0 ended")
    assert [result.status for result in job.whole(3, kith.compile(source))] == [42] * 3


DIE = """#include <mpi.h>
#include <signal.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank > 0) return pause();
    return argc > 1 ? raise(SIGKILL) : MPI_Abort(MPI_COMM_WORLD, 42);
}
"""


def test_the_timeout_names_who_is_missing(job, ring):
    elsewhere = job.start(1, 2, ring, KITH_START_TIMEOUT=1, KITH_SERVER=job.folder / "none")
    result = job.start(0, 3, ring, KITH_START_TIMEOUT=1).result()
    assert_refused(result, "ranks 1, 2 did not join", "KITH_START_TIMEOUT")
    assert_refused(elsewhere.result(), "did not reach rank 0", "No such file")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"KITH_SERVER": ""}, "KITH_SERVER is not set"),
        ({"KITH_SERVER": "node7"}, "host:port"),
        ({"KITH_SERVER": "node7:70000"}, "host:port"),
        ({"KITH_SERVER": "/x" * 60}, "107 at most"),
        ({"KITH_SERVER": "/no/such/folder/socket"}, "cannot listen"),
        ({"KITH_RANK": ""}, "KITH_RANK must be"),
        ({"KITH_SIZE": ""}, "KITH_SIZE must be"),
        ({"KITH_RANK": 2}, "the ranks are 0 to 1"),
        ({"KITH_SECRET_FILE": ""}, "needs KITH_SECRET_FILE"),
        ({"KITH_SECRET_FILE": "/no/such/file"}, "cannot read KITH_SECRET_FILE"),
        ({"KITH_SECRET_FILE": "/dev/null"}, "from 16 to 4096 bytes"),
        ({"KITH_SECRET_FILE": "/dev/zero"}, "from 16 to 4096 bytes"),
    ],
)
def test_a_bad_setting_is_named(job, ring, settings, named):
    assert_refused(job.start(0, 2, ring, **settings).result(), named)


def test_a_secret_in_the_shared_folder_is_refused(job, ring):
    (job.top / "link").symlink_to(job.write("shared/secret", SECRET))
    result = job.start(0, 2, ring, KITH_SECRET_FILE=job.top / "link").result()
    assert_refused(result, "lies within the folder of KITH_SERVER")
    assert_refused(job.start(0, 2, ring, KITH_DIR=job.top).result(), "lies within KITH_DIR")


@pytest.mark.parametrize("mode", [0o644, 0o602])
def test_a_secret_that_is_open_to_all_users_is_refused(job, ring, mode):
    job.secret.chmod(mode)
    job.start(0, 1, ring).result().ok()
    job.top.chmod(0o711)
    if not all(folder.stat().st_mode & stat.S_IXOTH for folder in job.top.parents):
        pytest.skip("other users cannot reach the temporary folder")
    assert_refused(job.start(0, 1, ring).result(), "KITH_SECRET_FILE", "open to all users")


def test_a_secret_that_is_mounted_read_only_may_be_readable_by_all(job, ring):
    require_namespaces()
    job.top.chmod(0o755)
    job.secret.chmod(0o444)
    script = 'mount --bind -o ro "$KITH_SECRET_FILE" "$KITH_SECRET_FILE"; exec "$0"'
    job.start(
        0, 1, "unshare", "--map-root-user", "--mount", "sh", "-ec", script, ring
    ).result().ok()


def test_two_versions_are_both_named(kith, job, ring):
    version = run(kith.mpiexec, "--version").ok().stdout.split()[-1]
    other = "9" + version[1:]
    library = (kith.path / "lib/libmpi_abi.so.1").read_bytes()
    changed = job.top / "libmpi_abi.so.1"
    changed.write_bytes(library.replace(f"{version}\0".encode(), f"{other}\0".encode()))
    ranks = [job.start(0, 2, ring), job.start(1, 2, ring, LD_PRELOAD=changed)]
    assert all(rank.result().status != 0 for rank in ranks)
    # The first to say so ends the other.
    errors = "".join(rank.result().stderr for rank in ranks)
    assert f"rank 0 has Kith {version}, but rank 1 has Kith {other}" in errors
