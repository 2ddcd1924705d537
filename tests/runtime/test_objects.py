"""What holds for handles and objects in numbers that the other tests do not reach."""

import re
import shutil
from pathlib import Path

import pytest

from support.harness import run_privately

HERE = Path(__file__).parent


def test_a_handle_comes_back_only_after_33_million_others(kith):
    between = int(kith.job(1, kith.compile(HERE / "wrapping.c")).ok().stdout)
    assert 2**25 - 2 * 31 <= between < 2**26


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind counts the instructions")
def test_ten_times_the_objects_take_about_ten_times_the_instructions(kith, tmp_path):
    program = kith.compile(HERE / "many_objects.c", flags=["-O0"])
    callgrind = ["valgrind", "--tool=callgrind", "--dump-before=mark", "--callgrind-out-file=out"]
    jobs = run_privately(*callgrind, program, cwd=tmp_path, timeout=300).ok().stdout.split()

    def instructions(dump):
        return int(re.search(r"^totals: (\d+)", (tmp_path / f"out.{dump}").read_text(), re.M)[1])

    growth = {job: instructions(3 * n + 3) / instructions(3 * n + 2) for n, job in enumerate(jobs)}
    assert len(growth) == 10
    assert {job: times for job, times in growth.items() if not 5 < times < 15} == {}
