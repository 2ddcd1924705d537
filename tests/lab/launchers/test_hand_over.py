"""Kith's mpiexec hands jobs with other hosts to each real launcher."""

import re
import shlex
import shutil

import pytest

from support.harness import ROOT, build_cached
from support.outcome import REPORT, printed, routes

HOSTS = ["-host", "node2:3,node1:2"]


@pytest.fixture(params=["slurm", "prrte", "hydra"])
def launcher(request):
    if request.param == "prrte":
        request.getfixturevalue("prrte")
    return request.param


@pytest.fixture
def mpiexec(kith, cluster, launcher):
    allocation = ["salloc", "--quiet", "-N2", "-n4"] if launcher == "slurm" else []

    def start(*arguments, **env):
        return cluster(
            *allocation, kith.mpiexec, *arguments, env=env | {"KITH_LAUNCHERS": launcher}
        )

    return start


def column(result, name):
    pairs = re.findall(rf"rank=(\d+).* {name}=(?:node)?(\d+)", result.ok().stdout)
    return "".join(value for _, value in sorted(pairs))


@pytest.mark.parametrize(
    ("flags", "nodes"),
    [("", "22211"), ("-n 4 --map-by node", "2121"), ("-n 7", "2222211"), ("-ppn 1 -l", "21")],
)
def test_ranks_go_where_the_list_says(mpiexec, member, flags, nodes):
    assert column(mpiexec(*HOSTS, *flags.split(), member), "host") == nodes


def test_text_stays_text(cluster, mpiexec):
    text = 'it\'s $(x), "y"; * \\'
    folder = cluster.state / "a b"
    folder.mkdir(exist_ok=True)
    # One write, since other launchers mix the pieces of different ranks' lines.
    script = 'printf "%s\\n" "$(printf "<%s>" "$A" "$B" "$C" "$(pwd)" "$@")"'
    show = ["sh", "-c", script, "sh", text, "", "-n"]
    flags = ["-ppn", 1, "-wdir", folder, "-x", "A", "-genv", "B", text, "-env", "C=c"]
    result = mpiexec(*HOSTS, *flags, "--bind-to", "core", *show, A=text).ok()
    assert result.stdout == f"<{text}><{text}><c><{folder}><{text}><><-n>\n" * 2


@pytest.mark.parametrize("launcher", ["prrte", "hydra"], indirect=True)
def test_two_programs(mpiexec, member):
    assert column(mpiexec(*HOSTS, "-n", 1, member, ":", "-n", 3, member), "appnum") == "0111"


def test_a_script_for_another_mpi_gets_kith_on_every_host(kith, mpiexec):
    if not (kith.path / "lib/kith/mpich/libmpi.so.12").exists():
        pytest.skip("the mpich ABI is not built")
    program = build_cached("mpicc.mpich", ROOT / "tests/launcher/hello.c", [], [])
    result = mpiexec(*HOSTS, "-ppn", 1, "sh", "-c", f"{program}; exit").ok()
    assert sorted(result.stdout.splitlines()) == ["0 of 2 on Kith", "1 of 2 on Kith"]


def test_a_program_with_an_equals_sign_in_its_name(cluster, mpiexec, member):
    program = shutil.copy(member, cluster.state / "n=1")
    assert column(mpiexec(*HOSTS, "-ppn", 1, "-x", "A=1", program), "host") == "21"


def test_abort_gives_its_code(mpiexec, member):
    assert mpiexec(*HOSTS, member, "abort").status == 42


def test_timeout(cluster, mpiexec, member):
    assert mpiexec(*HOSTS, "--timeout", 2, member, "hang").status == 124
    cluster.assert_gone(member)


def test_an_allocation_is_used_without_a_list(kith, cluster, member):
    shape = ["salloc", "--quiet", "-N2", "--ntasks-per-node=2"]
    assert column(cluster(*shape, kith.mpiexec, member), "host") == "1122"
    assert column(cluster(*shape, kith.mpiexec, "-n", 2, "-ppn", 1, member), "host") == "12"


@pytest.mark.parametrize("isolation", ["", "--containall"])
def test_the_container_survives(mpiexec, apptainer, exchange, isolation):
    image, flags = apptainer
    container = ["--container", f"apptainer://{image}"]
    container += ["--container-args", f"{shlex.join(flags)} {isolation}"]
    inside = ["sh", "-c", 'test ! -e /etc/debian_version && exec "$0"', exchange]
    result = mpiexec("-host", "node1:2,node2:2", *container, *inside, **REPORT).ok()
    assert printed(result, "group") == [2] * 4
    assert routes(result)[0, 1].startswith("shm") and routes(result)[0, 2] == "tcp"
