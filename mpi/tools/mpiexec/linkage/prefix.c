#include "prefix.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/mpiexec/common.h"

const struct abi *abi_named(const char *name)
{
    for (const struct abi *abi = abis; abi < abis + ABI_COUNT; abi++)
        if (strcasecmp(name, abi->name) == 0)
            return abi;
    return NULL;
}

char *abi_find_library(const struct abi *abi, const char *prefix, const char *name)
{
    char *path = text_format("%s/%s/%s", prefix, abi->folder, name);
    if (abi_admits(abi, name) && access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

struct line abi_list_libraries(const struct abi *abi, const char *prefix)
{
    char *folder = text_format("%s/%s", prefix, abi->folder);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    struct line names = {0};
    for (int i = 0; i < count; i++) {
        if (abi_admits(abi, entries[i]->d_name))
            line_add(&names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return names;
}

const struct abi *abi_of_library(const char *prefix, const char *name)
{
    for (const struct abi *abi = abis; abi < abis + ABI_COUNT; abi++) {
        char *path = abi_find_library(abi, prefix, name);
        bool has_it = path;
        free(path);
        if (has_it || abi_is_main_library(abi, name))
            return abi;
    }
    return NULL;
}
