"""A program that uses an adapter itself, beside Kith, on Soft-RoCE."""

from support.harness import ROOT


def test_registered_pages_stay_and_others_are_shared(kith, guests):
    source = ROOT / "tests/mpi/rma/programs/registered.c"
    program = kith.compile(source, flags=["-Wl,--no-as-needed", "-libverbs"])
    env = {"KITH_ROUTES": "shm,verbs", "KITH_RDMA_DEVICES": "rxe0", "KITH_FABRIC_TIMEOUT": 40}
    guests.hydra([2, 1], program, env=env | {"KITH_CONNECT_TIMEOUT": 120}).ok()
