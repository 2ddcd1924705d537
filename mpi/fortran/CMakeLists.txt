# The Fortran library of each ABI. It is written in C, and the compiler only makes the modules, so
# that is one command here and Fortran is not a language of the project.

file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB interfaces *.inc)
file(GLOB fortran_generator ../abi/generator/fortran_writer/*.py)

# kith_fortran_library(ABI NAME SOVERSION LIB_FOLDER INCLUDE_FOLDER)
function(kith_fortran_library abi name soversion lib_folder include_folder)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${abi})
  set(include ${PROJECT_BINARY_DIR}/${include_folder})
  set(modules ${include}/mpi.mod ${include}/mpi_f08.mod ${include}/mpi_f08_types.mod)
  add_custom_command(
    OUTPUT ${generated}/modules.o
    BYPRODUCTS ${generated}/procedures.c ${generated}/sentinels.h ${include}/mpif.h
               ${include}/checked/mpif.h ${modules}
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/mpi/abi/generator/generate_fortran.py
            ${abi} ${generated}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/mpif.h ${include}/mpif.h
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/checked/mpif.h
            ${include}/checked/mpif.h
    COMMAND ${CMAKE_Fortran_COMPILER} -c -O1 -fPIC -ffree-line-length-none -J${include}
            -I${CMAKE_CURRENT_SOURCE_DIR} ${generated}/modules.f90 -o ${generated}/modules.o
    DEPENDS ${tables} ${generator_inputs} ${fortran_generator} ${interfaces}
    COMMENT "Generating the Fortran bindings of the ${abi} ABI"
    VERBATIM)
  add_custom_target(generate_fortran_${abi} DEPENDS ${generated}/modules.o)

  add_library(fortran_${abi} SHARED ${sources} ${generated}/procedures.c ${generated}/modules.o)
  add_dependencies(fortran_${abi} generate_fortran_${abi})
  target_include_directories(fortran_${abi} PRIVATE ${generated} ${PROJECT_BINARY_DIR}/mpi/${abi}
                                                    ../abi/${abi})
  # A thousand functions that only pass arguments on gain nothing from more, and compile slowly.
  set_source_files_properties(${generated}/procedures.c PROPERTIES COMPILE_OPTIONS -Og)
  target_link_libraries(fortran_${abi} PRIVATE mpi_${abi} ${CMAKE_DL_LIBS})
  set_target_properties(fortran_${abi} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${soversion}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${lib_folder}
    INSTALL_RPATH $ORIGIN
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS fortran_${abi} LIBRARY DESTINATION ${lib_folder})
  install(FILES ${include}/mpif.h ${modules} DESTINATION ${include_folder})
  install(FILES ${include}/checked/mpif.h DESTINATION ${include_folder}/checked)

  # shared_blocks.h says what this is for.
  add_library(kith-common-${abi} MODULE common_blocks/common_blocks.c)
  add_dependencies(kith-common-${abi} generate_fortran_${abi})
  add_dependencies(fortran_${abi} kith-common-${abi})
  target_include_directories(kith-common-${abi} PRIVATE ${generated})
  set_target_properties(kith-common-${abi} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kith)
  install(TARGETS kith-common-${abi} LIBRARY DESTINATION lib/kith)
  file(RELATIVE_PATH blocks /${lib_folder} /lib/kith/libkith-common-${abi}.so)
  target_compile_definitions(fortran_${abi} PRIVATE COMMON_BLOCKS_LIBRARY="${blocks}")
endfunction()

if(standard IN_LIST KITH_ABIS)
  kith_fortran_library(standard mpifort_abi 1 lib include)
endif()

if(mpich IN_LIST KITH_ABIS)
  kith_fortran_library(mpich mpifort 12 lib/kith/mpich include/kith/mpich)
  kith_alias(lib/kith/mpich libmpichfort.so.12 libmpifort.so.12)
  kith_alias(lib/kith/mpich libmpifort.so.0 libmpifort.so.12) # MVAPICH 4
endif()

if(openmpi IN_LIST KITH_ABIS)
  set(folder lib/kith/openmpi)
  kith_fortran_library(openmpi mpi_mpifh 40 ${folder} include/kith/openmpi)
  kith_alias(${folder} libmpi_mpifh-gfortran.so.40 libmpi_mpifh.so.40)
  # Open MPI has a library for each module.
  foreach(name mpi_usempi_ignore_tkr mpi_usempif08)
    kith_alias(${folder} lib${name}.so.40 libmpi_mpifh.so.40)
    kith_alias(${folder} lib${name}-gfortran.so.40 libmpi_mpifh.so.40)
  endforeach()
endif()
