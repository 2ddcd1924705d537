"""What children start with: their error handler, their variables and their machine."""

import platform
import shutil
from pathlib import Path

import pytest

from support.harness import require_namespaces, run_privately

FATAL, ABORT, RETURN = "mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"
HANDLER = "mpi_initial_errhandler"
PLAIN = [f"0 {FATAL} A= B="]


@pytest.fixture(scope="module")
def keys(kith):
    return kith.compile(Path(__file__).parent / "programs/keys.c")


def said(result):
    return sorted(result.ok().stdout.splitlines())


@pytest.mark.parametrize("name", [FATAL, ABORT, RETURN])
def test_the_launchers_variable_sets_the_initial_errhandler(keys, name):
    assert said(run_privately(keys, env={"KITH_JOB_ERRHANDLER": name})) == [f"0 {name} A= B="]


def test_an_unknown_initial_errhandler_is_refused(keys):
    result = run_privately(keys, env={"KITH_JOB_ERRHANDLER": "ignore"})
    assert result.status > 0 and f"KITH_JOB_ERRHANDLER is not {FATAL}," in result.stderr, result


def test_each_command_has_its_own_initial_errhandler(kith, keys):
    words = [f"{HANDLER}= MPI_Errors_Return ", "and", "and", f"{HANDLER}={ABORT}"]
    result = kith.launch("-initial-errhandler", RETURN, keys, *words)
    assert said(result) == [f"0 {RETURN} A= B=", f"1 {FATAL} A= B=", f"2 {ABORT} A= B="]


def test_children_get_their_parents_variables(kith, keys):
    result = kith.launch("-x", "A=old", "env", "A=wrapper", keys, "+B=program")
    assert said(result) == [f"0 {FATAL} A=wrapper B=program"]


def test_the_key_env_sets_variables(kith, keys):
    result = kith.launch(keys, "+A=parent", "env=A=$x=1\r\nB=b c\n", "and")
    assert said(result) == [f"0 {FATAL} A=$x=1 B=b c", f"1 {FATAL} A=parent B="]


@pytest.mark.parametrize(
    "key",
    [
        "host=localhost",
        f"host={platform.node().upper()}",
        "add-host=127.0.0.1:4, localhost",
        f"arch={platform.machine()}",
        "colour=green",
    ],
)
def test_keys_that_fit_this_machine(kith, keys, key):
    assert said(kith.launch(keys, key)) == PLAIN


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("host=localhost,elsewhere", "names the host 'elsewhere'"),
        ("hosts=elsewhere:2", "names the host 'elsewhere'"),
        ("arch=vax", f"'arch' is 'vax', but this machine is {platform.machine()}"),
        ("file=more", "'file' is not supported"),
        ("hostfile=hosts", "'hostfile' is not supported"),
        ("env=A", "'env' has the line 'A'"),
        (f"{HANDLER}=ignore", f"'ignore', not {FATAL},"),
    ],
)
def test_keys_that_cannot_be_obeyed_are_refused(kith, keys, key, text):
    (line,) = said(kith.launch(keys, key))
    assert text in line


# It shares all but its root folder, its host name and the file $1, which becomes $2.
CONTAINER = """
set -e
root=$PWD/root
mkdir "$root"
mount -t tmpfs none "$root"
for top in /*; do
    if [ -L "$top" ]; then cp -P "$top" "$root"
    elif [ -d "$top" ]; then mkdir "$root$top"; mount --rbind "$top" "$root$top"
    fi
done
mount --bind "$2" "$root$1"
hostname inside
shift 2
A=inside exec chroot "$root" "$@"
"""


@pytest.fixture
def contained(kith, keys, tmp_path):
    require_namespaces()
    replaced = shutil.copy(keys, tmp_path / "replaced")
    (tmp_path / "link").symlink_to(replaced)
    wrapper = ["unshare", "--map-root-user", "--mount", "--uts", "sh", "-c", CONTAINER, "sh"]
    return lambda *words: said(kith.launch(*wrapper, replaced, keys, keys, *words, cwd=tmp_path))


def test_a_containers_name_is_this_machine_and_its_variables_stay_inside(contained):
    assert contained("host=inside") == PLAIN


@pytest.mark.parametrize("name", ["replaced", "link"])
def test_a_containers_program_is_not_exchanged_for_the_hosts(contained, tmp_path, name):
    (line,) = contained(f"@{tmp_path / name}")
    assert "would run outside the parent's container" in line
