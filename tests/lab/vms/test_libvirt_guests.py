"""The whole path: libvirt boots two guests, kith-vm plugs a region in, and a job runs over it."""

import contextlib
import shlex
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest

from lab.vms.libvirt_host import MIB, LibvirtHost, domain_xml, refused
from support.guests import KERNEL, Guest, Guests, Machine, wait_until
from support.harness import ROOT
from support.outcome import REPORT, everywhere, routes

MACHINES = {"vm1": "q35", "vm2": "pc"}
DAX_MODULES = ["dax_pmem", "device_dax", "nd_pmem", "virtio_pmem"]
# The guests see the host's files as the test does.
AS_ROOT = "<seclabel type='static' model='dac' relabel='no'><label>+0:+0</label></seclabel>"


class LibvirtGuest(Guest):
    def __init__(self, host, *arguments):
        super().__init__(*arguments)
        self.host = host

    def folder(self, path, tag, extra=""):
        source = f"<source dir={quoteattr(str(path))}/><target dir='{tag}'/>{extra}"
        return f"<filesystem accessmode='passthrough' multidevs='remap'>{source}</filesystem>"

    def power_on(self):
        self.console.write_text("")
        boot = f"""<kernel>{escape(str(KERNEL))}/vmlinux</kernel>
          <initrd>{escape(str(self.guests.folder))}/initrd</initrd>
          <cmdline>{self.kernel_arguments()}</cmdline>"""
        devices = f"""{self.folder("/", "root", "<readonly/>")}
          {self.folder(self.guests.shared, "shared")}
          <serial type='file'><source path={quoteattr(str(self.console))}/></serial>
          <interface type='ethernet'>
            <target dev='{self.tap(0)}' managed='no'/><model type='virtio'/><rom enabled='no'/>
          </interface>"""
        parts = {"machine": MACHINES[self.name], "ports": 6, "memory": 1024, "pmem": True}
        self.host.load("define", domain_xml(self.name, AS_ROOT, devices, boot=boot, **parts))
        self.host.virsh("start", self.name)


@pytest.fixture(scope="module")
def lab(kith):
    with contextlib.ExitStack() as undo:
        hosts = []

        def make_guest(guests, *arguments):
            if not hosts:
                hosts.append(undo.enter_context(LibvirtHost(kith, guests.host.enter)))
            return LibvirtGuest(hosts[0], guests, *arguments)

        guests = undo.enter_context(Guests(Machine(), Machine(), make_guest=make_guest))
        yield hosts[0], guests


def wait_in_all(guests, script):
    for guest in guests:
        wait_until(lambda guest=guest: guest.shell(script).status == 0, script)


def test_a_region_that_is_plugged_in_carries_a_job_and_comes_out_again(kith, lab, tenant):
    host, guests = lab
    host.vm("create", "job").ok()
    host.vm("attach", "job", *MACHINES).ok()
    rescan = shlex.quote(str(kith.path / "bin/kith-rescan"))
    wait_in_all(guests, f"{rescan}; ls /sys/bus/pci/devices/*/resource2_wc")
    assert routes(guests.hydra([1, 1], tenant, env=REPORT).ok()) == everywhere("ivshmem", 2)

    host.vm("detach", "job", *MACHINES, "--timeout", 120).ok()
    assert [host.regions_of(name) for name in MACHINES] == [[], []]
    host.vm("remove", "job").ok()


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_a_region_in_use_comes_out_only_by_force_and_ends_its_job(kith, lab, stopped):
    """The next region takes the address of the first, which a stopped rank still maps."""
    host, guests = lab
    rescan = shlex.quote(str(kith.path / "bin/kith-rescan"))
    has_region = f"{rescan}; ls /sys/bus/pci/devices/*/resource2_wc"
    for region in ("job", "next"):
        host.vm("create", region, "--size", "4M").ok()
    host.vm("attach", "job", *MACHINES).ok()
    wait_in_all(guests, has_region)
    words = guests.hydra_words([1, 1], kith.compile(ROOT / "tests/ivshmem/watcher.c"))
    job = guests.host.start(*words, env={"KITH_ROUTES": "ivshmem"})
    wait_until(lambda: job.so_far().stdout.count("ready") == 2, "two ranks")
    pid = dict(line.split()[:2] for line in job.so_far().stdout.splitlines())["1"]
    if stopped:
        guests[1].run("kill", "-STOP", pid).ok()

    refused(host.vm("detach", "job", *MACHINES), "in use by 1 rank", "vm1")
    refused(host.vm("detach", "job", "vm2", "--persistent"), "in use by 1 rank", "vm2")
    assert [host.regions_of(name) for name in MACHINES] == [["job"], ["job"]]
    assert job.so_far().status is None

    unused = host.file("next").read_bytes()
    device = ElementTree.tostring(host.xml("vm2").find("devices/shmem")).decode()
    host.virsh("detach-device", "vm2", "/dev/stdin", stdin=device.encode())
    wait_until(lambda: not host.regions_of("vm2"), "the device to go")
    host.vm("attach", "next", "vm2").ok()
    wait_in_all(guests[1:], has_region)
    if stopped:
        guests[1].run("kill", "-CONT", pid).ok()
    result = job.wait()
    assert result.status != 0 and "rank 1: ivshmem: this rank has lost its region" in result.stderr
    assert "wrong data" not in result.stdout
    assert host.file("next").read_bytes() == unused

    host.vm("detach", "job", "vm1", "--force", "--timeout", 120).ok()
    host.vm("detach", "next", "vm2", "--timeout", 120).ok()
    host.vm("remove", "job", "next").ok()


def test_persistent_memory_needs_no_setting_up_and_dead_guests_give_it_back(lab, tenant):
    """This ends the guests."""
    host, guests = lab
    host.vm("create", "cached", "--size", "32M").ok()
    free_when_empty = host.row("cached")[2]
    host.vm("attach", "--pmem", "cached", *MACHINES).ok()
    for result in guests.run_all("modprobe", "-a", *DAX_MODULES):  # as udev would
        result.ok()
    wait_in_all(guests, "test -e /dev/dax0.0")

    words = guests.hydra_words([1, 1], tenant, 4 * MIB, guests.shared / "never")
    settings = {"KITH_ROUTES": "ivshmem", "KITH_IVSHMEM": "/dev/dax0.0"}
    job = guests.host.start(*words, env=settings).wait_for("direct ready")
    host.virsh("suspend vm1; suspend vm2")
    job.stop()

    # One death is proved by `clean` and the other by the service. A paused guest is not dead.
    host.virsh("destroy", "vm1")
    host.vm("clean").ok()
    assert host.row("cached")[2] != free_when_empty
    host.start(host.program, "serve").wait_for("following")
    host.virsh("destroy", "vm2")
    wait_until(lambda: host.row("cached")[2:4] == [free_when_empty, "0"], "the memory")
