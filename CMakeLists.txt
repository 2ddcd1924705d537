cmake_minimum_required(VERSION 3.18)
# Ranks check only this for a common protocol, so it goes up with any change to what they share.
project(Kith VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Kind of build" FORCE)
endif()
set(KITH_ABIS "standard;mpich;openmpi" CACHE STRING "The ABIs to build a library for")
option(KITH_WERROR "Treat compiler warnings as errors" OFF)
option(KITH_LTO "Optimise the MPI libraries across files" ON)
set(KITH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE KITH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    $<$<BOOL:${KITH_WERROR}>:-Werror>)
if(KITH_SANITIZE)
  add_compile_options(-fsanitize=${KITH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -g1 $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${KITH_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/mpi)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
# The libraries open hwloc on first use, by this name.
get_filename_component(hwloc_file "${pkgcfg_lib_HWLOC_hwloc}" REALPATH)
string(REGEX MATCH "libhwloc\\.so\\.[0-9]+" hwloc_name "${hwloc_file}")
if(NOT hwloc_name)
  message(FATAL_ERROR "Kith needs hwloc as a shared library, but found ${hwloc_file}")
endif()
add_compile_definitions(KITH_HWLOC_LIBRARY="${hwloc_name}")

include(cmake/Kith.cmake)
include(cmake/Fortran.cmake)

add_subdirectory(cma)
add_subdirectory(locality)
add_subdirectory(ivshmem)
add_subdirectory(mpi)
add_subdirectory(packaging)
