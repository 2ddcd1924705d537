/* Command lines as lists of words, and as a shell would read them. No shell is ever run. */
#ifndef KITH_MPIEXEC_SHELL_H
#define KITH_MPIEXEC_SHELL_H

#include <stdbool.h>
#include <stdio.h>

#include "locality/reason.h"

/* A zeroed one is empty. */
struct line {
    char **words; /* owned; NULL follows the last */
    size_t count;
};

void line_add(struct line *line, const char *word);
__attribute__((format(printf, 2, 3))) void line_format(struct line *line, const char *format, ...);

/* `words` ends in NULL, or is NULL. */
void line_add_all(struct line *line, char *const *words);

/* Adds the words of `text`. Quotes and backslashes work as in a shell; nothing is expanded. */
bool line_split(struct line *line, const char *text, struct reason *why);

void line_free(struct line *line);

/* The text that line_split makes these words of. `words` may be NULL. The caller frees it. */
char *shell_join(char *const *words);

/* Each word after a blank, and quoted where a shell would need that. */
void shell_print(FILE *file, char *const *words);

#endif
