"""What --container does before any runtime runs. tests/lab/containers has the rest."""

import os
import re
import shlex

import pytest

from support.harness import run

AGENT = ["--entrypoint", "/.kith-agent"]


@pytest.fixture
def command(mpiexec, tmp_path):
    """The words that --dry-run prints for a job of one rank."""

    def of(*arguments):
        line = mpiexec("--dry-run", *arguments, cwd=tmp_path).ok().stdout
        return shlex.split(line.removeprefix("rank 0:"))

    return of


def test_a_dry_run_runs_nothing_and_shows_no_value(mpiexec, tmp_path):
    programs = ["touch", "a b", ":", "-n", 2, "--container", " Podman://Image\r", "app"]
    result = mpiexec("--dry-run", "-genv", "TOKEN", "hush", *programs, cwd=tmp_path).ok()
    plain, *contained = result.stdout.splitlines()
    assert plain == "rank 0: touch 'a b'  # with TOKEN"
    assert [line.split()[1:4] for line in contained] == [[f"{r}:", "podman", "run"] for r in (1, 2)]
    assert contained[0].endswith(" Image app  # with TOKEN")
    assert not re.search("hush|privileged|=host", result.stdout)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "text",
    ["", " --gpus  all\r\n", """-e 'A=b c' -e "D=\\"e\\" \\f" G\\ h ''""", "$(touch x);`y` * >z #"],
)
def test_arguments_are_split_and_stay_text(command, text):
    words = command("--container", "docker://image", "--container-args", text, "app")
    assert words[words.index("--workdir") + 2 :] == [*shlex.split(text), *AGENT, "image", "app"]


def test_rdma_gets_one_limit_on_locked_memory(command):
    def limits(text):
        words = command("--container", "docker://image", "--container-args", text, "app")
        return [word for word in words if "memlock" in word]

    assert limits("--gpus all") == []
    assert limits("--device /dev/infiniband") == ["--ulimit=memlock=-1"]
    assert limits("--device=/dev/infiniband/uverbs0 --ulimit memlock=9") == ["memlock=9"]


def test_which_working_directory_is_mounted(command, tmp_path):
    def places(*arguments):
        words = " ".join(command("--container", "docker://image", *arguments))
        return re.findall("destination=(/[^.]\\S*)", words), re.findall("--workdir (\\S+)", words)

    assert places("app") == ([str(tmp_path)], [str(tmp_path)])
    assert places("./only-in-the-image") == ([], [])
    assert places("-wdir", "/usr/lib", "app") == ([], ["/usr/lib"])
    assert places("-wdir", "/only/in/the/image", "app") == ([], ["/only/in/the/image"])


@pytest.mark.parametrize("image", ["docker://image", "podman://image", "image.sif"])
def test_a_missing_runtime_is_named_once(mpiexec, tmp_path, image):
    result = mpiexec("-n", 4, "--container", image, "app", env={"PATH": "", "TMPDIR": tmp_path})
    assert (result.status, result.stderr.count("cannot run")) == (127, 1)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("typed", "flags"),
    [
        ("run", ""),
        ("container run --rm --", "--rm"),
        ("run -it --init -v a:b --device /dev/x", "--init -v a:b --device=/dev/x"),
        ("run -itv a:b -eA=-d --gpus=all --tty", "-v a:b -eA=-d --gpus=all"),
        ("run -e 'A=$(b) c' --name -d", "-e 'A=$(b) c' --name=-d"),
    ],
)
def test_a_typed_run_keeps_its_flags_and_gets_the_agent(mpiexec, typed, flags):
    result = mpiexec("--dry-run", "-n", 2, "docker", *shlex.split(typed), "image", "app", "-x").ok()
    words = shlex.split(result.stdout.splitlines()[1].removeprefix("rank 1:"))
    end = [*shlex.split(flags), *AGENT, "image", "app", "-x"]
    assert words[:2] == ["docker", "run"] and words[-len(end) :] == end
    assert ("--rm" in words, "--workdir" in words) == ("--rm" in flags, False)


@pytest.mark.parametrize(
    "typed",
    [
        "docker exec box app",
        "docker run -itd image",
        "docker -H there run image",
        "docker compose run box",
        "sudo podman run image",
    ],
)
def test_another_way_into_a_container_is_refused_for_several_ranks(mpiexec, tmp_path, typed):
    (tmp_path / typed.split()[0]).symlink_to("/bin/true")
    here = {"PATH": tmp_path}
    result = mpiexec("-n", 2, *typed.split(), env=here)
    assert result.status == 2 and "would run as a job of one rank" in result.stderr
    for flags in (["-n", 1], ["-n", 2, "--abi", "none"]):
        assert (
            mpiexec("--dry-run", *flags, *typed.split(), env=here)
            .ok()
            .stdout.endswith(typed + "\n")
        )


@pytest.mark.parametrize("linking", [[], ["-static"]])
def test_a_runtime_in_a_script_is_seen(mpiexec, tmp_path, linking):
    source = b"#include <stdio.h>\nint main(int count, char **words) { puts(words[1]); }"
    run("cc", "-xc", "-", *linking, "-o", tmp_path / "docker", stdin=source).ok()
    (tmp_path / "job.sh").write_text('docker "$@"')
    job = ["-n", 2, "sh", tmp_path / "job.sh"]
    here = {"PATH": f"{tmp_path}:{os.defpath}"}
    assert mpiexec(*job, "logs", "run", env=here).ok().stdout == "logs\n" * 2
    assert mpiexec(*job, "exec", "-e", "KITH_SIZE=1", "box", env=here).ok().stdout == "exec\n" * 2
    result = mpiexec(*job, "exec", "box", "app", env=here)
    assert result.status == 2 and "would run as a job of one rank" in result.stderr


def test_a_runtime_gets_the_users_path_back(mpiexec, tmp_path):
    (tmp_path / "docker").write_text('#!/bin/sh\necho "$PATH"\n')
    (tmp_path / "docker").chmod(0o755)
    path = f"{tmp_path}::{os.defpath}:{os.defpath}:"
    result = mpiexec("-n", 2, "sh", "-c", "docker ps", env={"PATH": path}).ok()
    assert result.stdout.split() == [path] * 2


def test_ranks_of_two_releases_name_both(mpiexec, rank, tmp_path):
    release = mpiexec("--version").stdout.split()[-1]
    later = "9" + release[1:]
    other = tmp_path / "other"
    other.write_bytes(rank.read_bytes().replace(release.encode(), later.encode()))
    other.chmod(0o755)
    steps = ["start", "exchange=8", "finish"]
    mpiexec("-n", 2, other, *steps).ok()
    result = mpiexec(rank, *steps, ":", other, *steps)
    assert result.status == 1
    assert f"rank 0 has Kith {release}" in result.stderr
    assert f"rank 1 has Kith {later}" in result.stderr


def test_kith_and_hwloc_are_mounted_but_no_glibc(command):
    def mounted(*flags):
        words = " ".join(command(*flags, "--container", "docker://image", "app"))
        return " ".join(re.findall(r"destination=/\.kith/(\S+),ro", words))

    assert "lib/libmpi_abi.so.1" in mounted() and "libhwloc.so" in mounted("--abi", "mpich")
    assert "libc.so" not in mounted()
    assert mounted("--abi", "none") == ""
