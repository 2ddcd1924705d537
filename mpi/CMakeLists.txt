add_subdirectory(runtime)
add_subdirectory(pmi)
add_subdirectory(transport)
add_subdirectory(gpu/device)
add_subdirectory(tools)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(subjects runtime comm datatype p2p coll rma io gpu stuck fortran/hooks)
list(TRANSFORM subjects APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/runtime/settings\\.c$")
file(GLOB tables CONFIGURE_DEPENDS abi/procedures/*.txt)
file(GLOB generator_inputs abi/generator/*.py abi/constants.txt abi/common_types.h abi/*/types.h)

# kith_mpi_library(ABI NAME SOVERSION LIB_FOLDER INCLUDE_FOLDER): the same sources, for one ABI.
function(kith_mpi_library abi name soversion lib_folder include_folder)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${abi})
  set(entries ${generated}/entries/handles.c)
  set(headers mpi.h mpi_types.h error_classes.h handle_objects.h)
  foreach(table ${tables})
    get_filename_component(subject ${table} NAME_WE)
    list(APPEND entries ${generated}/entries/${subject}.c)
    list(APPEND headers calls/${subject}.h)
  endforeach()
  list(TRANSFORM headers PREPEND ${generated}/)
  set(public_header ${PROJECT_BINARY_DIR}/${include_folder}/mpi.h)
  add_custom_command(
    OUTPUT ${generated}/stamp
    BYPRODUCTS ${entries} ${headers} ${public_header}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/abi/generator/generate.py
            ${abi} ${PROJECT_VERSION} ${generated}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/mpi.h ${public_header}
    COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
    DEPENDS ${tables} ${generator_inputs}
    COMMENT "Generating the ${abi} ABI")
  add_custom_target(generate_${abi} DEPENDS ${generated}/stamp)

  file(GLOB adapter CONFIGURE_DEPENDS abi/${abi}/*.c)
  add_library(mpi_${abi} SHARED ${sources} ${adapter} ${entries})
  add_dependencies(mpi_${abi} generate_${abi})
  target_include_directories(mpi_${abi} PRIVATE ${generated} abi/${abi})
  target_link_libraries(mpi_${abi} PRIVATE kith_transport kith_pmi kith_settings kith_locality
                                           kith_cma kith_device PkgConfig::HWLOC Threads::Threads m)
  # hwloc is named only for its folder, which the build may have to record.
  target_link_options(mpi_${abi} PRIVATE LINKER:--as-needed)
  # Packing a struct's fields into a vector stalls on the stores that just wrote them.
  target_compile_options(mpi_${abi} PRIVATE -fno-tree-slp-vectorize)
  set_target_properties(mpi_${abi} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${soversion}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${lib_folder}
    INTERPROCEDURAL_OPTIMIZATION ${KITH_LTO})
  install(TARGETS mpi_${abi} LIBRARY DESTINATION ${lib_folder})
  foreach(header kith.h mpi-ext.h)
    configure_file(abi/${header} ${PROJECT_BINARY_DIR}/${include_folder}/${header} COPYONLY)
  endforeach()
  install(FILES ${public_header} abi/kith.h abi/mpi-ext.h DESTINATION ${include_folder})
endfunction()

if(standard IN_LIST KITH_ABIS)
  kith_mpi_library(standard mpi_abi 1 lib include)
endif()
if(mpich IN_LIST KITH_ABIS)
  kith_mpi_library(mpich mpi 12 lib/kith/mpich include/kith/mpich)
  kith_alias(lib/kith/mpich libmpich.so.12 libmpi.so.12)
  kith_alias(lib/kith/mpich libmpi.so.0 libmpi.so.12) # MVAPICH 4
endif()
if(openmpi IN_LIST KITH_ABIS)
  kith_mpi_library(openmpi mpi 40 lib/kith/openmpi include/kith/openmpi)
endif()

if(with_fortran)
  add_subdirectory(fortran)
endif()
