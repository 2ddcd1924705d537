/* What the loader calls. */
#include "audit.h"

#include <string.h>

struct process process;

static const ElfW(auxv_t) * auxiliary_vector;
static unsigned loader_version;

char **process_variable(const char *name)
{
    char **entry = process.variables;
    while (*entry && !starts_with(*entry, name))
        entry++;
    return *entry ? entry : NULL;
}

size_t list_length(char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

uintptr_t auxiliary_value(uintptr_t type)
{
    const ElfW(auxv_t) *entry = auxiliary_vector;
    while (entry->a_type != AT_NULL && entry->a_type != type)
        entry++;
    return entry->a_un.a_val;
}

/* The module's own path is the entry of the list that ends in its name. */
static void find_prefix(const char *list)
{
    const char *end = strstr(list, AUDIT_MODULE), *start = end;
    while (start && start > list && start[-1] != ':')
        start--;
    if (start && end - start < PATH_MAX)
        memcpy(process.prefix, start, (size_t)(end - start));
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start(int count, char **arguments, char **variables)
{
    (void)count;
    process.arguments = arguments;
    process.variables = variables;
    auxiliary_vector = (const ElfW(auxv_t) *)(variables + list_length(variables) + 1);
    char **modules = process_variable("LD_AUDIT="), **path = process_variable("LD_LIBRARY_PATH=");
    if (modules)
        find_prefix(strchr(*modules, '=') + 1);
    process.library_path = path ? strchr(*path, '=') + 1 : NULL;
    if (*process.prefix)
        wrappers_adjust();
}

EXPORTED unsigned la_version(unsigned version)
{
    loader_version = version;
    return *process.prefix ? 1 : 0;
}

/* A cookie is the address of its link map, unless la_objopen changes it. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    return (char *)(flag == LA_SER_ORIG ? redirect(name, (const struct link_map *)*cookie) : name);
}

/* A library with lazy data may hold a malloc (allocator.c). plt.c's work is needed only where the
 * interface has its first version, before glibc 2.35. */
EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)cookie;
    bool is_lazy = false;
    if (!process.is_loaded && lmid == LM_ID_BASE && *map->l_name) {
        is_lazy = static_tls_add(map);
        allocator_note(map);
    }
    return loader_version == 1 ? LA_FLG_BINDFROM | LA_FLG_BINDTO : is_lazy ? LA_FLG_BINDTO : 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    process.is_loaded |= flag == LA_ACT_CONSISTENT;
}
