"""How ranks reach Kith's mpiexec, and what they do when there is none."""

import os
import sys

import pytest

from launcher.helpers import CLOSE_DESCRIPTORS, WHOLE_LIFE, assert_one_job, shown
from support.harness import ISOLATE, require_namespaces, run

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


@pytest.mark.parametrize("size", [1, 2, 7])
def test_ranks_share_a_secret_and_an_arena(mpiexec, rank, size):
    ranks = assert_one_job(mpiexec("-n", size, rank, *WHOLE_LIFE), size)
    assert len({line["arena"] for line in ranks} - {0}) == 1
    assert all(line["launcher"] > 0 and line["universe"] >= size for line in ranks)


def test_each_group_has_an_arena_of_its_own(mpiexec, rank):
    starts = ["@0", "start=a", "@1", "start=ab", "@2", "start=a", "@3", "start=", "@4", "start"]
    result = mpiexec("-n", 5, rank, *starts, "@all", "show", "finish")
    a, ab, also_a, empty, none = (line["arena"] for line in shown(result.ok()))
    assert (a, none, len({a, ab, empty, none})) == (also_a, 0, 4)


def test_exchanges_larger_than_a_socket_holds(mpiexec, rank):
    steps = ["start", "exchange=500000", "exchange=0", "exchange=1", "show", "finish"]
    assert_one_job(mpiexec("-n", 3, rank, *steps), 3)


@pytest.mark.parametrize("limit", ["-Sn 1024", "-Sn 256", "-n 1024"])
def test_256_ranks_under_a_limit_on_descriptors(kith, rank, limit):
    limited = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", kith.mpiexec]
    assert_one_job(run(*limited, "-n", 256, rank, *WHOLE_LIFE), 256)
    assert run(*limited, "sh", "-c", "ulimit -n").stdout.strip() == limit.split()[1]


def test_too_few_descriptors_are_named(kith):
    result = run("sh", "-c", 'ulimit -n 64 && exec "$@"', "sh", kith.mpiexec, "-n", 64, "true")
    assert result.status == 1
    assert "ulimit -Hn" in result.stderr


def test_ranks_that_share_no_namespace(mpiexec, rank):
    require_namespaces()
    ranks = assert_one_job(mpiexec("-n", 3, ISOLATE, rank, *WHOLE_LIFE), 3)
    assert len({line["arena"] for line in ranks} - {0}) == 1
    assert {line["launcher"] for line in ranks} == {0}


def test_a_bare_machine(kith, rank):
    """No loopback, no PATH, no user names, and nowhere to write."""
    require_namespaces()
    hidden = [each for each in ("/dev/shm", "/tmp") if not kith.mpiexec.is_relative_to(each)]
    strip = f"""
        for folder in {" ".join(hidden)}; do mount -t tmpfs -o ro none $folder; done
        mount --bind /dev/null /etc/passwd
        exec env -i PATH= TMPDIR=/none /proc/self/fd/8 -n 3 /proc/self/fd/9 "$@"
    """
    opened = 'exec 8<"$1" 9<"$2"; shift 2;'
    command = ["unshare", "-rnm", "sh", "-ec", opened + strip, "sh", kith.mpiexec, rank]
    assert_one_job(run(*command, *WHOLE_LIFE), 3)


def test_a_wrapper_that_closes_descriptors(mpiexec, rank):
    ranks = assert_one_job(mpiexec("-n", 2, *CLOSE_DESCRIPTORS, rank, *WHOLE_LIFE), 2)
    assert len({line["arena"] for line in ranks} - {0}) == 1


def test_a_wrapper_that_reuses_the_descriptor(mpiexec, rank):
    reuse = 'eval "exec ${KITH_JOB_DOOR%:*}</dev/null"; exec "$@"'
    assert_one_job(mpiexec("-n", 2, "bash", "-c", reuse, "bash", rank, *WHOLE_LIFE), 2)


def test_no_way_to_the_launcher_is_an_error(mpiexec, rank):
    require_namespaces()
    result = mpiexec("-n", 2, *CLOSE_DESCRIPTORS, "unshare", "-rn", rank, *WHOLE_LIFE)
    assert (result.status, result.stdout) == (1, "")
    assert "cannot reach mpiexec" in result.stderr


def test_a_cleared_environment_is_an_error(mpiexec, rank):
    result = mpiexec("-n", 2, "env", "-i", rank, *WHOLE_LIFE)
    assert (result.status, result.stdout) == (1, "")
    assert "cleared the environment" in result.stderr
    assert_one_job(mpiexec("-n", 1, "env", "-i", rank, *WHOLE_LIFE), 1)


def test_a_script_may_run_two_programs_in_turn(mpiexec, rank):
    lines = shown(mpiexec("-n", 3, "sh", "-c", '"$@" && "$@"', "sh", rank, *WHOLE_LIFE).ok())
    assert [(line["rank"], line["size"]) for line in lines] == [(r // 2, 3) for r in range(6)]
    assert len({line["arena"] for line in lines}) == len({line["secret"] for line in lines}) == 2


def test_a_child_of_a_rank_is_a_job_of_its_own(mpiexec, rank):
    result = mpiexec("-n", 2, rank, "start", f"run={rank} start show finish", "finish")
    assert [(line["rank"], line["size"]) for line in shown(result.ok())] == [(0, 1)] * 2


def test_so_is_one_with_a_copy_of_the_ranks_first_environment(mpiexec, rank):
    child = f"run=KITH_JOB_SOCKET=$SAVED {rank} start show finish"
    save = ["sh", "-c", 'SAVED=$KITH_JOB_SOCKET exec "$@"', "sh"]
    result = mpiexec("-n", 2, *save, rank, "start", child, "finish")
    assert [(line["rank"], line["size"]) for line in shown(result.ok())] == [(0, 1)] * 2


def test_a_rank_may_run_mpiexec(kith, mpiexec, rank):
    inner = f"run={kith.mpiexec} -n 3 {rank} start show finish"
    assert_one_job(mpiexec("-n", 2, rank, "start", "@1", inner, "@all", "finish"), 3)


def talk(text):
    """A rank in Python, whose `stream` is not yet connected to mpiexec's `address`."""
    start = """
import os, socket, struct, sys
stream, address = socket.socket(socket.AF_UNIX), "\\0" + os.environ["KITH_JOB_SOCKET"]
"""
    return [sys.executable, "-Sc", start + text]


@pytest.mark.parametrize(
    ("frame", "named"),
    [
        ("'HHI', 999, 1, 0", "version 999"),
        ("'HHI32s', 1, 1, 32, b'0.1.0'", "Kith 0.1.0, with version 1"),
        ("'HHI', 2, 999, 0", "does not understand"),
        ("'HHI', 2, 1, 1 << 30", "does not understand"),
        ("'HHI', 2, 4, 0", "does not understand"),
        ("'HHI32siiI', 2, 1, 44, b'1', 0, 5, 0", "rank 5 of a job of 1"),
        ("'HHI32siiI', 2, 1, 44, b'1', 3, 0, 0", "spawned job 3"),
        ("'HHI', 2, 9, 0", "does not understand"),
    ],
)
def test_a_bad_frame_is_refused(mpiexec, frame, named):
    send = f"stream.connect(address); stream.send(struct.pack({frame})); print(stream.recv(999))"
    result = mpiexec(*talk(send))
    assert result.status == 1
    assert named in result.stderr


@needs_root
def test_the_socket_admits_no_other_user(mpiexec):
    result = mpiexec(*talk(f"os.setuid({NOBODY}); stream.connect(address); print(stream.recv(1))"))
    assert result.ok().stdout == "b''\n"


@needs_root
def test_a_rank_trusts_no_other_users_socket(mpiexec, rank):
    become = f"p = os.open(sys.argv[1], 0); os.setuid({NOBODY}); "
    become += "os.execve(p, sys.argv[1:], os.environ)"
    result = mpiexec(*CLOSE_DESCRIPTORS, *talk(become), rank, *WHOLE_LIFE)
    assert result.status == 1
    assert "another user" in result.stderr


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"SLURM_NTASKS": 8, "SLURM_PROCID": 0, "SLURM_JOB_ID": 1},
        {"SLURM_STEP_NUM_TASKS": 1, "PMIX_RANK": 0},
        {"PMI_FD": "", "PMI_SIZE": ""},
    ],
)
def test_a_program_alone_is_a_job_of_one(rank, env):
    assert_one_job(run(rank, *WHOLE_LIFE, env=env), 1)


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"PMI_SIZE": 4, "PMI_RANK": 1}, "PMI_SIZE"),
        ({"PMI_SIZE": 4, "PMI_RANK": 1, "PMI_FD": 99}, "PMI_FD=99"),
        ({"PMI_PORT": "nonsense", "PMI_ID": 1}, "PMI_PORT=nonsense"),
        ({"OMPI_COMM_WORLD_SIZE": 4, "PMIX_RANK": 0}, "OMPI_COMM_WORLD_SIZE"),
        ({"PMIX_RANK": 0}, "PMIX_RANK"),
        ({"SLURM_STEP_NUM_TASKS": 2}, "SLURM_STEP_NUM_TASKS"),
        ({"KITH_JOB_SIZE": 2, "KITH_JOB_RANK": 0}, "KITH_JOB_SIZE"),
    ],
)
def test_never_a_silent_job_of_one(rank, env, named):
    result = run(rank, *WHOLE_LIFE, env=env)
    assert (result.status, result.stdout) == (1, "")
    assert named in result.stderr
