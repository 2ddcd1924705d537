# shellcheck shell=sh
need_packages eztrace gromacs libmpich-dev libopenmpi-dev libpetsc-real-dev \
    libpetsc3.18-dev-examples mpich nwchem-openmpi otf2-tools python3-mpi4py python3-numpy r-cran-rmpi
need_conda programs-mpich mpich mpi4py numpy petsc4py
need_conda programs-openmpi openmpi=5 mpi4py numpy
