"""Host lists, and the commands with which mpiexec hands jobs over. No launcher is run here."""

import shlex
import shutil

import pytest

from support.harness import run

TRUE = shutil.which("true")
PROGRAMS = {"slurm": "srun", "prrte": "prterun", "hydra": "mpiexec.hydra"}


@pytest.fixture
def mpiexec(kith, tmp_path):
    """Runs mpiexec with only `launchers` on PATH."""

    def start(*arguments, launchers=("hydra",), **env):
        folder = tmp_path / ("bin-" + "-".join(launchers))
        if not folder.exists():
            folder.mkdir()
            for launcher in launchers:
                (folder / PROGRAMS[launcher]).symlink_to(TRUE)
        job = "7" if "slurm" in launchers else ""
        settings = [f"{name}={value}" for name, value in env.items()]
        return run(
            "env",
            "-i",
            f"PATH={folder}",
            f"SLURM_JOB_ID={job}",
            *settings,
            kith.mpiexec,
            *arguments,
        )

    return start


def handed(result):
    return shlex.split(result.ok().stdout)[2:]


def assert_refused(result, text):
    assert (result.status, result.stdout) == (2, ""), result
    assert text in result.stderr


@pytest.fixture
def hostfile(mpiexec, tmp_path):
    def start(content, *flags):
        (tmp_path / "hosts").write_bytes(content)
        return mpiexec("--dry-run", "--abi", "none", "-hostfile", tmp_path / "hosts", *flags, TRUE)

    return start


@pytest.mark.parametrize(
    "content",
    [
        b"a.b:2\nc_d:1\n",
        b"a.b slots=2\nc_d",
        b"a.b\nc_d\nA.B\n",
        b"# nodes\n\n  a.b\tSLOTS = 2 # two\n\nc_d#one\n",
        b"\xef\xbb\xbfa.b : 2 \r\n\r\nc_d\r\n",
        b"a.b max_slots=2\rc_d slots=1 max-slots=4\r",
    ],
)
def test_spellings_of_one_hostfile(hostfile, content):
    assert handed(hostfile(content)) == ["-hosts", "a.b:2,c_d:1", "-n", "3", TRUE]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (b"b:0", "'0' is not a number of slots"),
        (b"b:", "'' is not a number of slots"),
        (b"b slots=many", "'many' is not a number"),
        (b"b 4", "'4' is not slots=COUNT"),
        (b"b:2 slots=3", "the slots of b are given twice"),
        (b"b slots=3 max_slots=2", "b has more slots"),
        (b"-oProxyCommand=x", "'-oProxyCommand=x' is not a host's name"),
        (b"b;c", "'b;c' is not a host's name"),
        (b"b\0", "this is not plain text"),
        (b"b" * 5000, "a line has at most 4096"),
    ],
    ids=range(10),
)
def test_an_error_gives_the_line(hostfile, line, named):
    assert_refused(hostfile(b"a\r\n\r\n" + line + b"\r\n"), f"hosts, line 3: {named}")


def test_a_useless_hostfile_is_named(mpiexec, hostfile):
    assert_refused(hostfile(b"# nothing\n"), "names no host")
    assert_refused(mpiexec("-f", "/absent", TRUE), "cannot read /absent")
    assert_refused(mpiexec("-f", "/", TRUE), "cannot read /")
    assert_refused(hostfile(b"a max_slots=2", "-n", 3), "max_slots allow 2")
    assert_refused(hostfile(b"a", "-host", "b"), "b, which is not in")


def test_the_longest_hostfile(hostfile):
    lines = [b"node%d\n" % number for number in range(65537)]
    assert hostfile(b"".join(lines[:-1])).ok().stdout.split()[-2] == "65536"
    assert_refused(hostfile(b"".join(lines)), "at most 65536 hosts")


@pytest.mark.parametrize(
    ("flags", "hosts"),
    [
        ("-n 2", "a:2"),
        ("-n 4", "a:3,b:1"),
        ("-n 9", "a:6,b:3"),
        ("-ppn 4", "a:4,b:4"),
        ("--map-by ppr:1:node", "a:1,b:1"),
        ("--map-by NODE:oversubscribe", "a:1,b:1,a:1,b:1,a:1"),
        ("-host b", "b:2"),
    ],
)
def test_placement(hostfile, flags, hosts):
    assert handed(hostfile(b"a:3\nb:2", *flags.split()))[1] == hosts


@pytest.mark.parametrize(
    ("flags", "size"),
    [("-host localhost:2,127.0.0.1", 3), ("-host LOCALHOST -n 2", 2), ("-ppn 2", 2)],
)
def test_this_machine_alone_needs_no_launcher(mpiexec, flags, size):
    result = mpiexec(*flags.split(), "/bin/sh", "-c", "echo $KITH_JOB_SIZE", launchers=())
    assert result.ok().stdout.split() == [str(size)] * size


def test_without_a_launcher_it_says_what_to_install(mpiexec):
    result = mpiexec("-host", "localhost,far", TRUE, launchers=())
    assert result.status == 127
    assert all(text in result.stderr for text in ("far is another", "Slurm", "prterun", "hydra"))


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        (
            "slurm",
            "--mpi=pmi2 --kill-on-bad-exit --overcommit --export=ALL --input=0 "
            "--distribution=arbitrary --nodelist a,a,b --cpu-bind=sockets --label --ntasks=3 "
            "--chdir=/usr",
        ),
        (
            "prrte",
            "--host a:2,b:1 --map-by slot --bind-to package:overload-allowed --output tag -x * "
            "-n 3 --wdir /usr",
        ),
        ("hydra", "-hosts a:2,b:1 -bind-to socket -prepend-rank -n 3 -wdir /usr"),
    ],
)
def test_flags_are_translated(mpiexec, launcher, expected):
    text = 'it\'s $(x), "y"; *'
    flags = ["-np", 3, "-H", "a:2,b:2", "--bind-to", "socket", "-l", "-wdir", "/usr"]
    variables = ["-x", f"A={text}", "-genv", "B", "1", "-env", "B=2"]
    result = mpiexec("--dry-run", *flags, *variables, TRUE, text, "", launchers=[launcher])
    words = [word for word in handed(result) if word != "--allow-run-as-root"]
    takeover = [word.split("=")[0] for word in words[-7:-3]]
    assert takeover == ["LD_AUDIT", "MPIR_CVAR_BCAST_MIN_PROCS", "OMPI_MCA_hook", "OMPI_MCA_bml"]
    assert words[:-7] == [*expected.split(), "env", "--", "PWD=/usr", f"A={text}", "B=2"]
    assert words[-3:] == [TRUE, text, ""]


@pytest.mark.parametrize(
    ("launcher", "flags"),
    [
        ("slurm", "--bind-to l2cache"),
        ("slurm", "--map-by socket"),
        ("slurm", "-usize 9"),
        ("prrte", "-usize 9"),
        ("hydra", "--map-by slot:PE=2"),
    ],
)
def test_what_a_launcher_cannot_express_is_refused_by_name(mpiexec, launcher, flags):
    result = mpiexec("-H", "a", *flags.split(), TRUE, launchers=[launcher])
    assert_refused(result, flags.split()[0])


def test_the_choice_of_launcher(mpiexec):
    def chosen(*more, **env):
        result = mpiexec("--dry-run", "-H", "a", TRUE, *more, launchers=list(PROGRAMS), **env)
        return shlex.split(result.ok().stdout)[1].rpartition("/")[2]

    assert chosen() == "srun"
    assert chosen(SLURM_JOB_ID="") == chosen(":", TRUE) == "prterun"
    assert chosen(KITH_LAUNCHERS="Hydra") == "mpiexec.hydra"
    assert_refused(mpiexec("-H", "a", TRUE, ":", TRUE, launchers=["slurm"]), "':'")
