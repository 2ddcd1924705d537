"""mpiexec docker run and mpiexec podman run, as users type them."""

import pytest

from lab.containers.runtimes import IMAGE, REPORT, assert_one_job
from support.harness import run

pytestmark = [
    pytest.mark.usefixtures("work"),
    pytest.mark.parametrize("runtime", ["docker", "podman"], indirect=True),
]
SCRIPT = ["sh", "-c", '"$@"; exit', "sh"]


@pytest.mark.parametrize("wrapper", [[], SCRIPT])
def test_the_ranks_form_one_job(kith, runtime, work, wrapper):
    start = [*wrapper, runtime.name, "run", "--rm", "-it"]
    own = [*start, "-v", f"{work}:/work", "-w", "/work", IMAGE, "./app"]
    result = run(kith.mpiexec, *own, ":", "-n", 2, *start, IMAGE, "app.mpich", env=REPORT)
    assert_one_job(result, 3)


def test_such_ranks_spawn(kith, runtime):
    result = run(kith.mpiexec, "-n", 2, runtime.name, "run", "--rm", IMAGE, "app.mpich", "spawn")
    assert sorted(result.ok().stdout.splitlines()) == ["0 of 2"] * 2 + ["1 of 2"] * 2


def test_the_image_and_the_flags_mean_what_they_do_without_mpiexec(kith, runtime):
    run(runtime.name, "create", "--name", "draft", IMAGE, "true").ok()
    settings = ['ENTRYPOINT ["sh", "-c", "echo $PWD $A \\"$@\\"", "sh"]', 'CMD ["a  b", "c"]']
    changes = [f"--change={setting}" for setting in [*settings, "WORKDIR /usr"]]
    run(runtime.name, "commit", *changes, "draft", "localhost/greeter").ok()
    run(runtime.name, "rm", "draft").ok()
    for flags, arguments in [
        ([], []),
        (["-e", "A=1", "--workdir", "/tmp"], ["-d", ""]),
        (["--entrypoint", "echo"], ["x"]),
    ]:
        command = [runtime.name, "run", "--rm", *flags, "localhost/greeter", *arguments]
        assert run(kith.mpiexec, "-n", 2, *command).ok().stdout == run(*command).ok().stdout * 2


def test_without_rm_the_containers_stay(kith, runtime):
    result = run(kith.mpiexec, "-n", 2, runtime.name, "run", IMAGE, "sh", "-c", "exit 3")
    left = run(runtime.name, "ps", "--all", "--quiet").ok().stdout.split()
    run(runtime.name, "rm", "--force", *left).ok()
    assert (result.status, len(left)) == (3, 2)
