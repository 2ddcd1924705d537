find_program(KITH_NVCC nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin
             DOC "The CUDA compiler for Kith's kernels, or OFF")
if(NOT KITH_NVCC)
  message(STATUS "No nvcc: GPU buffers will work, but be reduced and packed without kernels")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(kernel move reduce)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${kernel})
  add_custom_command(
    OUTPUT ${output}.c
    COMMAND ${CMAKE_COMMAND} -DNVCC=${KITH_NVCC} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${kernel}.cu
            -DINCLUDE=${PROJECT_SOURCE_DIR}/mpi -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_ptx.cmake
    DEPENDS ${kernel}.cu kernels.h embed_ptx.cmake ${PROJECT_SOURCE_DIR}/mpi/datatype/bfloat16.h
    COMMENT "Compiling the GPU's ${kernel} kernel")
  list(APPEND sources ${output}.c)
endforeach()
kith_part(kith_device SOURCES ${sources} LINKS kith_locality Threads::Threads ${CMAKE_DL_LIBS})
