"""Jobs in two guests that share a region: with containers, with the host, and with mishaps."""

import secrets
import time

import pytest

from support.guests import Guests, Machine, wait_until
from support.harness import ISOLATE
from support.regions import (
    LEAN,
    MIB,
    blank,
    is_empty,
    routes_of,
    space,
    verdict_of,
    window_that_fills,
)

REPORT = {"KITH_REPORT": "routes"}
IMPATIENT = {"KITH_IVSHMEM_TIMEOUT": 5}


@pytest.fixture(scope="module")
def region(memory_folder):
    return blank(memory_folder / "common", 8 * MIB)


@pytest.fixture(scope="module")
def guests(memory_folder, region):
    """Each also has a region of its own, which comes first, and blank persistent memory."""
    pmem = blank(memory_folder / "pmem", 32 * MIB)
    machines = [
        Machine(ivshmem=[blank(memory_folder / name, MIB), region], pmem=pmem)
        for name in ("first", "second")
    ]
    with Guests(*machines) as started:
        yield started


def start_ranks(guests, homes, *command, env):
    """A job with no launcher. Each home is a guest or the host, and its own settings."""
    name = secrets.token_hex()
    secret = guests.shared / name
    secret.write_text(secrets.token_hex())
    server = f"{guests[0].address}:{20000 + len(list(guests.shared.iterdir()))}"
    env = env | {"KITH_SERVER": server, "KITH_SECRET_FILE": secret, "KITH_SIZE": len(homes)}
    return [
        home.start(*command, env=env | settings | {"KITH_RANK": rank})
        for rank, (home, settings) in enumerate(homes)
    ]


def test_kith_info(kith, guests):
    info = kith.path / "bin/kith-info"
    found = verdict_of(guests[0].run(info, "--local", "--json"))
    assert found["usable"] and "resource2 is read at" in found["reason"]
    pairs = guests.hydra([1, 1], info).ok().stdout
    assert "across machines   ivshmem" in pairs


def test_containers_inside_the_guests(guests, tenant):
    """Ranks 2 and 5 are each in a container."""
    script = f'[ $((PMI_RANK % 3)) = 2 ] && set -- "{ISOLATE}" --share-network "$@"; exec "$@"'
    result = guests.hydra([3, 3], "sh", "-c", script, "sh", tenant, 100000, env=REPORT).ok()
    routes = routes_of(result)
    assert [routes[0, rank][0] for rank in range(1, 6)] == ["shm+cma", "shm"] + 3 * ["ivshmem"]
    assert [routes[5, rank][0] for rank in range(5)] == 3 * ["ivshmem"] + 2 * ["shm"]
    assert f"through {guests[0].ivshmem[1]}/resource2" in routes[0, 3][1]
    assert result.stdout.count("direct ready") == 6


def test_a_container_takes_the_device_as_a_volume(guests, tenant):
    script = f'mount --bind {guests[0].ivshmem[1]} /mnt; mount -o remount,bind,ro /sys; exec "$0"'
    container = ["unshare", "--mount", "sh", "-ec", script, tenant]
    result = guests.hydra([1, 1], *container, env=REPORT | {"KITH_IVSHMEM": "/mnt"}).ok()
    assert "through /mnt," in routes_of(result)[0, 1][1]


def test_a_process_on_the_host_joins_through_the_file(guests, tenant, region):
    homes = [(guests[0], {}), (guests.host, {"KITH_IVSHMEM": region})]
    for rank, running in enumerate(start_ranks(guests, homes, tenant, 100000, env=REPORT)):
        result = running.wait().ok()
        assert routes_of(result)[rank, 1 - rank][0] == "ivshmem" and "direct" in result.stdout


def test_different_regions_fall_to_the_network(guests, tenant):
    result = guests.hydra([1, 1], tenant, env=REPORT | {"KITH_IVSHMEM": guests[0].ivshmem[0]}).ok()
    for pair in [(0, 1), (1, 0)]:
        route, reasons = routes_of(result)[pair]
        assert route == "tcp" and "no ivshmem: the ranks have different regions" in reasons


def test_another_device_is_not_touched(kith, guests):
    network_card = {"KITH_IVSHMEM": "/sys/bus/pci/devices/0000:00:08.0/resource4"}
    found = verdict_of(
        guests[0].run(kith.path / "bin/kith-info", "--local", "--json", env=network_card)
    )
    assert not found["usable"] and "not the resource2 of an ivshmem device" in found["reason"]


def test_a_blank_dax_device_is_taken_only_by_name(guests, tenant):
    device = guests.enable_dax()
    unnamed = guests.hydra([1, 1], tenant, env=REPORT).ok()
    assert "/resource2" in routes_of(unnamed)[0, 1][1]
    pmem = guests[0].machine.pmem
    assert not any(pmem.read_bytes()[2 * MIB : 3 * MIB])
    named = guests.hydra([1, 1], tenant, env=REPORT | {"KITH_IVSHMEM": device}).ok()
    assert f"through {device}" in routes_of(named)[0, 1][1]
    assert pmem.read_bytes()[2 * MIB :].startswith(b"KITHVM")


def start_tenant(guests, tenant, homes, window, env):
    """Returns the ranks, once they are at work, and the file that stops them."""
    stop_file = guests.shared / secrets.token_hex()
    ranks = start_ranks(guests, homes, tenant, window, stop_file, env=env)
    for rank in ranks:
        rank.wait_for("direct ready" if window else "ready")
    return ranks, stop_file


def in_both(guests):
    return [(guest, {"KITH_IVSHMEM": guest.ivshmem[1]}) for guest in guests]


def test_a_killed_rank_is_seen_from_the_other_guest(kith, guests, tenant, region):
    (first, second), _ = start_tenant(guests, tenant, in_both(guests), MIB, {})
    guests[1].run("kill", "-KILL", second.so_far().stdout.split()[1]).ok()
    assert first.wait().status != 0
    wait_until(lambda: is_empty(kith, region), "the region to be free")


def test_a_stopped_rank_and_paused_guests_are_waited_for(guests, tenant):
    env = IMPATIENT | {"KITH_ROUTES": "ivshmem"}
    ranks, stop_file = start_tenant(guests, tenant, in_both(guests), MIB, env)
    pid = ranks[1].so_far().stdout.split()[1]
    guests[1].run("kill", "-STOP", pid).ok()
    time.sleep(3 * IMPATIENT["KITH_IVSHMEM_TIMEOUT"])
    guests[1].run("kill", "-CONT", pid).ok()
    for guest in guests:
        guest.pause()
    time.sleep(2 * IMPATIENT["KITH_IVSHMEM_TIMEOUT"])
    for guest in guests:
        guest.resume()
    stop_file.touch()
    for rank in ranks:
        rank.wait().ok()


def test_a_paused_guest_resumes_beside_the_next_owner(kith, guests, tenant, region):
    (survivor, sleeper), _ = start_tenant(guests, tenant, in_both(guests), MIB // 2, IMPATIENT)
    guests[1].pause()
    try:
        assert "rank 1 was silent" in survivor.wait().stderr
        homes = [in_both(guests)[0], (guests.host, {"KITH_IVSHMEM": region})]
        heirs, stop_file = start_tenant(guests, tenant, homes, 2 * MIB, {})
    finally:
        guests[1].resume()
    assert sleeper.wait().status != 0
    stop_file.touch()
    for heir in heirs:
        heir.wait().ok()
    wait_until(lambda: is_empty(kith, region), "the region to be free")


def test_the_job_after_a_killed_guest_gets_the_whole_region(kith, guests, tenant, region):
    whole = window_that_fills(kith, region)
    (survivor, _), _ = start_tenant(guests, tenant, in_both(guests), whole, LEAN | IMPATIENT)
    assert space(kith, region)[1] == 0
    guests[1].kill()
    guests[1].boot()
    result = survivor.wait()
    assert result.status != 0

    ranks, stop_file = start_tenant(guests, tenant, in_both(guests), whole, LEAN)
    assert space(kith, region)[:2] == (1, 0)
    stop_file.touch()
    for rank in ranks:
        rank.wait().ok()
    assert is_empty(kith, region)


def test_a_guest_without_real_atomics_leaves_the_region_alone(kith, memory_folder):
    machine = Machine([blank(memory_folder / "lone", MIB)], qemu_arguments=["-smp", "1,maxcpus=1"])
    with Guests(machine) as lone:
        found = verdict_of(lone[0].run(kith.path / "bin/kith-info", "--local", "--json"))
    assert not found["usable"] and "not atomic between guests" in found["reason"]
