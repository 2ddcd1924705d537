from pathlib import Path


def test_a_crash_handler_that_calls_mpi_ends_the_job(kith):
    result = kith.job(1, kith.compile(Path(__file__).with_name("crash_handler.c")), timeout=20)
    assert result.status != 0 and "a signal handler called MPI" in result.stderr, result
