"""RDMA ports and virtual functions, on the /sys of machines that the tests cannot have."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

from support.harness import BUILD, ROOT, build_cached, run, run_privately
from support.sysfs import CONNECTX_6_VF, MELLANOX, Sysfs

HERE = Path(__file__).parent
V1, V2 = "IB/RoCE v1", "RoCE v2"
VF = (MELLANOX, CONNECTX_6_VF)
TWO_SOCKETS = {"HWLOC_SYNTHETIC": "package:2 numa:2 core:2 pu:1"}


@pytest.fixture
def sysfs(tmp_path):
    return Sysfs(tmp_path / "a [machine]")


@pytest.fixture
def other(tmp_path):
    return Sysfs(tmp_path / "other")


@pytest.fixture
def info(kith, sysfs):
    def start(*flags, **env):
        env = {"KITH_SYSFS_ROOT": sysfs.root, "KITH_ROUTES": "tcp"} | env
        return run_privately(kith.path / "bin/kith-info", "--local", *flags, env=env)

    return start


@pytest.fixture
def ports(info):
    def read(**env):
        found = json.loads(info("--json", **env).ok().stdout)["rdma_ports"]
        return {f"{port['device']}:{port['port']}".removesuffix(":1"): port for port in found}

    return read


@pytest.fixture(scope="module")
def print_ports():
    parts = [BUILD / "mpi/runtime/libkith_settings.a", BUILD / "locality/libkith_locality.a"]
    flags = [f"-I{ROOT}", f"-I{ROOT}/mpi", *parts, "-ldl"]
    program = build_cached("cc", HERE / "print_ports.c", flags, parts)
    return lambda *words, **env: (
        run(program, *words, env=TWO_SOCKETS | env).ok().stdout.splitlines()
    )


@pytest.fixture
def order(print_ports, sysfs):
    return lambda rank=0, near="", **env: print_ports(sysfs.root, rank, near, **env)


def usable(ports):
    return [name for name, port in ports.items() if port["usable"]]


def pick(port, *keys):
    return tuple(port[key] for key in keys)


def function(sysfs, bus, **more):
    return sysfs.function(f"0000:{bus:02x}:00.0", **more)


def test_no_adapter(ports, info):
    assert ports() == {}
    routes = json.loads(info("--json", KITH_ROUTES="verbs,ofi,tcp").ok().stdout)["routes"]
    for name in ["verbs", "ofi"]:
        assert not routes[name]["usable"] and routes[name]["remedy"]


def test_virtual_function_on_a_host(sysfs, ports, info):
    parent = function(sysfs, 0x3B)
    sysfs.roce("mlx5_0", parent, "10.0.0.1")
    sysfs.roce("mlx5_2", sysfs.function("0000:3b:00.2", model=(1, 1), parent=parent), "10.0.0.7")
    keys = "pci", "virtual_function", "parent", "gid", "gid_index", "interface"
    found = ports()
    assert pick(found["mlx5_0"], *keys[:3]) == ("0000:3b:00.0", False, None)
    expected = "0000:3b:00.2", True, "0000:3b:00.0", "::ffff:10.0.0.7", 3, "eth1"
    assert pick(found["mlx5_2"], *keys) == expected
    line = "mlx5_2:1, GID 3 ::ffff:10.0.0.7 (RoCE v2), a virtual function of 0000:3b:00.0"
    assert line in info().ok().stdout


@pytest.mark.parametrize(
    ("model", "virtual"),
    [
        (VF, True),
        ((MELLANOX, 0x1004), True),
        ((MELLANOX, 0x101B), False),
        ((0x8086, 0x1889), True),
        ((0x8086, 0x101C), False),
        ((0x1425, 0x6801), True),
        ((0x1425, 0x6401), False),
    ],
)
def test_a_guest_goes_by_the_model(sysfs, ports, model, virtual):
    sysfs.infiniband("mlx5_0", function(sysfs, 5, model=model))
    assert pick(ports()["mlx5_0"], "virtual_function", "parent") == (virtual, None)


def test_recorded_soft_roce(sysfs, ports):
    sysfs.replay(HERE / "soft-roce.sysfs")
    found = ports()
    keys = "usable", "software", "virtual_function", "parent", "gid"
    assert pick(found["rxe0"], *keys) == (True, True, True, "0000:01:00.0", "::ffff:10.0.1.1")
    assert pick(found["rxe1"], *keys) == (True, True, False, None, "::ffff:10.0.2.1")


def test_soft_roce_on_a_vlan(sysfs, ports):
    below = sysfs.interface("eth0", function(sysfs, 5, model=VF))
    sysfs.interface("eth0.7", lower=below)
    sysfs.port(sysfs.device("rxe0"), [("10.0.0.1", V2, "eth0.7")])
    assert pick(ports()["rxe0"], "virtual_function", "pci") == (True, "0000:05:00.0")


TABLE = [
    ("fe80::2", V1, "eth0"),
    ("fe80::2", V2, "eth0"),
    None,
    ("10.9.0.1", V2, "of-another"),
    ("169.254.0.9", V2, "eth0"),
    ("10.0.0.1", V1, "eth0"),
    ("2001:db8::1", V2, "eth0"),
    None,
    ("10.0.0.1", V2, "eth0"),
    ("10.1.0.1", V2, "eth0"),
]


@pytest.mark.parametrize(
    ("entries", "wish", "index"),
    [
        (10, "", 8),
        (8, "", 6),
        (4, "", 1),
        (1, "", 0),
        (10, " 5\r", 5),
        (10, "10.1.0.0/16", 9),
        (10, "10.0.0.1", 8),
        (10, "2001:DB8::/32", 6),
        (10, "2", None),
        (10, "10.2.0.0/16", None),
    ],
)
def test_gid(sysfs, ports, entries, wish, index):
    adapter = function(sysfs, 1)
    sysfs.interface("eth0", adapter)
    sysfs.port(sysfs.device("mlx5_0", adapter), TABLE[:entries])
    port = ports(KITH_RDMA_GID=wish)["mlx5_0"]
    assert pick(port, "usable", "gid_index") == (index is not None, index)
    assert index is not None or "KITH_RDMA_GID" in port["reason"]


def test_iwarp_goes_by_its_interface(sysfs, ports):
    device = sysfs.device("siw0", node_type="4: RNIC")
    sysfs.write(device / "parent", "lo")
    sysfs.port(device, ["200:0:1::"])
    assert pick(ports()["siw0"], "kind", "gid") == ("iWARP", "::ffff:127.0.0.1")


def test_what_makes_a_port_unusable(sysfs, ports):
    sysfs.infiniband("no_guid", function(sysfs, 1), gid="fe80::")
    sysfs.infiniband("unmanaged", function(sysfs, 2), state="2: INIT")
    sysfs.infiniband("disabled", function(sysfs, 3, model=VF), state="1: DOWN")
    sysfs.infiniband("outcast", function(sysfs, 4), keys=[0, 0x8000])
    sysfs.port(sysfs.device("no_address", function(sysfs, 5)), [None, None])
    sysfs.port(sysfs.device("no_node", function(sysfs, 6), node=False), ["10.0.0.1"])
    found = ports()
    assert usable(found) == ["no_guid"] and next(iter(found)) == "no_guid"
    remedies = {
        "unmanaged": "opensm",
        "disabled": "state enable",
        "outcast": "partition",
        "no_address": "IP address",
        "no_node": "--device /dev/infiniband",
    }
    for name, remedy in remedies.items():
        assert remedy in found[name]["remedy"]


def test_foreign_fabrics_are_known_by_their_drivers(sysfs, ports):
    drivers = {"opap1s0": "hfi1", "ibp2s0": "ib_qib", "rdmap3s0": "efa", "cxi0": "cxi_ss1"}
    for bus, (name, driver) in enumerate(drivers.items()):
        sysfs.foreign(name, driver, f"0000:0{bus}:00.0")
    found = ports()
    assert [found[name]["kind"] for name in drivers] == ["Omni-Path", "QLogic", "EFA", "Slingshot"]
    assert sorted(usable(found)) == sorted(drivers)


def test_reach_then_speed_then_distance(sysfs, order):
    sysfs.run_on("0")
    sysfs.interface("soft")
    sysfs.port(sysfs.device("a_software"), [("10.0.0.1", V2, "soft")], rate=400)
    sysfs.roce("b_link_local", function(sysfs, 1), "fe80::5", rate=400)
    sysfs.infiniband("c_slowest", function(sysfs, 2), rate=2.5)
    sysfs.infiniband("d_slow", function(sysfs, 3), rate=10)
    sysfs.infiniband("e_other_socket", function(sysfs, 4, cpus="4-5"))
    sysfs.infiniband("f_other_node", function(sysfs, 5, cpus="2-3"))
    sysfs.infiniband("g_near", function(sysfs, 6, cpus="0-1"))
    assert [name[0] for name in order()] == list("gfedcba")
    sysfs.run_on("5")
    assert order()[0] == "e_other_socket"


@pytest.mark.parametrize("gpu", ["0000:1a:00.0", "00000000:1A:00.0", "1a:00.0"])
def test_nearest_to_a_gpu(sysfs, order, gpu):
    switch = "pci0000:10/0000:10:00.0/0000:11:00.0"
    function(sysfs, 0x1A, bridges=f"{switch}/0000:12:00.0", cpus="0-1")
    places = {
        "a_other_socket": ("pci0000:80/0000:80:00.0", "4-5"),
        "b_other_root": ("pci0000:20/0000:20:00.0", "0-1"),
        "c_same_root": ("pci0000:10/0000:10:01.0", "0-1"),
        "d_same_switch": (f"{switch}/0000:12:01.0", "0-1"),
    }
    for bus, (name, (bridges, cpus)) in enumerate(places.items()):
        sysfs.infiniband(name, function(sysfs, 0x30 + bus, bridges=bridges, cpus=cpus))
    sysfs.run_on("4")
    assert order(near=gpu) == list(places)[::-1]


def test_ranks_are_spread_over_functions_and_adapters(sysfs, order):
    for adapter in range(2):
        parent = function(sysfs, adapter)
        for index in range(2):
            child = sysfs.function(f"0000:0{adapter}:00.{index + 1}", parent=parent)
            sysfs.infiniband(f"mlx5_{adapter}{index}", child)
    first = [order(rank)[0] for rank in range(16)]
    assert first[:4] == ["mlx5_00", "mlx5_10", "mlx5_01", "mlx5_11"]
    assert list(Counter(first).values()) == [4] * 4
    assert list(Counter(first[::2]).values()) == [2] * 4


@pytest.mark.parametrize(
    ("wish", "expected"),
    [
        ("MLX4_0:2 , absent,,mlx5_1\r\n", ["mlx4_0:2", "mlx5_1"]),
        ("mlx4_0", ["mlx4_0", "mlx4_0:2"]),
        ("eth1,0000:01:00.0", ["mlx5_10", "mlx5_1"]),
        ("02:00.0", ["mlx5_10"]),
        ("mlx5", []),
    ],
)
def test_named_devices(sysfs, ports, wish, expected):
    sysfs.roce("mlx5_1", function(sysfs, 1), "10.0.0.1")
    sysfs.roce("mlx5_10", function(sysfs, 2), "10.0.0.2")
    old = sysfs.device("mlx4_0", function(sysfs, 3))
    for number in (1, 2):
        sysfs.port(old, ["fe80::1"], number=number, layer="InfiniBand", rate=56)
    assert usable(ports(KITH_RDMA_DEVICES=wish)) == expected


@pytest.mark.parametrize(
    ("mine", "theirs", "wish", "expected"),
    [
        ([0xFFFF], [0x7FFF], "", "a@0 b@0"),
        ([0x7FFF, 0, 0x8005], [0x8009, 0x0005, 0x7FFF], "", "a@2 b@1"),
        ([0x8001, 0x8002], [0x8002, 0x8001], "", "a@0 b@1"),
        ([0xFFFF, 0x8012], [0x8012, 0xFFFF], "0X12", "a@1 b@0"),
        ([0xFFFF, 0x8012], [0x8012, 0xFFFF], "8012", "a@1 b@0"),
        ([0x7FFF, 0x8001], [0x7FFF, 0x8002], "", "no partition key in common"),
    ],
)
def test_partition_key(sysfs, other, print_ports, mine, theirs, wish, expected):
    sysfs.infiniband("a", function(sysfs, 1), keys=mine)
    other.infiniband("b", function(other, 1), keys=theirs)
    (line,) = print_ports(sysfs.root, other.root, KITH_RDMA_PKEY=wish)
    assert expected in line


def test_pairs_prefer_speed_and_then_one_subnet(sysfs, other, print_ports):
    for machine, host, subnets in [(sysfs, 1, [1, 2]), (other, 2, [2, 3])]:
        for subnet in subnets:
            machine.roce(f"fast{subnet}", function(machine, subnet), f"10.0.{subnet}.{host}")
        machine.roce("slow", function(machine, 9), f"10.0.9.{host}", rate=10)
    other.infiniband("other_kind", function(other, 8), rate=2.5)
    pairs = [line.replace("@0", "") for line in print_ports(sysfs.root, other.root)]
    assert pairs[:2] == ["fast2 fast2", "fast1 fast2"]
    assert (len(pairs), pairs[-1]) == (9, "slow slow")


@pytest.mark.parametrize(("address", "expected"), [("2001:db8::2", "a@0"), ("10.0.0.2", "version")])
def test_a_host_with_only_ipv6(sysfs, other, print_ports, address, expected):
    sysfs.roce("a", function(sysfs, 1), "2001:db8::1")
    other.roce("b", function(other, 1), address)
    assert expected in print_ports(sysfs.root, other.root)[0]


@pytest.fixture
def drive(sysfs):
    """Three functions, and the text of a config drive that tags them."""
    sysfs.roce("storage", function(sysfs, 1, model=VF), "10.0.1.1", mac="fa:16:3e:00:00:01")
    sysfs.roce("by_mac", function(sysfs, 2, model=VF), "10.0.2.1", mac="fa:16:3e:00:00:02")
    sysfs.infiniband("by_pci", function(sysfs, 3, model=VF))
    nic = {"type": "nic", "bus": "pci", "vf_trusted": False, "vlan": 1000}
    devices = [
        nic | {"address": "0000:02:00.0", "mac": "fa:16:3e:00:00:01", "tags": ["données"]},
        nic | {"address": "0000:09:00.0", "mac": "FA:16:3E:00:00:02", "tags": ["a", "mpi"]},
        nic | {"address": "0000:03:00.0", "mac": "fa:16:3e:00:00:03", "tags": ["mpi"]},
        {"type": "disk", "bus": "scsi", "address": "1:0:2:0", "serial": None, "tags": ["mpi"]},
    ]
    decoy = {"devices": [{"address": "0000:01:00.0", "tags": ["mpi"]}], "x": '"\\]}'}
    return json.dumps({"meta": decoy, "devices": devices, "launch_index": -1.5e3}, indent=1)


META_DATA = "mnt/config drive/openstack/latest/meta_data.json"
MOUNTED = r"/dev/sr0 /mnt/config\040drive iso9660 ro 0 0"


def test_a_mounted_config_drive(sysfs, drive, ports):
    assert len(usable(ports())) == 3
    sysfs.write(META_DATA, drive)
    sysfs.write("proc/self/mounts", MOUNTED)
    found = ports()
    assert sorted(usable(found)) == ["by_mac", "by_pci"]
    assert (found["by_mac"]["tags"], found["storage"]["tags"]) == (["a", "mpi"], ["données"])
    assert usable(ports(KITH_RDMA_TAG="données")) == ["storage"]
    assert usable(ports(KITH_RDMA_DEVICES="storage")) == ["storage"]


def test_a_named_config_drive(sysfs, drive, ports):
    assert "KITH_CONFIG_DRIVE" in ports(KITH_RDMA_TAG="a")["by_mac"]["remedy"]
    sysfs.write(META_DATA, "\ufeff" + drive.replace("\n", "\r\n"))
    folder = sysfs.root / "mnt/config drive"
    assert usable(ports(KITH_CONFIG_DRIVE=folder, KITH_RDMA_TAG=" A ")) == ["by_mac"]


BAD_DRIVES = {
    "empty": ("", "not a JSON object"),
    "cut in an escape": ('{"devices": [{"tags": ["\\u12', "not valid JSON"),
    "cut at a backslash": ('{"a": "\\', "not valid JSON"),
    "deep": ('{"a":' + "[" * 10**5, "not valid JSON"),
    "huge": (" " * 2**23, "at most 4 MiB"),
    "two objects": ('{}\n{"devices": []}', "not valid JSON"),
    "a zero byte": ('{}\0{"devices": []}', "not valid JSON"),
    "a bare word": ('{"a": nul}', "not valid JSON"),
    "UTF-16": ("".join(letter + "\0" for letter in '{"devices": []}'), "UTF-8"),
    "a list": ("[]", "not a JSON object"),
    "one device": ('{"devices": {"tags": ["mpi"]}}', '"devices" is not a list'),
    "a name for a device": ('{"devices": ["eth0"]}', "not an object"),
    "one tag": ('{"devices": [{"tags": "mpi"}]}', '"tags" is not a list'),
    "nested tags": ('{"devices": [{"tags": [["mpi"]]}]}', "not a string"),
    "several addresses": ('{"devices": [{"mac": ["fa:16:3e:00:00:01"]}]}', "not a string"),
    "long tags": (json.dumps({"devices": [{"tags": ["x" * 60] * 3 + ["mpi"]}]}), "too long"),
}


@pytest.mark.parametrize(("text", "cause"), BAD_DRIVES.values(), ids=BAD_DRIVES)
def test_a_bad_config_drive_is_named(sysfs, drive, info, text, cause):
    sysfs.write(META_DATA, text)
    named = info(KITH_CONFIG_DRIVE=sysfs.root / "mnt/config drive")
    sysfs.write("proc/self/mounts", MOUNTED)
    for result in (named, info()):
        assert result.status == 1 and META_DATA in result.stderr and cause in result.stderr, result


def test_a_named_config_drive_must_exist(info):
    result = info(KITH_CONFIG_DRIVE="/absent")
    assert result.status == 1 and "KITH_CONFIG_DRIVE" in result.stderr, result


def test_a_bad_config_drive_matters_only_where_tags_choose(sysfs, ports):
    sysfs.write(META_DATA, "{")
    sysfs.write("proc/self/mounts", MOUNTED)
    assert not ports()
    sysfs.infiniband("named", function(sysfs, 1))
    assert usable(ports(KITH_RDMA_DEVICES="named")) == ["named"]


def test_a_closed_mount_is_a_config_drive_only_by_its_label(sysfs, drive, kith):
    """EFI partitions are commonly closed to users."""
    sysfs.write(META_DATA, drive)
    sysfs.write("proc/self/mounts", MOUNTED.replace("iso9660", "vfat"))
    as_user = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    command = [*as_user, kith.path / "bin/kith-info", "--local"]
    env = {"KITH_SYSFS_ROOT": sysfs.root, "KITH_ROUTES": "tcp"}
    folder = sysfs.root / "mnt/config drive"
    folder.chmod(0)
    unlabelled = run_privately(*command, env=env)
    labels = sysfs.root / "dev/disk/by-label"
    labels.mkdir(parents=True)
    (labels / "config-2").symlink_to("../../sr0")
    labelled = run_privately(*command, env=env)
    folder.chmod(0o700)
    unlabelled.ok()
    assert labelled.status == 1 and f"{META_DATA}: Permission denied" in labelled.stderr, labelled


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("KITH_RDMA_GID", value)
            for value in ["256", "-1", "10.0.0.0/33", "10.0.0.0/", "x" * 99]
        ],
        *[("KITH_RDMA_PKEY", value) for value in ["0x8000", "10000", "0x", "default"]],
    ],
)
def test_a_bad_setting_is_named(info, name, value):
    result = info(**{name: value})
    assert result.status == 1 and f"{name} is '" in result.stderr, result
