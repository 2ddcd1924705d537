"""Starting and ending MPI, and what a user sees when a call ends the job."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import LAYOUTS, run_privately
from support.regions import blank
from verbs.adapters import Adapter, Cluster

HERE = Path(__file__).parent
LATE_SESSION = "init barrier finalize session"


@pytest.fixture
def script(kith):
    program = kith.compile(HERE / "lifetime.c")
    return lambda words, ranks=1, **options: kith.job(ranks, program, *words.split(), **options)


def test_state_can_be_asked_at_any_time(script):
    lines = script("state clock init state finalize state").ok().stdout.splitlines()
    assert [line[:7] for line in lines] == ["0 0 5.0", "1 0 5.0", "1 1 5.0"]
    assert re.search(r"Kith \d+\.\d+\.\d+ .*standard", lines[0])


@pytest.mark.parametrize("level", ["single", "funneled", "serialized", "multiple"])
def test_thread_level_is_granted(script, level):
    script(f"{level} barrier finalize", ranks=2).ok()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("barrier", "MPI_Barrier: MPI is not initialized"),
        ("keyval", "MPI_Comm_create_keyval: MPI is not initialized"),
        ("finalize", "MPI_Finalize: MPI is not initialized"),
        ("bad-level", "MPI_Init_thread: required is 77"),
        ("init init", "MPI_Init on rank 0: MPI is already initialized"),
        ("init finalize init", "MPI_Init on rank 0: MPI has been finalized"),
        ("init finalize finalize", "MPI_Finalize has already been called"),
        ("init finalize barrier", "MPI_Barrier on rank 0: MPI has been finalized"),
        ("init keep finalize use-kept", "MPI_Barrier on rank 0: MPI has been finalized"),
        ("init own-error", "on rank 0: the program raised an error: the mesh is torn"),
    ],
)
def test_misuse_ends_the_job_with_its_cause(script, words, message):
    result = script(words)
    assert 0 < result.status < 128, result
    assert message in result.stderr


@pytest.mark.parametrize("handler", ["", "errors-abort"])
def test_fatal_handler_names_call_rank_and_argument(script, handler):
    result = script(f"init {handler} bad-tag barrier finalize", ranks=3)
    assert result.status == 4, result  # MPI_ERR_TAG
    assert "kith: MPI_Send on rank 1: tag is -3, which is negative (MPI_ERR_TAG)" in result.stderr


def test_abort_gives_its_code_and_flushes_output(script):
    result = script("init abort barrier finalize", ranks=2)
    assert result.status == 42, result
    assert "rank 1 called MPI_Abort with code 42" in result.stderr
    assert "last words" in result.stdout


@pytest.mark.parametrize("layout", ["shm", "mixed"])
@pytest.mark.parametrize(
    "words",
    [
        "session session session",
        "session init barrier finalize",
        "init session barrier finalize session",
        "session fork session",
        "finalize-at-exit init session",
        "init barrier finalize session session",
        "init finalize fork last-naps session",
        "init barrier finalize own-session",
        "session-at-exit init barrier finalize",
    ],
)
def test_sessions_mix_with_the_world_in_any_order(script, words, layout):
    assert script(words, ranks=3, layout=layout).ok().stderr == ""


@pytest.mark.parametrize("layout", ["shm", "tcp"])
def test_a_session_after_finalize_under_hydra(kith, layout):
    if not shutil.which("mpiexec.hydra"):
        pytest.skip("Hydra is not installed")
    command = ["mpiexec.hydra", "-n", 3, kith.compile(HERE / "lifetime.c"), *LATE_SESSION.split()]
    run_privately(*command, env=LAYOUTS[layout]).ok()


@pytest.mark.parametrize("layout", ["shm", "tcp"])
def test_a_session_after_finalize_with_no_launcher(kith, layout):
    script = """
        export KITH_SIZE=2 KITH_SERVER=$PWD/shared/job.sock KITH_SECRET_FILE=secret
        umask 077; mkdir shared; echo correct horse battery staple >secret
        KITH_RANK=0 "$@" & KITH_RANK=1 "$@" && wait $!
    """
    command = [kith.compile(HERE / "lifetime.c"), *LATE_SESSION.split()]
    with tempfile.TemporaryDirectory() as folder:
        run_privately("sh", "-c", script, "sh", *command, env=LAYOUTS[layout], cwd=folder).ok()


def test_a_session_after_finalize_takes_tcp_in_place_of_verbs(kith, tmp_path):
    cluster = Cluster(kith, tmp_path, [Adapter()], [Adapter()])
    command = [kith.compile(HERE / "lifetime.c"), *LATE_SESSION.split()]
    cluster.job(*command, env={"KITH_ROUTES": "shm,verbs,tcp"}).ok()
    refused = cluster.job(*command, env={"KITH_ROUTES": "shm,verbs"})
    assert refused.status != 0 and "Allow tcp in KITH_ROUTES" in refused.stderr, refused


def test_a_session_after_finalize_takes_tcp_in_place_of_ivshmem(script, tmp_path):
    env = {"KITH_IVSHMEM": blank(tmp_path / "region")}
    script(LATE_SESSION, ranks=3, layout="mixed", env=env).ok()


@pytest.mark.parametrize("layout", ["shm", "tcp"])
def test_a_session_after_finalize_fails_if_its_peer_has_exited(script, layout):
    words = "init finalize first-exits session"
    result = script(words, ranks=2, layout=layout, env={"KITH_ASK_AFTER": 1})
    assert result.status != 0 and "rank 0: that rank has ended" in result.stderr, result


@pytest.mark.parametrize("layout", ["shm", "tcp"])
def test_a_rank_that_has_finalized_may_end_in_any_way(script, layout):
    script("init barrier finalize last-naps vanish", ranks=3, layout=layout).ok()


def test_tcp_peers_may_be_let_out_of_finalize_far_apart(script):
    words = "init barrier last-hears-late finalize session"
    assert script(words, ranks=2, layout="tcp").ok().stderr == ""


def test_a_million_communicators_can_be_held(kith):
    kith.job(2, kith.compile(HERE / "million.c")).ok()
