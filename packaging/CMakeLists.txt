add_subdirectory(manual)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/kith)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION share/doc/kith)

# kith_describe(NAME CMAKE_NAME FOLDER TARGET [NEEDED_TARGET]): a library, for pkg-config and CMake.
function(kith_describe name cmake_name folder target)
  if(NOT TARGET ${target})
    return()
  endif()
  get_target_property(library ${target} OUTPUT_NAME)
  get_target_property(soversion ${target} SOVERSION)
  set(needed "")
  if(ARGN)
    get_target_property(needed ${ARGN} OUTPUT_NAME)
    set(needed " -l${needed}")
  endif()
  configure_file(kith.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
  set(imports "${imports}_kith_import(${cmake_name} \"${folder}\" lib${library}.so.${soversion})\n"
      PARENT_SCOPE)
endfunction()

kith_describe(kith MPI "" mpi_standard)
kith_describe(kith-mpich MPICH /kith/mpich mpi_mpich)
kith_describe(kith-openmpi OpenMPI /kith/openmpi mpi_openmpi)
kith_describe(kith-fort MPI_Fortran "" fortran_standard mpi_standard)
kith_describe(kith-mpich-fort MPICH_Fortran /kith/mpich fortran_mpich mpi_mpich)
kith_describe(kith-openmpi-fort OpenMPI_Fortran /kith/openmpi fortran_openmpi mpi_openmpi)

include(CMakePackageConfigHelpers)
set(config ${PROJECT_BINARY_DIR}/lib/cmake/Kith/KithConfig)
configure_file(KithConfig.cmake.in ${config}.cmake @ONLY)
write_basic_package_version_file(${config}Version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${config}.cmake ${config}Version.cmake DESTINATION lib/cmake/Kith)

include(packages.cmake)
