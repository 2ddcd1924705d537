kith_part(kith_locality LINKS Threads::Threads PkgConfig::HWLOC ${CMAKE_DL_LIBS})
