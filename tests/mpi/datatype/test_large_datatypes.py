import re
import shutil
from pathlib import Path

import pytest

from support.harness import run_privately

HEAVY = Path(__file__).parent / "heavy"


def test_past_2_gib(kith):
    kith.job(1, kith.compile(HEAVY / "past_2_gib.c")).ok()


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind counts the instructions")
def test_deep_nesting_costs_little_more_than_its_levels(kith, tmp_path):
    program = kith.compile(HEAVY / "nested.c")

    def instructions(levels):
        callgrind = ["valgrind", "--tool=callgrind", "--toggle-collect=measured*"]
        report = run_privately(*callgrind, program, levels, cwd=tmp_path).ok().stderr
        return int(re.search(r"Collected : (\d+)", report)[1])

    assert instructions(3000) < 15 * instructions(300)
