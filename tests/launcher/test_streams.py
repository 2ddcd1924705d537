"""Standard input, output and errors."""

import hashlib
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from launcher.helpers import PATIENCE, read_until, running
from support.harness import run


def python(text):
    start = "import os, sys, time; rank = os.environ['KITH_JOB_RANK'].encode()\n"
    return [sys.executable, "-Sc", start + text]


def test_input_reaches_a_slow_rank_0_once(mpiexec):
    data = random.Random(1).randbytes(1_000_000) * 100
    result = mpiexec("-l", "-n", 3, "sh", "-c", "sleep 0.3; md5sum", stdin=data).ok()
    sums = [line.split()[1] for line in sorted(result.stdout.splitlines())]
    assert sums == [hashlib.md5(given).hexdigest() for given in (data, b"", b"")]


@pytest.mark.parametrize("closing", ["<&-", "<&- >&- 2>&-"])
def test_closed_streams(kith, rank, closing):
    job = [kith.mpiexec, "-n", 2, rank, "start", "run=cat", "say=done", "finish"]
    result = run("sh", "-c", f'exec "$@" {closing}', "sh", *job, timeout=PATIENCE).ok()
    assert result.stdout == ("" if ">" in closing else "done\n" * 2)


def test_output_and_errors_stay_apart(mpiexec):
    result = mpiexec("-n", 2, "sh", "-c", "echo out; echo error >&2").ok()
    assert (result.stdout, result.stderr) == ("out\n" * 2, "error\n" * 2)


@pytest.mark.parametrize("flag", ["-l", "--tag-output", "-prepend-rank"])
def test_tags(mpiexec, flag):
    say = r"printf 'a\n\nb'; sleep 0.1; printf 'c\nd'; echo e >&2"
    result = mpiexec(flag, "-n", 2, "sh", "-c", say).ok()
    expected = [f"[{rank}] {line}" for rank in (0, 1) for line in ("", "a", "bc", "d")]
    assert sorted(result.stdout.splitlines()) == expected
    assert sorted(result.stderr.splitlines()) == ["[0] e", "[1] e"]


@pytest.mark.parametrize(
    ("length", "lines", "piece", "pause"),
    [(70, 20000, 4096, 0), (3_000_000, 3, 50_000, 0), (9, 2, 4, 0.1)],
    ids=["short", "long", "slow"],
)
def test_lines_never_mix(kith, length, lines, piece, pause):
    """Odd ranks write to their errors, and both streams end in one pipe."""
    write = python(f"""
text = (rank * {length} + b"\\n") * {lines}
for at in range(0, len(text), {piece}):
    os.write(1 + int(rank) % 2, text[at : at + {piece}])
    if {pause}: time.sleep({pause})
""")
    with running(kith.mpiexec, "-n", 4, *write, stderr=subprocess.STDOUT) as job:
        output = job.communicate(timeout=60)[0].splitlines()
    kinds = Counter((len(line), line[:1], line.count(line[:1])) for line in output)
    assert kinds == {(length, b"%d" % rank, length): lines for rank in range(4)}


def test_last_lines_without_a_newline_stay_apart(mpiexec):
    assert mpiexec("-n", 3, "printf", "end").ok().stdout == "end\nend\nend"


def test_an_unfinished_line_does_not_hold_up_the_job(mpiexec, rank):
    first = ["@0", "run=printf working; sleep 0.2", "@all", "exchange=1"]
    flood = ["@1", "run=yes | head -n 1000000", "@all", "finish"]
    result = mpiexec("-n", 2, rank, "start", *first, *flood, timeout=PATIENCE).ok()
    assert Counter(result.stdout.splitlines()) == {"working": 1, "y": 1000000}


@pytest.mark.parametrize("others", [[], [":", "true"]])
def test_a_prompt_appears(kith, others):
    with running(kith.mpiexec, "sh", "-c", "printf 'n? '; read n; echo got $n", *others) as job:
        assert read_until(job.stdout, b"n? ") == b"n? "
        assert job.communicate(b"5\n", timeout=PATIENCE)[0] == b"got 5\n"


@pytest.mark.parametrize("others", [[], [":", "true"]])
def test_binary_output_is_unchanged(kith, others):
    data = random.Random(2).randbytes(3_000_000) + bytes(1_000_001)
    with running(kith.mpiexec, "cat", *others) as job:
        assert job.communicate(data, timeout=PATIENCE)[0] == data


def test_binary_output_of_several_ranks_gains_no_bytes(mpiexec):
    assert mpiexec("-n", 3, "head", "-c", 100001, "/dev/zero").ok().stdout == "\0" * 300003


def test_a_reader_that_leaves_ends_the_job_quietly(kith):
    with running(kith.mpiexec, "-n", 3, "yes") as job:
        read_until(job.stdout, b"y\n")
        job.stdout.close()
        assert (job.wait(PATIENCE), job.stderr.read()) == (141, b"")
        assert job.all_gone()


def test_a_full_disk_is_a_failure(kith):
    with open("/dev/full", "w") as full, running(kith.mpiexec, "echo", "lost", stdout=full) as job:
        assert job.wait(PATIENCE) == 1
        assert b"No space left" in job.stderr.read()


def test_a_slow_nonblocking_reader_loses_nothing(kith):
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    with running(kith.mpiexec, "-n", 2, "seq", 18000, stdout=sink) as job, open(source) as output:
        os.close(sink)
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(1.5)
        assert Counter(output.read().split()) == {str(n): 2 for n in range(1, 18001)}
        assert job.wait(PATIENCE) == 0


def test_a_stalled_reader_does_not_stop_the_timeout(kith):
    with running(kith.mpiexec, "--timeout", 0.3, "-n", 2, "yes") as job:
        assert job.wait(PATIENCE) == 124
        assert b"timeout" in job.stderr.read()


def test_a_stalled_reader_does_not_stop_a_signal(kith):
    with running(kith.mpiexec, "-n", 2, "yes", stderr=subprocess.STDOUT) as job:
        read_until(job.stdout, b"y\n")
        job.terminate()
        assert job.wait(PATIENCE) == 143


@pytest.mark.parametrize("child", ["cat <&3", "yes >&2 & cat <&3; kill $!"])
def test_a_background_child_does_not_hold_mpiexec_and_loses_no_output(kith, child):
    start = f"exec 3<&0; ({child}) & echo done"
    with running(kith.mpiexec, "sh", "-c", start, stderr=subprocess.DEVNULL) as job:
        assert job.wait(PATIENCE) == 0
        job.stdin.write(b"late\n")
        job.stdin.close()
        assert job.stdout.read() == b"done\nlate\n"
        assert job.all_gone()


def test_the_verdict_has_a_line_of_its_own(mpiexec):
    result = mpiexec("sh", "-c", "printf oops >&2; exit 3")
    assert result.stderr == "oops\nmpiexec: rank 0 (sh) exited with status 3\n"
