#include "locality/hwloc_library.h"

#include <dlfcn.h>

#include "locality/stdio_guard.h"

struct hwloc_calls hwloc;

#define FIND(name)                                      \
    if (!(hwloc.name = dlsym(library, "hwloc_" #name))) \
        missing = "hwloc_" #name;

bool hwloc_calls_load(struct reason *why)
{
    static bool loaded;
    if (loaded)
        return true;
    const char *missing = NULL;
    void *library = STDIO_GUARDED(dlopen(KITH_HWLOC_LIBRARY, RTLD_NOW));
    if (!library)
        return refuse(why, "hwloc cannot be loaded (%.150s)", dlerror());
    HWLOC_CALLS(FIND)
    loaded = !missing;
    return loaded || refuse(why, KITH_HWLOC_LIBRARY " lacks %s", missing);
}
