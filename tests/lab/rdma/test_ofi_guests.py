"""What Kith makes of a real kernel's virtual function, and a job over ofi between two guests."""

import json

from support.harness import ROOT
from support.ofi import require_ofi
from support.outcome import REPORT, everywhere, routes


def test_kith_info_names_the_virtual_function(kith, guests):
    found = json.loads(guests[0].run(kith.path / "bin/kith-info", "--local", "--json").ok().stdout)
    port = next(port for port in found["rdma_ports"] if port["device"] == "rxe0")
    assert port["virtual_function"] and port["parent"] not in (None, port["pci"])
    assert port["gid"] == f"::ffff:{guests[0].rdma_addresses[0]}"
    assert found["routes"]["verbs"]["usable"]


def test_ofi_between_guests(kith, guests):
    require_ofi(kith)
    env = REPORT | {"KITH_ROUTES": "ofi", "KITH_FABRIC_TIMEOUT": 60}
    result = guests.hydra([1, 1], kith.compile(ROOT / "tests/ofi/talk.c"), env=env).ok()
    assert routes(result) == everywhere("ofi", 2)


def test_a_real_provider_keeps_no_replaced_pages(kith, guests):
    """libfabric's verbs provider caches registrations, and Soft-RoCE really pins their pages."""
    require_ofi(kith)
    env = REPORT | {"KITH_ROUTES": "ofi", "KITH_FABRIC_TIMEOUT": 60, "KITH_EAGER_LIMIT": "32K"}
    env |= {"KITH_OFI_PROVIDERS": "verbs", "KITH_OFI_DOMAINS": "rxe0"}
    # Queues that Soft-RoCE can hold, and no copying of the program's messages.
    env |= {"FI_UNIVERSE_SIZE": 2, "FI_OFI_RXM_SAR_LIMIT": 16384}
    program = kith.compile(ROOT / "tests/verbs/fresh_pages.c")
    result = guests.hydra([1, 1], program, env=env).ok()
    assert routes(result) == everywhere("ofi", 2) and "verbs;ofi_rxm" in result.stderr


def test_an_adapter_keeps_no_replaced_pages(kith, guests):
    env = REPORT | {"KITH_ROUTES": "verbs", "KITH_FABRIC_TIMEOUT": 60, "KITH_RDMA_DEVICES": "rxe0"}
    guests.hydra([1, 1], kith.compile(ROOT / "tests/verbs/fresh_pages.c"), env=env).ok()
