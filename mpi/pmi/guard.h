/* The variables that keep another MPI from starting in a job of several ranks.
 *
 * An MPI that Kith could not replace finds no launcher of its own, and would run each rank as a job
 * of one. So mpiexec gives it a setting that its MPI_Init refuses. A rank that has joined the job
 * removes these, since what it starts from then on is meant to run alone. */
#ifndef KITH_PMI_GUARD_H
#define KITH_PMI_GUARD_H

/* A number in MPICH and its relatives, and a component's name in Open MPI, which prints it. The
 * last is for Open MPI before version 3, and is read too late for a reliable message in the others.
 */
#define GUARD_MPICH "MPIR_CVAR_BCAST_MIN_PROCS"
#define GUARD_OPENMPI "OMPI_MCA_hook"
#define GUARD_OLD_OPENMPI "OMPI_MCA_bml"
#define GUARD_NAMES ((const char *const[]){GUARD_MPICH, GUARD_OPENMPI, GUARD_OLD_OPENMPI, NULL})
#define GUARD_VALUE "Kith cannot replace this MPI: link it dynamically or give mpiexec --abi none"

#endif
