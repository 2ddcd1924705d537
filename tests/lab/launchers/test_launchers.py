"""One binary under each real launcher, with two ranks on each of two hosts."""

import os
import shutil

import pytest

from support.harness import ISOLATE, ROOT, build_cached, run
from support.outcome import REPORT, everywhere, printed, routes

SRUN = ["srun", "-N2", "-n4", "--ntasks-per-node=2"]
PRTERUN = ["prterun", "--allow-run-as-root", "--bind-to", "none", "-x", "KITH_*", "-n", 4]
COMMANDS = {
    "pmix": [*SRUN, "--mpi=pmix"],
    "pmi2": [*SRUN, "--mpi=pmi2"],
    "prrte": [*PRTERUN, "--host", "node1:2,node2:2"],
    "hydra": ["mpiexec.hydra", "-hosts", "node1:2,node2:2", "-n", 4],
}
TWO_HOSTS = {(a, b): "shm" if a // 2 == b // 2 else "tcp" for a, b in everywhere("", 4)}
NO_CMA = REPORT | {"KITH_ROUTES": "shm,tcp"}


@pytest.fixture(params=COMMANDS)
def launcher(request):
    if request.param == "prrte":
        request.getfixturevalue("prrte")
    return request.param


def statuses(launcher, status):
    """Slurm reports the signal with which it ended the other ranks. Hydra gives signals bare."""
    if status == 5 or launcher == "prrte":
        return {status}
    if launcher == "hydra":
        return {3} if status == 3 else set(range(1, 256))
    return {137, 143}


def test_shm_within_hosts_and_tcp_between(cluster, launcher, exchange):
    result = cluster(*COMMANDS[launcher], exchange, env=NO_CMA).ok()
    assert routes(result) == TWO_HOSTS
    assert printed(result, "group") == [2] * 4


def test_many_ranks(cluster, launcher, member):
    more = ["--ntasks-per-node=24"] * (launcher[:3] == "pmi")
    more += ["--map-by", ":oversubscribe"] * (launcher == "prrte")
    command = [{4: 48, "-n4": "-n48"}.get(word, word) for word in COMMANDS[launcher]]
    assert printed(cluster(*command, *more, member, timeout=120).ok(), "size") == [48] * 48


def test_abort(cluster, launcher, member):
    result = cluster(*COMMANDS[launcher], member, "abort", timeout=30)
    assert result.status == (137 if launcher == "pmi2" else 42), result
    assert "rank 3 called MPI_Abort with code 42" in result.stderr
    cluster.assert_gone(member)


@pytest.mark.parametrize(("how", "status"), [("exit", 3), ("kill", 137), ("late", 5)])
def test_a_failure_ends_the_job(cluster, launcher, member, how, status):
    more = ["--kill-on-bad-exit"] * ((launcher, how) == ("pmi2", "kill"))
    result = cluster(*COMMANDS[launcher], *more, member, how, timeout=30)
    assert result.status in statuses(launcher, status), result
    cluster.assert_gone(member)


def test_two_versions_are_both_named(kith, cluster, launcher, member):
    version = run(kith.mpiexec, "--version").ok().stdout.split()[-1]
    other = "9" + version[1:]
    library = (kith.path / "lib/libmpi_abi.so.1").read_bytes()
    changed = cluster.state / "other.so"
    changed.write_bytes(library.replace(f"{version}\0".encode(), f"{other}\0".encode()))
    script = '[ "$(hostname)" = node1 ] || export LD_PRELOAD="$1"; exec "$0"'
    # All ranks abort at once, on both hosts, which is a race for the launcher.
    for _ in range(8 if launcher == "prrte" else 1):
        result = cluster(*COMMANDS[launcher], "sh", "-c", script, member, changed)
        assert result.status != 0
        assert f"rank 0 has Kith {version}, but rank 2 has Kith {other}" in result.stderr


@pytest.mark.parametrize("library", ["libpmix.so.2", "prrte's"])
@pytest.mark.parametrize("launcher", ["pmix", "prrte"])
def test_older_and_newer_pmix_libraries(cluster, prrte, launcher, member, library):
    path = prrte.parents[1] / "lib/libpmix.so.2" if library == "prrte's" else library
    result = cluster(*COMMANDS[launcher], member, env={"KITH_PMIX_LIBRARY": path}).ok()
    assert printed(result, "size") == [4] * 4


@pytest.mark.parametrize("launcher", ["pmix", "prrte"], indirect=True)
def test_pmix_without_the_servers_files(cluster, launcher, member):
    script = 'mount -t tmpfs tmpfs "$PMIX_SERVER_TMPDIR" && exec "$0"'
    result = cluster(*COMMANDS[launcher], "unshare", "--mount", "sh", "-c", script, member).ok()
    assert printed(result, "size") == [4] * 4


@pytest.mark.parametrize(
    ("mpi", "wrapper", "named"),
    [
        ("none", [], "--mpi=pmix or --mpi=pmi2"),
        ("pmix", ["env", "KITH_PMIX_LIBRARY=/absent"], "set KITH_PMIX_LIBRARY"),
        ("pmix", ["env", "-u", "PMIX_NAMESPACE"], "pass all of its variables"),
        ("pmix", ["unshare", "--net"], "network namespace; or use srun --mpi=pmi2"),
        ("pmix", ["env", "-i"], "cleared the environment"),
        ("pmi2", ["env", "-i"], "cleared the environment"),
    ],
)
def test_srun_never_gives_silent_singletons(cluster, member, mpi, wrapper, named):
    result = cluster(*SRUN, f"--mpi={mpi}", *wrapper, member)
    assert result.status != 0 and result.stdout == "", result
    assert named in result.stderr


@pytest.mark.parametrize("launcher", ["prrte", "hydra"], indirect=True)
def test_a_cleared_environment_is_named(cluster, launcher, member):
    result = cluster(*COMMANDS[launcher], "env", "-i", member)
    assert result.status != 0 and "rank=" not in result.stdout, result
    assert "cleared the environment" in result.stderr


def test_a_container_with_a_cleared_environment_is_named(cluster, launcher, apptainer, member):
    image, flags = apptainer
    container = ["apptainer", "exec", "--containall", *flags, image]
    result = cluster(*COMMANDS[launcher], *container, member)
    assert result.status != 0 and "rank=" not in result.stdout, result
    assert "cleared the environment" in result.stderr
    alone = cluster(*COMMANDS[launcher], *container, "env", "KITH_SIZE=1", member).ok()
    assert printed(alone, "size") == [1] * 4


def test_a_container_that_hides_everything_runs_alone_unless_it_looks_launched(
    cluster, apptainer, member
):
    image, flags = apptainer
    command = ["apptainer", "--silent", "exec", "--containall", *flags, image, member]
    cluster.assert_gone(os.path.realpath(shutil.which("slurmstepd")))
    alone = cluster(*command).ok()
    assert printed(alone, "size") == [1] and alone.stderr == ""
    piped = cluster("sh", "-c", '"$@" 2>&1 | cat', "sh", *command).ok()
    assert printed(piped, "size") == [1] and "kith:" not in piped.stdout
    apart = cluster("bash", "-c", 'set -o pipefail; "$@" 2>&1 >/dev/null | cat', "bash", *command)
    assert apart.status != 0 and "KITH_SIZE=1 runs it alone" in apart.stdout


def test_the_setting_for_another_network_namespace_mends_it(cluster, prrte, member):
    elsewhere = [
        "nsenter",
        "--net",
        "--target",
        (cluster.state / "node1.holder").read_text().strip(),
    ]
    command = ["prterun", "--allow-run-as-root", "-n", 1, *elsewhere, member]
    setting = "PRTE_MCA_pmix_remote_connections=1"
    assert setting in cluster(*command).stderr
    assert printed(cluster("env", setting, *command).ok(), "size") == [1]


def test_srun_with_one_task_and_no_mpi(cluster, member):
    assert printed(cluster("srun", "-n1", member).ok(), "size") == [1]


def test_ranks_exit_when_the_pmix_server_dies(cluster, prrte, member):
    script = 'prterun --allow-run-as-root -n 2 --map-by :oversubscribe "$0" hang >"$1" & '
    script += 'until [ "$(grep -c rank= "$1")" = 2 ]; do sleep 0.1; done; kill -KILL $!'
    cluster("sh", "-c", script, member, cluster.state / "output").ok()
    cluster.assert_gone(member)


@pytest.mark.parametrize("mpi", ["pmi2", "pmix"])
def test_srun_starts_containers_that_share_one_folder(cluster, exchange, mpi):
    """PMIx is reached over loopback, so its containers keep the host's network."""
    folder = cluster.state / f"shared-{mpi}"
    folder.mkdir()
    container = [ISOLATE, *["--share-network"] * (mpi == "pmix")]
    command = ["srun", "-N1", "-n3", f"--mpi={mpi}", *container, exchange]
    result = cluster(*command, env=REPORT | {"KITH_DIR": folder}).ok()
    assert routes(result) == everywhere("shm", 3)
    assert printed(result, "pid") == [1] * 3
    assert list(folder.iterdir()) == []


def test_srun_starts_containers_that_see_no_launcher(cluster, exchange):
    folder, secret = cluster.state / "shared", cluster.state / "secret"
    folder.mkdir()
    secret.write_text("a secret of some length")
    secret.chmod(0o600)
    script = 'exec "$0" env -i KITH_RANK=$SLURM_PROCID KITH_SIZE=$SLURM_NTASKS "$@"'
    settings = [f"KITH_SERVER={folder}/job", f"KITH_SECRET_FILE={secret}", "KITH_REPORT=routes"]
    result = cluster("srun", "-N1", "-n3", "sh", "-c", script, ISOLATE, *settings, exchange).ok()
    assert routes(result) == everywhere("shm", 3)


def test_kiths_mpiexec_inside_a_pmix_step(kith, cluster, member):
    result = cluster("srun", "--mpi=pmix", "-n1", kith.mpiexec, "-n", 3, member).ok()
    assert printed(result, "size") == [3] * 3


def test_the_declarations_match_pmixs_header():
    flags = run("pkg-config", "--cflags", "pmix").ok().stdout.split()
    source, ours = ROOT / "tests/lab/launchers/pmix_layout.c", ROOT / "mpi/pmi/pmix_library.h"
    run(build_cached("cc", source, [f"-I{ROOT}/mpi", *flags], [ours])).ok()


def test_no_launcher_with_rank_0_found_by_name(cluster, exchange):
    secret = cluster.state / "secret-by-name"
    secret.write_text("a secret of some length")
    secret.chmod(0o600)
    env = NO_CMA | {"KITH_SERVER": "node1:7000", "KITH_SECRET_FILE": secret, "KITH_SIZE": 4}
    result = cluster(*SRUN, "sh", "-c", 'KITH_RANK=$SLURM_PROCID exec "$0"', exchange, env=env)
    assert routes(result.ok()) == TWO_HOSTS
