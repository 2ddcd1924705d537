#include "abis.h"

#include <string.h>

#include "elf_file.h"
#include "tools/mpiexec/common.h"

const struct abi abis[ABI_COUNT] = {
    [ABI_STANDARD] = {"standard", "lib", "libmpi_abi.so.1", NULL, "_abi.so."},
    [ABI_MPICH] = {"mpich", "lib/kith/mpich", "libmpi.so.12", "libmpich.so.12", ".so."},
    [ABI_OPENMPI] = {"openmpi", "lib/kith/openmpi", "libmpi.so.40", NULL, ".so."},
};

bool abi_admits(const struct abi *abi, const char *name)
{
    return starts_with(name, LIBRARY_PREFIX) && strstr(name, abi->mark);
}

bool abi_is_main_library(const struct abi *abi, const char *name)
{
    return strcmp(name, abi->library) == 0 || (abi->alias && strcmp(name, abi->alias) == 0);
}

bool library_is_kith(const char *path)
{
    struct elf_file file;
    if (!path || !elf_file_open(path, &file))
        return false;
    static const char own_function[] = "MPIX_Route_from";
    bool found = memmem(file.names, file.names_size, own_function, sizeof own_function);
    elf_file_close(&file);
    return found;
}
