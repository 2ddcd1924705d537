"""The ofi route on libfabric's software providers, and on a stand-in for those of adapters.

`ci/test rdma` runs every MPI test over it."""

import json
import re
from pathlib import Path

import pytest

from support.harness import ROOT, build_cached, run_privately
from support.ofi import require_ofi
from support.outcome import REPORT, everywhere, routes
from support.sysfs import Sysfs

HERE = Path(__file__).parent
NO_MEMORY = REPORT | {"KITH_ROUTES": "ofi,tcp"}
LOW_EAGER_LIMIT = {"KITH_EAGER_LIMIT": "32K"}
LARGEST = 3000001
ADAPTERS = {
    "psm": ("qib", "ib_qib"),
    "psm2": ("hfi1_", "hfi1"),
    "opx": ("hfi1_", "hfi1"),
    "efa": ("rdmap", "efa"),
    "cxi": ("cxi", "cxi_ss1"),
}


@pytest.fixture(scope="module")
def talk(kith):
    require_ofi(kith)
    return kith.compile(HERE / "talk.c")


@pytest.fixture
def adapters(talk, tmp_path):
    """The environment of a machine with two adapters, which the stand-in drives."""
    script = HERE / "stand_in.map"
    flags = ["-shared", "-fPIC", f"-Wl,--version-script={script}"]
    library = build_cached("cc", HERE / "stand_in.c", flags, [script, HERE / "stand_in_cache.h"])

    def install(provider):
        env = NO_MEMORY | {"KITH_OFI_LIBRARY": library, "STAND_IN_PROVIDER": provider}
        if provider not in ADAPTERS:
            return env | {"KITH_OFI_PROVIDERS": provider}
        name, driver = ADAPTERS[provider]
        sysfs = Sysfs(tmp_path)
        for index in range(2):
            sysfs.foreign(f"{name}{index}", driver, f"0000:0{index}:00.0")
        return env | {"KITH_SYSFS_ROOT": tmp_path}

    return install


def pair(kith, talk, first, second, env):
    """Two ranks, each with some variables of its own."""
    return kith.launch(*["-n", 1, "env", *first, talk, ":", "-n", 1, "env", *second, talk], env=env)


def device_of(result, rank):
    return re.search(rf"route {rank} -> \d+ ofi .*? on (\w+)", result.stderr)[1]


def counts(result):
    lines = re.findall(r"counted (\d+) (\d+) (\d+)", result.stdout)
    assert len(lines) == 2
    return [tuple(map(int, line)) for line in lines]


def test_software_is_taken_only_if_asked_for(kith, talk):
    assert routes(kith.job(2, talk, env=NO_MEMORY).ok()) == everywhere("tcp", 2)
    assert routes(kith.job(2, talk, env=REPORT | {"KITH_ROUTES": "ofi"}).ok()) == everywhere(
        "ofi", 2
    )


def test_every_mode_of_sending(kith, talk):
    kith.job(2, kith.compile(ROOT / "tests/mpi/p2p/modes.c"), env={"KITH_ROUTES": "ofi"}).ok()


@pytest.mark.parametrize("provider", ADAPTERS)
def test_an_adapter_is_chosen_by_itself(kith, talk, adapters, provider):
    result = kith.job(2, talk, env=adapters(provider)).ok()
    assert routes(result) == everywhere("ofi", 2)
    name = ADAPTERS[provider][0]
    assert [device_of(result, rank) for rank in (0, 1)] == [f"{name}0", f"{name}1"]
    for injected, copied, direct in counts(result):
        assert injected > 0 and copied < 100000 and direct == LARGEST


def test_a_provider_that_needs_every_buffer_registered(kith, talk, adapters):
    result = kith.job(2, talk, env=adapters("strict")).ok()
    assert all(copied > LARGEST and direct == 0 for _, copied, direct in counts(result))


@pytest.mark.parametrize(
    ("provider", "limits"),
    [
        ("efa", ""),
        ("cxi", "without_guard_pages"),
        ("efa", "without_userfaultfd"),
        ("cxi", "without_userfaultfd"),
        ("opx", "without_userfaultfd"),
    ],
)
def test_a_provider_keeps_no_replaced_pages(kith, adapters, provider, limits):
    """Docker's seccomp profile refuses userfaultfd."""
    program = kith.compile(ROOT / "tests/verbs/fresh_pages.c")
    result = kith.job(2, program, *limits.split(), env=adapters(provider) | LOW_EAGER_LIMIT).ok()
    assert routes(result) == everywhere("ofi", 2)
    assert any(direct for *_, direct in counts(result))


def test_a_provider_keeps_what_has_not_changed(kith, adapters):
    program = kith.compile(ROOT / "tests/verbs/counting.c")
    kith.job(2, program, "settling", env=adapters("efa") | LOW_EAGER_LIMIT).ok()


def test_without_a_monitor_no_buffer_of_the_programs_is_posted(kith, talk, adapters):
    result = pair(kith, talk, [], ["STAND_IN_OLD=1"], adapters("efa")).ok()
    assert all(copied > LARGEST and direct == 0 for _, copied, direct in counts(result))


def test_the_users_monitor_is_used(kith, talk, adapters):
    env = adapters("cxi") | {"FI_MR_CACHE_MONITOR": "kdreg2", "STAND_IN_OLD": 1}
    assert all(direct == LARGEST for *_, direct in counts(kith.job(2, talk, env=env).ok()))


def test_a_device_that_will_not_open_gives_way(kith, talk, adapters):
    result = pair(
        kith, talk, ["STAND_IN_BROKEN=0"], ["KITH_RDMA_DEVICES=cxi0"], adapters("cxi")
    ).ok()
    assert (device_of(result, 0), device_of(result, 1)) == ("cxi1", "cxi0")


def test_an_unreachable_peer_gets_tcp(kith, talk, adapters):
    env = adapters("efa") | {"KITH_FABRIC_TIMEOUT": 1, "KITH_RDMA_DEVICES": "rdmap1"}
    result = pair(kith, talk, [], ["STAND_IN_DEAF=1"], env).ok()
    assert routes(result) == everywhere("tcp", 2)
    assert result.stderr.count("warning") == 1
    assert len(re.findall(r"no ofi: efa on rdmap1.*nothing came through", result.stderr)) == 2


@pytest.mark.parametrize(
    ("variable", "reason"),
    [
        ("KITH_OFI_LIBRARY=/absent.so", "on rank 1, cannot load libfabric"),
        ("KITH_OFI_LIBRARY=libm.so.6", "is not libfabric"),
        ("KITH_OFI_PROVIDERS=absent", "no reliable endpoint"),
        ("KITH_OFI_PROVIDERS=sockets", "has no like on the other rank"),
        ("KITH_OFI_PROVIDERS=", "rank 1 has no adapter"),
    ],
)
def test_the_report_says_why_not(kith, talk, variable, reason):
    result = pair(kith, talk, [], [variable], NO_MEMORY | {"KITH_OFI_PROVIDERS": " TCP, "}).ok()
    assert routes(result) == everywhere("tcp", 2)
    assert reason in result.stderr


def test_no_data_takes_tcp_if_that_is_ruled_out(kith, talk):
    result = kith.job(2, talk, env={"KITH_ROUTES": "ofi", "KITH_OFI_LIBRARY": "/absent.so"})
    assert result.status != 0
    assert re.search(r"no ofi connection to rank \d: .*cannot load libfabric", result.stderr)


def test_a_providers_error_ends_the_job(kith, talk, adapters):
    env = adapters("cxi") | {"KITH_RDMA_DEVICES": "cxi1"}
    result = pair(kith, talk, [], ["STAND_IN_DEAF=1", "STAND_IN_AFTER=50"], env)
    assert result.status != 0
    assert re.search(r"rank 1.*no ofi connection to rank 0: cxi on cxi1.*No route", result.stderr)


def test_kith_info(kith, adapters):
    def verdict(env):
        result = run_privately(kith.path / "bin/kith-info", "--local", "--json", env=env).ok()
        return json.JSONDecoder().raw_decode(result.stdout)[0]["routes"]["ofi"]

    env = adapters("efa")
    found = verdict(env)
    assert found["usable"] and "efa on rdmap0" in found["reason"]
    found = verdict(env | {"KITH_OFI_LIBRARY": "/absent.so"})
    assert not found["usable"] and "KITH_OFI_LIBRARY" in found["remedy"]
    found = verdict(env | {"STAND_IN_BROKEN": 0, "KITH_RDMA_DEVICES": "rdmap0"})
    assert not found["usable"] and "fi_domain failed" in found["reason"]
