# This is for guests, which have no libvirt.
configure_file(kith-rescan ${PROJECT_BINARY_DIR}/bin/kith-rescan COPYONLY)
install(PROGRAMS kith-rescan DESTINATION bin)

pkg_check_modules(LIBVIRT QUIET IMPORTED_TARGET libvirt libxml-2.0)
if(NOT LIBVIRT_FOUND)
  message(STATUS "kith-vm is left out: it needs the headers of libvirt and libxml2")
  return()
endif()

file(READ libvirt-hook hook HEX)
string(REGEX REPLACE ".." "0x\\0," hook ${hook})
set_source_files_properties(hook.c PROPERTIES COMPILE_DEFINITIONS HOOK_BYTES=${hook})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libvirt-hook)

file(GLOB sources CONFIGURE_DEPENDS *.c)
kith_program(kith-vm SOURCES ${sources} LINKS kith_ivshmem PkgConfig::LIBVIRT)
install(FILES kith-vm.service DESTINATION share/kith COMPONENT vm)
