/* What the loader calls. */
#include "audit.h"

#include <string.h>
#include <unistd.h>

#define SUPPRESSIONS_FLAG "--suppressions="

struct process process;

static const ElfW(auxv_t) * auxiliary_vector;
static unsigned loader_version;
static bool program_is_loaded;

char **process_variable(const char *name)
{
    char **entry = process.variables;
    while (*entry && !starts_with(*entry, name))
        entry++;
    return *entry ? entry : NULL;
}

size_t process_variable_count(void)
{
    size_t count = 0;
    while (process.variables[count])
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

/* A container would shut out the job, so mpiexec takes its runtime's place (runtimes.h). */
static void hand_over_runtime(void)
{
    static struct path mpiexec;
    if (!*process.arguments || !is_container_runtime(*process.arguments))
        return;
    path_set_to_program(&mpiexec);
    if (strcmp(basename(mpiexec.text), "mpiexec") == 0)
        return;
    path_set(&mpiexec, process.prefix);
    path_add(&mpiexec, "/bin/mpiexec");
    execve(mpiexec.text, process.arguments, process.variables);
}

/* Valgrind would blame the program for what glibc does to any audit module (valgrind.supp).
 * Debian's has a script in front of it. */
static void quiet_valgrind(int count)
{
    static struct path flag, program;
    const char *name = count > 1 ? basename(*process.arguments) : "";
    if (strcmp(name, "valgrind") != 0 && strcmp(name, "valgrind.bin") != 0)
        return;
    path_set(&flag, SUPPRESSIONS_FLAG);
    path_add(&flag, process.prefix);
    path_add(&flag, "/lib/kith/valgrind.supp");
    if (strcmp(process.arguments[1], flag.text) == 0 ||
        access(flag.text + strlen(SUPPRESSIONS_FLAG), R_OK) != 0)
        return;
    char *arguments[count + 2];
    arguments[0] = *process.arguments;
    arguments[1] = flag.text;
    memcpy(arguments + 2, process.arguments + 1, (size_t)count * sizeof *arguments);
    path_set_to_program(&program);
    execve(program.text, arguments, process.variables);
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start(int count, char **arguments, char **variables)
{
    process.arguments = arguments;
    process.variables = variables;
    auxiliary_vector = (const ElfW(auxv_t) *)(variables + process_variable_count() + 1);
    char **modules = process_variable("LD_AUDIT="), **path = process_variable("LD_LIBRARY_PATH=");
    if (modules)
        find_prefix(strchr(*modules, '=') + 1);
    process.library_path = path ? strchr(*path, '=') + 1 : NULL;
    hand_over_runtime();
    quiet_valgrind(count);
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

/* plt.c's work is needed only where the interface has its first version, before glibc 2.35. */
EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)cookie;
    if (!program_is_loaded && lmid == LM_ID_BASE && *map->l_name)
        static_tls_add(map);
    return loader_version == 1 ? LA_FLG_BINDFROM | LA_FLG_BINDTO : 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    program_is_loaded |= flag == LA_ACT_CONSISTENT;
}
