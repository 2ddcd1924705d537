"""Flags, the environment, and finding programs."""

import os

import pytest

from launcher.helpers import shown
from support.harness import run


def script(path, text="#!/bin/sh\necho ran\n", mode=0o755):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.mark.parametrize(
    "flags",
    [
        ["-n", "3"],
        ["-np", " 3\r"],
        ["--np=3"],
        ["-n", "3", "--map-by", "Socket:PE=2", "--bind-to", "core:overload-allowed"],
        ["-n", "3", "--map-by", ":OVERSUBSCRIBE", "--bind-to-none"],
        ["--oversubscribe", "-allow-run-as-root", "--n", "3", "--"],
    ],
)
def test_ranks_know_their_number(mpiexec, flags):
    result = mpiexec(*flags, "sh", "-c", "echo $KITH_JOB_RANK/$KITH_JOB_SIZE").ok()
    assert sorted(result.stdout.split()) == ["0/3", "1/3", "2/3"]


def test_mpirun_help_and_version(kith, mpiexec):
    assert "Kith" in run(kith.path / "bin/mpirun", "--version").ok().stdout
    assert "--bind-to" in mpiexec("-h").ok().stdout


def test_several_programs(mpiexec, rank):
    steps = [rank, "start", "show", "finish"]
    result = mpiexec("-n", 2, *steps, ":", *steps, ":", "-np", 2, *steps).ok()
    assert [line["appnum"] for line in shown(result)] == [0, 0, 1, 2, 2]


def test_arguments_stay_text(mpiexec):
    words = ["-n", "a b", "", "$HOME;*", "a:b"]
    assert mpiexec("printf", "%s\n", *words).ok().stdout.splitlines() == words


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--frobnicate", "true"], "'--frobnicate'"),
        (["-n", "0", "true"], "-n: '0'"),
        (["-np", "two", "true"], "-np: 'two'"),
        (["-n", "", "true"], "-n: ''"),
        (["-n", "99999999999999999999", "true"], "from 1 to 65536"),
        (["-n", "65536", "true", ":", "true"], "at most 65536"),
        (["-n"], "-n needs a value"),
        (["-env", "NAME"], "-env needs a value"),
        (["-x", "=1", "true"], "-x: '=1'"),
        (["--bind-to", "rack", "true"], "--bind-to: 'rack'"),
        (["--timeout", "soon", "true"], "--timeout: 'soon'"),
        (["--timeout", "-1", "true"], "--timeout: '-1'"),
        (["--timeout", "nan", "true"], "--timeout: 'nan'"),
        (["--abi", "lam", "true"], "--abi: 'lam'"),
        (["--tag-output=yes", "true"], "--tag-output takes no value"),
        (["-wdir", "/no/such/folder", "true"], "'/no/such/folder'"),
        (["-n", "4", "-genv", "KITH_ROUTES", "pigeon", "true"], "KITH_ROUTES"),
        (["--map-by", "rack", "true"], "--map-by: 'rack'"),
        (["--map-by", "ppr:2:socket", "true"], "give -n"),
        (["true", ":", "-host", "localhost", "true"], "-host after ':'"),
        (["--container", "debian", "true"], "--container: 'debian'"),
        (["--container", "docker://--privileged", "true"], "'docker://--privileged'"),
        (["--container", " ", "true"], "--container needs a value"),
        (["--container-args", "--init", "true"], "needs --container"),
        (["--container", "a.sif", "--container-args", "-B 'a", "true"], "quote is not closed"),
        (["--container", "docker://a", "--container-args", "--name=b", "true"], "leave out --name"),
        (["--container", "docker://a", "-x", "KITH_ROUTES=pigeon", "true"], "KITH_ROUTES"),
        ([], "no program"),
        (["echo", ":"], "no program to run after ':'"),
    ],
)
def test_a_mistake_is_named_once(mpiexec, arguments, named):
    result = mpiexec(*arguments)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert named in result.stderr


@pytest.mark.parametrize("name", ["KITH_EAGER_LIMIT", "MPIEXEC_TIMEOUT", "MPIEXEC_UNIVERSE_SIZE"])
def test_a_bad_variable_is_named_once(mpiexec, name):
    result = mpiexec("-n", 4, "true", env={name: "lots"})
    assert (result.status, result.stderr.count("\n")) == (2, 1)
    assert name in result.stderr


def test_local_and_global_variables(mpiexec):
    show = ["sh", "-c", 'echo "$KITH_JOB_RANK $A,$B,$C,$D,$E"']
    first = ["-env", "A", "local a", "-genv", "B=b=b", "-x", "E", *show]
    second = ["-genv", "A", "global", "-env", "C=c", "-x", "D=d", *show]
    result = mpiexec(*first, ":", *second, env={"E": "e", "A": "inherited"}).ok()
    assert sorted(result.stdout.splitlines()) == ["0 local a,b=b,,d,e", "1 global,b=b,c,d,e"]


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        (["-x A=one", "-x A=two"], ["one", "two"]),
        (["-genv A one", "", "-x A=two"], ["one", "two", "two"]),
        (["-x A=one", ""], ["one", "one"]),
        (["-x A", "-x A=two"], ["inherited", "two"]),
        (["-x A=one -x A=two", ""], ["two", "two"]),
        (["-x A=one -env A own", "-x A=two"], ["own", "two"]),
    ],
)
def test_each_program_keeps_the_value_that_it_gave_the_whole_job(mpiexec, flags, values):
    words = " : ".join(f"{own} printenv A" for own in flags).split()
    lines = mpiexec("-l", *words, env={"A": "inherited"}).ok().stdout.splitlines()
    assert [line.split()[1] for line in sorted(lines)] == values


def test_the_initial_error_handler_is_named_to_its_program(mpiexec):
    show = ["sh", "-c", "echo $KITH_JOB_RANK$KITH_JOB_ERRHANDLER"]
    result = mpiexec("-initial-errhandler", "MPI_ERRORS_RETURN", *show, ":", *show).ok()
    assert sorted(result.stdout.split()) == ["0mpi_errors_return", "1"]
    assert mpiexec("-initial-errhandler", "lenient", "true").status == 2


def test_ranks_see_no_stale_or_internal_variables(mpiexec):
    stale = {"PMI_FD": 9, "PMI_RANK": 5, "KITH_JOB_JOINED": 1}
    lines = mpiexec("-n", 2, "--bind-to", "core", "env", env=stale).ok().stdout.splitlines()
    added = {line.split("=")[0] for line in lines if line.startswith(("PMI_", "KITH_", "HWLOC_"))}
    assert added - set(os.environ) == {f"KITH_JOB_{n}" for n in ("RANK", "SIZE", "DOOR", "SOCKET")}


def test_working_directory(mpiexec, tmp_path):
    script(tmp_path / "work/inside", "#!/bin/sh\npwd\n")
    script(tmp_path / "outside", "#!/bin/sh\npwd\n")
    programs = ["-wdir", "work", "./inside", ":", "-wdir", "work", "./outside", ":", "./outside"]
    lines = sorted(mpiexec("-l", *programs, cwd=tmp_path).ok().stdout.splitlines())
    assert lines == [f"[0] {tmp_path}/work", f"[1] {tmp_path}/work", f"[2] {tmp_path}"]


def test_where_programs_are_found(mpiexec, tmp_path):
    script(tmp_path / "bin/true")
    script(tmp_path / "no-first-line", "echo ran\n")
    assert mpiexec("-path", f"/none:{tmp_path}/bin", "true").ok().stdout == "ran\n"
    assert mpiexec("no-first-line", cwd=tmp_path).ok().stdout == "ran\n"
    assert mpiexec("echo", "ran", env={"PATH": ""}).ok().stdout == "ran\n"


@pytest.mark.parametrize(
    ("name", "status"), [("missing", 127), ("./plain", 126), ("./folder", 126), ("./crlf", 127)]
)
def test_a_program_that_cannot_run_is_named_once(mpiexec, tmp_path, name, status):
    script(tmp_path / "plain", mode=0o644)
    script(tmp_path / "crlf", "#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "folder").mkdir()
    result = mpiexec("sleep", 60, ":", "-n", 4, name, cwd=tmp_path, timeout=15)
    assert (result.status, result.stderr.count("\n")) == (status, 1)
    assert f"cannot run '{name}'" in result.stderr
