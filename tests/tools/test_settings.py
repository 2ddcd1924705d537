import re
from pathlib import Path

import pytest

from support.harness import ROOT, compile_unit, run

HERE = Path(__file__).parent


def load(**env):
    return run(compile_unit(HERE / "print_settings.c"), env=env)


def values(**env):
    return dict(line.split("=", 1) for line in load(**env).ok().stdout.splitlines())


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("tcp", "self tcp"),
        ("shm", "self shm"),
        ("shm+cma", "self shm cma"),
        ("self", "self"),
        (" TCP ,\tShm,\r\n", "self shm tcp"),
        (",", "self shm cma tcp"),
    ],
)
def test_routes(text, allowed):
    assert values(KITH_ROUTES=text)["allowed"] == allowed


@pytest.mark.parametrize(
    ("text", "number"),
    [("0", 0), ("010", 10), (" 64k\r", 65536), ("3 MiB", 3 << 20), ("1gb", 1 << 30), ("7B", 7)],
)
def test_numbers(text, number):
    assert values(KITH_EAGER_LIMIT=text)["KITH_EAGER_LIMIT"] == str(number)


def test_text_loses_only_outer_blanks():
    assert values(KITH_DIR=" /A b \r")["KITH_DIR"] == "/A b"


@pytest.mark.parametrize("empty", ["", " \r"])
def test_empty_means_default(empty):
    defaults = values()
    assert values(**dict.fromkeys(defaults, empty)) == defaults


@pytest.mark.parametrize(
    ("name", "text", "hint"),
    [
        ("KITH_ROUTES", "shm,tpc", "'tpc'"),
        ("KITH_ROUTES", "sh", "shm+cma"),
        ("KITH_ROUTES", "x" * 1000, "tcp"),
        ("KITH_REPORT", "1", "routes"),
        ("KITH_CONNECT_TIMEOUT", "0", "from 1 to"),
        *(
            ("KITH_EAGER_LIMIT", text, "from 0 to 1073741824")
            for text in ["-1", "k", "1.5M", "2G", "1T", "0x10", "9" * 30, "17179869184G", "1 2"]
        ),
    ],
    ids=lambda word: word[:20],
)
def test_bad_value_is_explained(name, text, hint):
    result = load(**{name: text})
    assert result.status == 1
    assert name in result.stderr and hint in result.stderr


def test_unknown_names_get_a_warning():
    result = load(KITH_ROUTE="tcp", KITH_DIRS="/", KITH_JOB_X="1", KITH_DIR="/", KITHARA="1").ok()
    assert sorted(re.findall(r"KITH\w*", result.stderr)) == ["KITH_DIRS", "KITH_ROUTE"]


def test_docs_list_exactly_the_table():
    listed = re.findall(r"^\| `(KITH_\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name for name in values() if name.startswith("KITH_"))


def test_bad_value_stops_a_job(kith):
    result = kith.job(2, kith.compile(HERE / "findmpi/hello.c"), env={"KITH_ROUTES": "tpc"})
    assert result.status != 0
    assert "KITH_ROUTES" in result.stderr and "'tpc'" in result.stderr


def test_unknown_name_does_not_stop_a_job(kith):
    result = kith.job(2, kith.compile(HERE / "findmpi/hello.c"), env={"KITH_ROUTE": "tcp"}).ok()
    assert "KITH_ROUTE is not a setting" in result.stderr


def test_unknown_name_of_some_ranks_is_reported_once(kith):
    hello = kith.compile(HERE / "findmpi/hello.c")
    result = kith.launch("-n", 1, hello, ":", "-n", 2, "env", "KITH_ROUTE=tcp", hello).ok()
    assert result.stderr.count("KITH_ROUTE is not a setting") == 1, result
