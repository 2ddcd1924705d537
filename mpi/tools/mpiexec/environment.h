/* A list of variables, in the form that execve takes. A zeroed one is empty. */
#ifndef KITH_MPIEXEC_ENVIRONMENT_H
#define KITH_MPIEXEC_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

struct environment {
    char **entries; /* NAME=VALUE, owned; NULL follows the last */
    size_t count;
};

/* Each replaces a variable of the same name. `entry` is NAME=VALUE. */
void environment_put(struct environment *environment, const char *entry);
void environment_set(struct environment *environment, const char *name, const char *value);
void environment_set_number(struct environment *environment, const char *name, int value);
void environment_inherit(struct environment *environment, const char *name); /* if it is set */
void environment_merge(struct environment *environment, const struct environment *additions);

/* A copy of this process's own. */
struct environment environment_of_process(void);

/* Puts `item` at the front of a colon-separated list. */
void environment_prepend(struct environment *environment, const char *name, const char *item);

/* Puts it at the end, unless the list has it. Returns whether that changed the list. */
bool environment_append(struct environment *environment, const char *name, const char *item);

void environment_unset(struct environment *environment, const char *name);
void environment_free(struct environment *environment);

/* NULL if it is not set. */
const char *environment_get(const struct environment *environment, const char *name);

#endif
