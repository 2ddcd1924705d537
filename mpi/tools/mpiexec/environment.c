#include "environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

/* `name` ends at its end or at an equals sign. Returns the count if it is not there. */
static size_t find(const struct environment *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    size_t i = 0;
    while (i < environment->count && (strncmp(environment->entries[i], name, length) != 0 ||
                                      environment->entries[i][length] != '='))
        i++;
    return i;
}

static void adopt(struct environment *environment, char *entry)
{
    size_t i = find(environment, entry);
    if (i < environment->count) {
        free(environment->entries[i]);
    } else {
        environment->entries = resize(environment->entries, i + 2, sizeof(char *));
        environment->entries[++environment->count] = NULL;
    }
    environment->entries[i] = entry;
}

void environment_put(struct environment *environment, const char *entry)
{
    adopt(environment, text_format("%s", entry));
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
    adopt(environment, text_format("%s=%s", name, value));
}

void environment_set_number(struct environment *environment, const char *name, int value)
{
    adopt(environment, text_format("%s=%d", name, value));
}

void environment_inherit(struct environment *environment, const char *name)
{
    const char *value = getenv(name);
    if (value)
        environment_set(environment, name, value);
}

void environment_merge(struct environment *environment, const struct environment *additions)
{
    for (size_t i = 0; i < additions->count; i++)
        environment_put(environment, additions->entries[i]);
}

struct environment environment_of_process(void)
{
    struct environment environment = {0};
    for (char **entry = environ; *entry; entry++)
        environment_put(&environment, *entry);
    return environment;
}

void environment_prepend(struct environment *environment, const char *name, const char *item)
{
    const char *list = environment_get(environment, name);
    if (list && *list)
        adopt(environment, text_format("%s=%s:%s", name, item, list));
    else
        environment_set(environment, name, item);
}

bool environment_append(struct environment *environment, const char *name, const char *item)
{
    const char *list = environment_get(environment, name) ?: "";
    for (const char *at = list; (at = strstr(at, item)); at++)
        if ((at == list || at[-1] == ':') && strchr(":", at[strlen(item)]))
            return false;
    adopt(environment, text_format("%s=%s%s%s", name, list, *list ? ":" : "", item));
    return true;
}

void environment_unset(struct environment *environment, const char *name)
{
    size_t i = find(environment, name);
    if (i == environment->count)
        return;
    free(environment->entries[i]);
    memmove(environment->entries + i, environment->entries + i + 1,
            (environment->count-- - i) * sizeof(char *));
}

void environment_free(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
}

const char *environment_get(const struct environment *environment, const char *name)
{
    size_t i = find(environment, name);
    return i < environment->count ? environment->entries[i] + strlen(name) + 1 : NULL;
}
