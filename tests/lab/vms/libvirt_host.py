"""A real libvirtd, as qemu:///system in namespaces of its own, and domains for it."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest

from support.guests import Running, wait_until
from support.harness import run

HOST_SCRIPT = Path(__file__).parent / "libvirt-host"
NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
QEMU_USER = 64055
ENVIRONMENT = {"LIBVIRT_DEFAULT_URI": "qemu:///system", "LC_ALL": "C"}
MIB = 1 << 20


def require_kith_vm(kith):
    program = kith.path / "bin/kith-vm"
    if not program.exists():
        pytest.skip("kith-vm is not built: it needs the headers of libvirt and libxml2")
    return program


def require_libvirtd():
    if os.geteuid() != 0 or run(*NAMESPACES, "--net", "true").status != 0:
        pytest.skip("a libvirtd of the test's own needs root and namespaces")
    for program in ("libvirtd", "virsh", "qemu-system-x86_64"):
        if not shutil.which(program):
            pytest.skip(f"there is no {program}")


def child_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def nova_metadata(project, flavor="hpc.large", project_name="physics", version="1.1"):
    """As Nova's libvirt driver writes it."""
    owner = f"<nova:project uuid={quoteattr(project)}>{escape(project_name)}</nova:project>"
    return f"""<metadata>
      <nova:instance xmlns:nova="http://openstack.org/xmlns/libvirt/nova/{version}">
        <nova:package version="31.0.0"/>
        <nova:name>worker</nova:name>
        <nova:flavor name={quoteattr(flavor)}><nova:memory>32</nova:memory></nova:flavor>
        <nova:owner><nova:user uuid="5b1a">ada</nova:user>{owner}</nova:owner>
      </nova:instance>
    </metadata>"""


def domain_xml(name, extra="", devices="", machine="pc", memory=32, pmem=False, boot="", ports=2):
    """With no `boot`, a domain that has nothing to run. `pmem` makes room for that."""
    cell = f"<numa><cell cpus='0-1' memory='{memory}' unit='MiB'/></numa>" if pmem else ""
    if machine == "q35":
        port = "<controller type='pci' model='pcie-root-port'/>"
        devices = f"<controller type='pci' model='pcie-root'/>{port * ports}{devices}"
    return f"""<domain type='qemu'>
      <name>{escape(name)}</name>
      <memory unit='MiB'>{memory}</memory>
      {"<maxMemory slots='2' unit='GiB'>4</maxMemory>" if pmem else ""}
      <vcpu current='1'>2</vcpu>
      <os><type arch='x86_64' machine='{machine}'>hvm</type>{boot}</os>
      <features><acpi/></features>
      <cpu><model>Nehalem</model><feature policy='require' name='rdrand'/>{cell}</cpu>
      {extra}
      <devices>
        <controller type='usb' model='none'/><memballoon model='none'/>{devices}
      </devices>
    </domain>"""


class LibvirtHost:
    """Everything in it ends with it. `network` is the command that enters a network namespace."""

    def __init__(self, kith, network=("unshare", "--net")):
        self.program = require_kith_vm(kith)
        require_libvirtd()
        self.holder = subprocess.Popen(
            [*network, *NAMESPACES, HOST_SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if self.holder.stdout.readline() != b"ready\n":
            pytest.skip("the mounts for a libvirtd of the test's own are not allowed here")
        first = child_of(self.holder)
        self.enter = ["nsenter", "--target", first, "--mount", "--pid", "--net"]
        self.root = Path(f"/proc/{first}/root")
        self.started = []

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.start_daemon()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.holder.communicate()
        for running in self.started:
            running.stop()

    def start_daemon(self):
        self.daemon = self.start("libvirtd")

        def answers():
            assert self.daemon.process.poll() is None, self.daemon.so_far()
            return self.run("virsh", "uri").status == 0

        wait_until(answers, "libvirtd")

    def restart(self):
        """As far as regions can tell. No domain may be running."""
        self.terminate(self.daemon)
        for path in self.file("").parent.iterdir():
            path.unlink()
        (self.root / "run/libvirt/qemu/autostarted").unlink(missing_ok=True)
        self.start_daemon()

    def run(self, *command, **options):
        return run(*self.enter, *command, env=ENVIRONMENT, timeout=180, **options)

    def start(self, *command):
        self.started.append(Running([*self.enter, *command], ENVIRONMENT))
        return self.started[-1]

    def terminate(self, running):
        """Signals the command itself, and not the nsenter around it."""
        os.kill(child_of(running.process), signal.SIGTERM)
        return running.wait()

    def vm(self, *arguments):
        return self.run(self.program, *arguments)

    def row(self, region):
        """The region's name, size, free memory, jobs and domains in `kith-vm list`."""
        lines = self.vm("list").ok().stdout.splitlines()
        (found,) = [line.split(maxsplit=4) for line in lines if line.split()[:1] == [region]]
        return found

    def virsh(self, *arguments, **options):
        return self.run("virsh", "--quiet", *arguments, **options).ok().stdout

    def load(self, verb, xml, *flags):
        self.virsh(verb, "/dev/stdin", *flags, stdin=xml.encode())

    def define(self, name, **parts):
        self.load("define", domain_xml(name, **parts))
        return name

    def boot(self, name, **parts):
        """Defines and starts a domain, paused, so that it costs no CPU."""
        self.virsh("start", "--paused", self.define(name, **parts))
        return name

    def xml(self, name, *flags):
        return ElementTree.fromstring(self.virsh("dumpxml", "--domain", name, *flags))

    def regions_of(self, name, *flags):
        devices = self.xml(name, *flags).iter("shmem")
        return [device.get("name").removeprefix("kith-") for device in devices]

    def file(self, region):
        return self.root / f"dev/shm/kith-{region}"

    def files(self):
        return sorted(path.name.removeprefix("kith-") for path in self.file("").parent.iterdir())

    def empty(self):
        """Removes every domain and every region."""
        for uuid in self.virsh("list", "--uuid").split():
            self.virsh("destroy", uuid)
        for uuid in self.virsh("list", "--all", "--uuid").split():
            self.virsh("undefine", uuid)
        for path in self.file("").parent.iterdir():
            path.unlink()


def refused(result, *words, status=1):
    assert result.status == status, result
    for word in words:
        assert word in result.stderr, result
    return result


def is_private(path):
    status = path.stat()
    return (status.st_uid, status.st_mode & 0o7777) == (QEMU_USER, 0o600)
