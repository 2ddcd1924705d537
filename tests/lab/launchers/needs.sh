# shellcheck shell=sh
need_packages iproute2 libmpich-dev libpmix-dev mpich munge slurm-client slurm-wlm-basic-plugins \
    slurmctld slurmd
need_conda prrte openmpi=5
need_conda apptainer apptainer
