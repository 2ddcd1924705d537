/* Room for the libraries' thread-local data.
 *
 * glibc normally sizes a thread's static block after it has loaded the program's libraries. With an
 * audit module it does so before, and leaves only its small reserve. A library that needs more,
 * such as jemalloc or ThreadSanitizer's, then cannot be loaded (glibc's bug 31991). So the program
 * is started again, with a reserve as large as the block would have been. */
#include <string.h>
#include <unistd.h>

#include "audit.h"
#include "tools/mpiexec/linkage/abis.h"

#define ENLARGED TUNABLES "kith.enlarged=1:" TLS_TUNABLE "="
#define SPENT "KITH_JOB_RESTARTED=1"

enum {
    TUNABLE_DEFAULT = 512,
    SPARE_BYTES = 288,   /* what glibc adds for a module; the rest of the reserve is for dlopen */
    SAFE_RESERVE = 1024, /* what surely fits in the whole of it */
    DECIMAL = 10,
};

static const char *loader;
static size_t needed, surely_needed, granted;

static size_t read_number(const char *text)
{
    size_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * DECIMAL + (size_t)(*text - '0');
    return number;
}

static void add_number(struct path *text, size_t number)
{
    size_t unit = 1;
    while (number / unit >= DECIMAL)
        unit *= DECIMAL;
    for (; unit > 0; unit /= DECIMAL)
        path_add_part(text, &(char){(char)('0' + number / unit % DECIMAL)}, 1);
}

static size_t users_reserve(void)
{
    char **entry = process_variable(TUNABLES);
    const char *setting = entry ? strstr(*entry, TLS_TUNABLE "=") : NULL;
    return setting ? read_number(setting + strlen(TLS_TUNABLE "=")) : TUNABLE_DEFAULT;
}

/* The program's children are not to inherit the variable. It is overwritten rather than removed,
 * since some run-times find the auxiliary vector by the list's end. */
static void take_grant(void)
{
    char **entry = process_variable(ENLARGED);
    if (!entry)
        return;
    size_t reserve = read_number(*entry + strlen(ENLARGED));
    *entry = SPENT;
    granted = reserve - users_reserve();
}

/* The path that was executed keeps the process's name, but for a script the arguments are already
 * its interpreter's. */
static void start_again(char **variables)
{
    static struct path program;
    path_set(&program, (const char *)auxiliary_value(AT_EXECFN));
    if (!elf_file_is_dynamic(program.text))
        path_set_to_program(&program);
    execve(program.text, process.arguments, variables);
}

/* Before glibc 2.32 the reserve is fixed, so the program runs without this module. */
static void enlarge(void)
{
    static struct path setting;
    size_t count = list_length(process.variables), kept = 0;
    char *variables[count + 2];
    bool tunable = file_holds(loader, TLS_TUNABLE);
    if (!tunable && surely_needed <= SAFE_RESERVE)
        return;
    for (char **entry = process.variables; *entry; entry++)
        if (tunable ? strcmp(*entry, SPENT) != 0 : !starts_with(*entry, "LD_AUDIT="))
            variables[kept++] = *entry;
    path_set(&setting, ENLARGED);
    add_number(&setting, users_reserve() + needed);
    variables[kept] = tunable ? setting.text : NULL;
    variables[kept + 1] = NULL;
    start_again(variables);
}

/* A program would escape from Valgrind, or from a loader that was run as a command. */
static bool can_start_again(void)
{
    char **preloaded = process_variable("LD_PRELOAD=");
    return loader && auxiliary_value(AT_BASE) != 0 &&
           !(preloaded && strstr(*preloaded, "vgpreload"));
}

/* A library that does not ask for static room still needs it if the program uses its variables.
 * No program uses an MPI's. */
bool static_tls_add(const struct link_map *library)
{
    if (library->l_addr == auxiliary_value(AT_BASE)) {
        loader = library->l_name;
        take_grant();
        return false;
    }
    struct elf_file file;
    if (starts_with(basename(library->l_name), LIBRARY_PREFIX) ||
        !elf_file_open(library->l_name, &file))
        return false;
    bool is_lazy = has_lazy_tls(&file);
    needed += file.tls_size;
    surely_needed += is_lazy ? 0 : file.tls_size;
    elf_file_close(&file);
    bool is_short = surely_needed > granted + SPARE_BYTES || needed > granted + SAFE_RESERVE;
    if (is_short && file.tls_size > 0 && can_start_again())
        enlarge();
    return is_lazy;
}
