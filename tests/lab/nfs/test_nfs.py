"""MPI I/O on Linux's NFS 4 client and server, in two emulated guests."""

from pathlib import Path

import pytest

from support.guests import CACHE, Guests, Machine
from support.harness import ROOT

HERE = Path(__file__).parent
MOUNT = "/run/nfs"


@pytest.fixture(scope="module")
def guests():
    if not (CACHE / "nfs").exists():
        pytest.skip("there is no NFS server for guests: ci/test nfs fetches it")
    with Guests(Machine(), Machine()) as guests:
        server = guests[0].address
        guests[0].run(HERE / "serve", CACHE / "nfs").ok()
        for guest in guests:
            options = f"vers=4.2,addr={server},clientaddr={guest.address}"
            guest.shell(f"mkdir {MOUNT}; mount -i -t nfs4 -o {options} {server}:/ {MOUNT}").ok()
        yield guests


def test_ranks_share_pages(kith, guests):
    guests.hydra([1, 1], kith.compile(HERE / "shared_pages.c"), f"{MOUNT}/cells").ok()


def test_a_full_server_fails_the_write(kith, guests):
    program = kith.compile(ROOT / "tests/mpi/io/special/full_disk.c")
    guests.hydra([1, 1], program, f"{MOUNT}/full").ok()


def test_a_file_of_each_host_is_refused(kith, guests):
    for result in guests.run_all("touch", "/run/cells"):
        result.ok()
    result = guests.hydra([1, 1], kith.compile(HERE / "shared_pages.c"), "/run/cells")
    assert result.status != 0
    assert '"/run/cells" is not the same file on all ranks' in result.stderr
