"""Point-to-point at its extremes, on the routes where each matters."""

from pathlib import Path

import pytest

from verbs.adapters import Adapter, Cluster


@pytest.fixture
def limits(kith):
    return kith.compile(Path(__file__).parent / "programs" / "limits.c")


@pytest.mark.parametrize("layout", ["shm+cma", "shm", "tcp"])
def test_a_message_past_two_gib(kith, limits, layout):
    kith.job(2, limits, "past-two-gib", layout=layout).ok()


@pytest.mark.parametrize("layout", ["shm", "tcp"])
def test_matching_in_reverse_is_not_quadratic(kith, limits, layout):
    kith.job(2, limits, "reverse-tags", layout=layout, timeout=20).ok()


@pytest.mark.parametrize(("limit", "messages"), [("", 200_000), ("256M", 450_000)])
def test_one_sender_can_use_most_of_the_limit(kith, limits, limit, messages):
    kith.job(2, limits, "send-first", messages, env={"KITH_BUFFER_LIMIT": limit}, timeout=20).ok()


@pytest.mark.parametrize(("layout", "messages"), [("shm", 10_000_000), ("tcp", 300_000)])
def test_a_flooded_receiver_stays_small(kith, limits, layout, messages):
    kith.job(3, limits, "flood", str(messages), layout=layout).ok()


@pytest.mark.parametrize(("ranks", "size"), [(3, 0), (3, 33), (3, 4097), (1, 0)])
def test_the_receivers_own_buffer_limit_holds(kith, limits, ranks, size):
    flood = [limits, "flood-past-limit", size]
    senders = [":", "-n", ranks - 1, *flood] if ranks > 1 else []
    kith.launch("-n", 1, "env", "KITH_BUFFER_LIMIT=4M", *flood, *senders).ok()


def test_ranks_may_differ_in_their_buffer_limits(kith, limits):
    exchange = [limits, "exchange"]
    kith.launch("-n", 1, "env", "KITH_BUFFER_LIMIT=16K", *exchange, ":", "-n", 1, *exchange).ok()


@pytest.mark.parametrize(("parent", "child"), [("16K", "1G"), ("1G", "16K")])
def test_jobs_may_differ_in_their_buffer_limits(kith, limits, parent, child):
    env = {"KITH_BUFFER_LIMIT": parent}
    kith.job(1, limits, "exchange", f"KITH_BUFFER_LIMIT={child}", env=env).ok()


def test_ranks_with_adapters_must_agree_on_rdma_cm(kith, limits, tmp_path):
    cluster = Cluster(kith, tmp_path, [Adapter()], [Adapter()])
    result = cluster.job("sh", "-c", 'KITH_VERBS_CM=$KITH_JOB_RANK exec "$0" exchange', limits)
    assert result.status != 0 and "KITH_VERBS_CM is 0 on rank 0, but 1 on rank 1" in result.stderr


def test_cancelling_in_reverse_is_not_quadratic(kith, limits):
    kith.job(2, limits, "cancel-in-reverse", timeout=20).ok()


def test_a_single_copy_needs_no_help_from_the_sender(kith, limits, tmp_path):
    kith.job(2, limits, "absent-sender", tmp_path / "received", timeout=20).ok()
