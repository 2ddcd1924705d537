file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB linkage CONFIGURE_DEPENDS linkage/*.c)
kith_program(mpiexec SOURCES ${sources} ${linkage} LINKS kith_pmi kith_settings PkgConfig::HWLOC)
kith_alias(bin mpirun mpiexec)
kith_alias(libexec/kith-runtimes docker ../../bin/mpiexec)

# The agent runs in users' images, whose C library may be any or none.
add_executable(kith-agent agent/agent.c ${linkage} common.c environment.c shell.c
                          ${PROJECT_SOURCE_DIR}/mpi/pmi/channel.c)
set_target_properties(kith-agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_compile_options(kith-agent PRIVATE -fno-sanitize=all)
target_link_options(kith-agent PRIVATE -fno-sanitize=all)
include(CheckLinkerFlag)
check_linker_flag(C "-static;-fno-sanitize=all" KITH_LINKS_STATICALLY)
if(KITH_LINKS_STATICALLY)
  target_link_options(kith-agent PRIVATE -static)
else()
  message(WARNING "No static C library: mpiexec --container will need images with this glibc")
endif()
install(TARGETS kith-agent DESTINATION libexec)

# The loader runs this module before there is a C library (audit/audit.h). Only on processors for
# which it has no system calls of its own does it need one.
file(GLOB audit CONFIGURE_DEPENDS audit/*.c)
add_library(kith-audit MODULE ${audit} linkage/abis.c linkage/elf_file.c)
set_target_properties(kith-audit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kith)
target_compile_options(kith-audit PRIVATE -ffreestanding -fno-sanitize=all -fno-stack-protector
                                          -U_FORTIFY_SOURCE)
target_link_options(kith-audit PRIVATE -nostdlib -fno-sanitize=all
                                       LINKER:-z,defs,-z,now,-Bsymbolic,--as-needed)
target_link_libraries(kith-audit PRIVATE gcc c)
install(TARGETS kith-audit LIBRARY DESTINATION lib/kith)
configure_file(audit/valgrind.supp ${PROJECT_BINARY_DIR}/lib/kith/valgrind.supp COPYONLY)
install(FILES audit/valgrind.supp DESTINATION lib/kith)
add_dependencies(mpiexec kith-agent kith-audit)
