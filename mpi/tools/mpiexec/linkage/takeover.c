#include "takeover.h"

#include <stdlib.h>
#include <unistd.h>

#include "pmi/guard.h"
#include "tools/mpiexec/common.h"

/* The loader passes over a longer entry of LD_AUDIT without a word. */
enum { MODULE_PATH_MOST = 254 };

bool takeover_is_possible(const char *prefix)
{
    char *module = text_format("%s" AUDIT_MODULE, prefix);
    bool possible =
        strlen(module) <= MODULE_PATH_MOST && !strchr(module, ':') && access(module, R_OK) == 0;
    free(module);
    return possible;
}

void takeover_add_module(struct environment *environment, const char *prefix)
{
    char *module = text_format("%s" AUDIT_MODULE, prefix);
    environment_append(environment, "LD_AUDIT", module);
    free(module);
}

void takeover_add_guards(struct environment *environment)
{
    for (const char *const *guard = GUARD_NAMES; *guard; guard++)
        environment_set(environment, *guard, GUARD_VALUE);
}

static bool is_guard(const struct environment *environment, const char *name)
{
    return strcmp(environment_get(environment, name) ?: "", GUARD_VALUE) == 0;
}

bool takeover_has_guards(const struct environment *environment)
{
    return is_guard(environment, GUARD_MPICH) || is_guard(environment, GUARD_OPENMPI);
}

static void remove_items(struct environment *environment, const char *name, const char *part)
{
    const char *list = environment_get(environment, name);
    if (!list || !strstr(list, part))
        return;
    char *items = text_format("%s", list);
    struct buffer kept = {0};
    for (char *rest = items, *item; (item = strsep(&rest, ":"));)
        if (!strstr(item, part))
            buffer_format(&kept, ":%s", item);
    buffer_append(&kept, "", 1);
    if (*kept.data)
        environment_set(environment, name, kept.data + 1);
    else
        environment_unset(environment, name);
    free(kept.data);
    free(items);
}

void takeover_remove(struct environment *environment)
{
    for (const char *const *guard = GUARD_NAMES; *guard; guard++)
        if (is_guard(environment, *guard))
            environment_unset(environment, *guard);
    remove_items(environment, "LD_AUDIT", AUDIT_MODULE);
    remove_items(environment, "PATH", STAND_IN_FOLDER);
}

bool takeover_guard_shows_in(const char *output, size_t bytes)
{
    static const char *const complaints[] = {(" in " GUARD_MPICH), ("(" GUARD_MPICH ")"),
                                             ("Component: " GUARD_VALUE), NULL};
    const char *const *complaint = complaints;
    while (*complaint && !memmem(output, bytes, *complaint, strlen(*complaint)))
        complaint++;
    return *complaint;
}
