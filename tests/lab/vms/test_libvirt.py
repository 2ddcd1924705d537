"""kith-vm against a real libvirtd and QEMU. These domains have no operating system."""

import os
from pathlib import Path

import pytest

from lab.vms.libvirt_host import (
    MIB,
    QEMU_USER,
    LibvirtHost,
    domain_xml,
    is_private,
    nova_metadata,
    refused,
)
from support.guests import wait_until

PHYSICS = "0c4e939acacf4376bdcd1129f1a054ad"
BIOLOGY = "6f70656e737461636b20342065766572"


@pytest.fixture(scope="module")
def libvirtd(kith):
    with LibvirtHost(kith) as host:
        yield host


@pytest.fixture
def host(libvirtd):
    yield libvirtd
    libvirtd.empty()


def mapped_files(host, name):
    """The inodes of the regions that the domain's QEMU really has mapped."""
    pid = (host.root / f"run/libvirt/qemu/{name}.pid").read_text()
    lines = (host.root / f"proc/{pid}/maps").read_text().splitlines()
    return {int(line.split()[4]) for line in lines if "/dev/shm/kith-" in line}


def test_a_region_is_qemus_alone_and_has_all_its_memory(host):
    host.vm("create", "job", "--size", " 8 mib").ok()
    file = host.file("job")
    assert is_private(file)
    assert file.stat().st_size == file.stat().st_blocks * 512 == 8 * MIB
    assert host.row("job") == ["job", "8M", "5M", "0", "-"]

    before = file.read_bytes()
    host.vm("create", "job").ok()
    refused(host.vm("create", "job", "--size", "16M"), "has 8 MiB already")
    assert file.read_bytes() == before

    refused(host.vm("create", "huge", "--size", "2G"), "No space left")
    assert host.files() == ["job"]


def test_running_domains_come_to_share_one_file(host):
    odd = "it's <b>&amp; $(x)"
    host.boot("plain")
    host.boot("express", machine="q35")
    host.define(odd)
    host.vm("create", "job", "--size", "4M").ok()
    host.vm("attach", "job", "plain", host.virsh("domuuid", "express").strip(), odd).ok()

    inode = host.file("job").stat().st_ino
    assert mapped_files(host, "plain") == mapped_files(host, "express") == {inode}
    assert is_private(host.file("job"))
    assert host.row("job")[4] == f"express (live), {odd} (config), plain (live)"
    assert "already" in host.vm("attach", "job", "plain").ok().stdout
    assert host.regions_of("plain") == ["job"]
    assert host.regions_of("plain", "--inactive") == []

    refused(host.run("virsh", "managedsave", "plain"), "migrat", "shmem")
    refused(host.vm("remove", "job"), "attached to express")
    # Nothing runs in this guest that could answer.
    refused(host.vm("detach", "job", "plain", "--timeout", "0"), "has not let go")
    refused(host.vm("detach", "job", "plain", "--timeout=0", "--timeout=9"), "twice", status=2)
    assert host.regions_of("plain") == ["job"]


def test_a_persistent_region_outlasts_the_domain_and_the_host(host):
    host.boot("one", machine="q35")
    host.vm("create", "job", "--size", "8M").ok()
    host.vm("attach", "--persistent", "job", "one").ok()
    assert host.row("job")[4] == "one (live, config)"
    host.virsh("destroy", "one")
    host.vm("clean").ok()
    assert host.files() == ["job"]

    host.restart()
    assert "its file is absent" in host.vm("list").ok().stdout
    host.virsh("start", "--paused", "one")
    assert is_private(host.file("job"))
    host.file("job").chmod(0o644)
    assert "not QEMU's alone" in host.vm("list").ok().stdout
    host.vm("create", "job").ok()
    assert is_private(host.file("job"))
    assert mapped_files(host, "one") == {host.file("job").stat().st_ino}

    host.file("job").unlink()
    refused(host.vm("detach", "job", "one"), "cannot tell", "--force")
    again = host.vm("create", "job").ok()
    assert "8 MiB" in again.stdout
    assert "removed while domains ran" in again.stderr
    host.virsh("destroy", "one")
    host.vm("detach", "job", "one").ok()
    assert host.regions_of("one") == []
    assert host.vm("clean").ok().stdout == "removed job\n"
    assert host.files() == []


def test_domains_that_start_with_the_host_get_a_private_file(host):
    host.vm("create", "job", "--size", "8M").ok()
    for name in ("one", "two"):
        host.vm("attach", "job", host.define(name)).ok()
        host.virsh("autostart", name)
    host.restart()
    wait_until(lambda: len(host.virsh("list", "--uuid").split()) == 2, "both domains")
    file = host.file("job")
    assert host.files() == ["job"] and is_private(file)
    assert file.stat().st_size == file.stat().st_blocks * 512 == 8 * MIB
    assert mapped_files(host, "one") == mapped_files(host, "two") == {file.stat().st_ino}


def test_no_domain_starts_on_a_file_that_another_user_made_first(host):
    host.vm("create", "job", "--size", "4M").ok()
    host.vm("attach", "job", host.define("one")).ok()
    host.restart()
    host.file("job").touch(0o666)
    os.chown(host.file("job"), QEMU_USER + 1, 0)
    refused(host.run("virsh", "start", "--paused", "one"), "kith-job", "another user")
    host.boot("plain")


def test_no_definition_gets_a_region_without_the_hook(host):
    host.vm("create", "job", "--size", "4M").ok()
    script = 'mount -t tmpfs -o ro tmpfs /etc/libvirt/hooks; exec "$@"'
    attach = [host.program, "attach", "job", host.define("off")]
    refused(host.run("unshare", "--mount", "sh", "-ec", script, "sh", *attach), "cannot install")
    assert host.regions_of("off") == []


def test_persistent_memory_also_blocks_saving(host):
    host.boot("roomy", pmem=True)
    host.define("tight")
    host.vm("create", "job", "--size", "16M").ok()
    refused(host.vm("attach", "--pmem", "job", "tight"), "<maxMemory")
    assert host.regions_of("tight") == []

    host.vm("attach", "--pmem", "--persistent", "job", "roomy").ok()
    for flags in ([], ["--inactive"]):
        memory = host.xml("roomy", *flags).find("devices/memory[@model='virtio-pmem']")
        assert memory.get("access") == "shared"
        assert memory.findtext("source/path") == "/dev/shm/kith-job"
    assert "as persistent memory too: roomy (live, config)" in host.vm("list").ok().stdout
    refused(host.run("virsh", "managedsave", "roomy"), "migrat", "shmem")

    host.virsh("destroy", "roomy")
    assert is_private(host.file("job"))
    host.vm("detach", "job", "roomy").ok()
    assert host.xml("roomy").find("devices/memory") is None
    host.vm("remove", "job").ok()


def test_errors_give_libvirts_reason_and_change_nothing(host):
    host.define("off")
    host.load("create", domain_xml("transient", machine="q35", ports=0), "--paused")
    host.vm("create", "job", "--size", "4M").ok()
    refused(host.vm("attach", "job", "off", "nobody"), "Domain not found", "'nobody'")
    refused(host.vm("attach", "job", "off", "--live"), "not running")
    refused(host.vm("attach", "job", "off", "transient", "--persistent"), "transient")
    refused(host.vm("attach", "job", "transient"), "No more available PCI slots")
    refused(host.vm("attach", "other", "off"), "no region other")
    refused(host.vm("detach", "job", "off"), "does not have job")
    refused(host.vm("remove", "other"), "no region other")
    refused(host.vm("-c", "qemu:///system?socket=/run/none", "list"), "Failed to connect socket")
    assert host.row("job")[4] == "-"
    assert host.files() == ["job"]


def test_what_is_not_kiths_is_left_alone(host):
    host.define("off")
    contents = {"early": b"mine" + bytes(4 * MIB - 4), "late": bytes(4 * MIB - 4) + b"mine"}
    contents |= {"short": b"mine", "strangers": bytes(4 * MIB)}
    for name, data in contents.items():
        host.file(name).write_bytes(data)
        host.file(name).chmod(0o644)
    os.chown(host.file("strangers"), QEMU_USER + 1, 0)
    host.file("link").symlink_to("kith-early")

    for name in [*contents, "link"]:
        for command in (["create", name], ["attach", name, "off"], ["remove", name]):
            refused(host.vm(*command), f"/dev/shm/kith-{name} ")
    assert host.vm("clean").ok().stdout == ""
    assert "not Kith's" in host.vm("list").ok().stdout
    for name, data in contents.items():
        assert host.file(name).read_bytes() == data
        assert host.file(name).stat().st_mode & 0o777 == 0o644


def test_a_region_that_a_process_has_open_stays(host):
    host.vm("create", "job", "--size", "4M").ok()
    with host.file("job").open("rb"):
        refused(host.vm("remove", "job"), "open in another process")
    host.vm("remove", "job").ok()


def test_tenants_cannot_be_joined_by_hand(host):
    host.define("physicist", extra=nova_metadata(PHYSICS))
    host.define("biologist", extra=nova_metadata(BIOLOGY))
    host.define("plain")
    for region in (f"nova-{PHYSICS}", "job"):
        host.vm("create", region, "--size", "4M").ok()
    refused(host.vm("attach", f"nova-{PHYSICS}", "physicist", "biologist"), f"nova-{BIOLOGY}")
    refused(host.vm("attach", f"nova-{PHYSICS}", "plain"), "not one of its instances")
    refused(host.vm("attach", "job", "physicist"), "only its project's region")
    assert host.row(f"nova-{PHYSICS}")[4] == host.row("job")[4] == "-"


def serve(host, *flags):
    return host.start(host.program, "serve", "--size", "4M", *flags).wait_for("following")


def wait_for_region(host, name, project):
    wait_until(lambda: host.regions_of(name) == [f"nova-{project}"], f"{name}'s region")
    assert mapped_files(host, name) == {host.file(f"nova-{project}").stat().st_ino}
    assert is_private(host.file(f"nova-{project}"))


def test_the_service_gives_each_project_its_own_region(host):
    host.boot("early", extra=nova_metadata(PHYSICS, version="1.0"))
    service = serve(host, "--flavor", "hpc.*")
    host.boot("plain")
    host.boot("web", extra=nova_metadata(PHYSICS, flavor="m1.small"))
    host.boot("odd", extra=nova_metadata(f"../{PHYSICS}"))
    host.boot("late", extra=nova_metadata(PHYSICS), machine="q35")
    host.boot("other", extra=nova_metadata(BIOLOGY, project_name=PHYSICS))
    for name, project in {"early": PHYSICS, "late": PHYSICS, "other": BIOLOGY}.items():
        wait_for_region(host, name, project)
    # Events are handled in order, so these have had their turn.
    assert [host.regions_of(name) for name in ("plain", "web", "odd")] == [[], [], []]
    assert host.files() == [f"nova-{PHYSICS}", f"nova-{BIOLOGY}"]

    # Nova's hard reboot; and whatever a tenant writes to its region is its own affair.
    with host.file(f"nova-{PHYSICS}").open("r+b") as file:
        file.write(b"x" * 3 * MIB)
    host.virsh("destroy", "late")
    host.virsh("undefine", "late")
    host.boot("late", extra=nova_metadata(PHYSICS), machine="q35")
    wait_for_region(host, "late", PHYSICS)
    assert mapped_files(host, "late") == mapped_files(host, "early")
    assert host.regions_of("late", "--inactive") == []

    host.virsh("destroy", "early")
    host.virsh("destroy", "late")
    service.wait_for(f"removed nova-{PHYSICS}")
    assert host.files() == [f"nova-{BIOLOGY}"]
    result = host.terminate(service).ok()
    assert "odd gets no region" in result.stderr
    assert host.regions_of("other") == [f"nova-{BIOLOGY}"]


def test_the_service_ends_with_libvirtd_and_catches_up(host):
    host.boot("gone", extra=nova_metadata(BIOLOGY))
    service = serve(host)
    wait_for_region(host, "gone", BIOLOGY)
    host.terminate(host.daemon)
    refused(service.wait(), "lost the connection")

    host.start_daemon()
    host.virsh("destroy", "gone")
    host.boot("new", extra=nova_metadata(PHYSICS))
    service = serve(host)
    wait_for_region(host, "new", PHYSICS)
    assert host.files() == [f"nova-{PHYSICS}"]
    host.terminate(service).ok()


def test_the_systemd_unit_has_a_command_line_that_works(host):
    unit = Path(__file__).parents[3] / "ivshmem/vm/kith-vm.service"
    (line,) = [line for line in unit.read_text().splitlines() if line.startswith("ExecStart=")]
    words = line.removesuffix("$KITH_VM_FLAGS").split()[1:]
    host.terminate(host.start(host.program, *words).wait_for("following")).ok()
