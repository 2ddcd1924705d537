"""Slurm's PMIx times its fences, and one without data does not wait for other hosts."""

from pathlib import Path


def test_all_wait_in_finalize_for_a_late_rank(kith, cluster):
    program = kith.compile(Path(__file__).parent / "late.c")
    srun = ["srun", "-N2", "-n4", "--ntasks-per-node=2", "--mpi=pmix"]
    cluster(*srun, program, cluster.state / "came-late", env={"SLURM_PMIX_TIMEOUT": 3}).ok()
