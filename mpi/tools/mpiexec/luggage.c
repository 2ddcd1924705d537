#include "luggage.h"

#include <stdlib.h>

#include "common.h"
#include "linkage/loader.h"
#include "linkage/prefix.h"
#include "linkage/takeover.h"

/* Takes ownership of `target`. */
static void add(struct luggage *luggage, const char *source, char *target)
{
    char *real = realpath(source, NULL);
    if (real) {
        line_add(&luggage->sources, real);
        line_add(&luggage->targets, target);
    }
    free(real);
    free(target);
}

/* One by one, since a prefix such as /usr/local holds much else. */
static void add_own_libraries(struct luggage *luggage, const char *prefix)
{
    struct line names = abi_list_libraries(&abis[ABI_STANDARD], prefix);
    line_add(&names, "kith"); /* the folder of the other ABIs and of the audit module */
    for (size_t i = 0; i < names.count; i++) {
        char *path = text_format("%s/lib/%s", prefix, names.words[i]);
        add(luggage, path, text_format(MOUNTED_PREFIX "/lib/%s", names.words[i]));
        free(path);
    }
    line_free(&names);
}

static void add_needed_libraries(struct luggage *luggage, const char *library)
{
    struct loader loader = {.path = loader_of("/proc/self/exe"), .later = KITH_HWLOC_LIBRARY};
    struct environment variables = {0};
    environment_inherit(&variables, "LD_LIBRARY_PATH");
    struct trace trace = {0};
    if (loader.path && loader_is_glibc(loader.path))
        trace = loader_trace(&loader, library, &variables, LOOKUP_NONE);
    for (size_t i = 0; i < trace.names.count; i++) {
        const char *name = trace.names.words[i];
        if (!library_is_glibc(name))
            add(luggage, trace.paths.words[i], text_format(MOUNTED_NEEDS "/%s", name));
    }
    trace_free(&trace);
    environment_free(&variables);
    free(loader.path);
}

struct luggage luggage_pack(void)
{
    struct luggage luggage = {0};
    const char *prefix = own_prefix();
    add_own_libraries(&luggage, prefix);
    char *library = NULL;
    for (const struct abi *abi = abis; !library && abi < abis + ABI_COUNT; abi++)
        library = abi_find_library(abi, prefix, abi->library);
    if (library)
        add_needed_libraries(&luggage, library);
    free(library);
    return luggage;
}

void luggage_free(struct luggage *luggage)
{
    line_free(&luggage->sources);
    line_free(&luggage->targets);
}
