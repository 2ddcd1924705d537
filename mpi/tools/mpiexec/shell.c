#include "shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

static void adopt(struct line *line, char *word)
{
    line->words = resize(line->words, line->count + 2, sizeof *line->words);
    line->words[line->count++] = word;
    line->words[line->count] = NULL;
}

void line_add(struct line *line, const char *word)
{
    adopt(line, text_format("%s", word));
}

void line_format(struct line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    adopt(line, text_vformat(format, arguments));
    va_end(arguments);
}

void line_add_all(struct line *line, char *const *words)
{
    while (words && *words)
        line_add(line, *words++);
}

static bool is_escape(const char *at, char quote)
{
    return at[0] == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`\n", at[1])));
}

/* Returns where the word ends, or NULL if a quote is left open. */
static const char *copy_word(const char *at, char *word)
{
    char quote = '\0';
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (is_escape(at, quote)) {
            if (*++at != '\n')
                *word++ = *at;
        } else if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else {
            *word++ = *at;
        }
    }
    *word = '\0';
    return quote ? NULL : at;
}

bool line_split(struct line *line, const char *text, struct reason *why)
{
    char *word = allocate(strlen(text) + 1, 1);
    const char *at = text;
    while (at && *at) {
        if (isspace((unsigned char)*at))
            at++;
        else if (at[0] == '\\' && at[1] == '\n')
            at += 2;
        else if ((at = copy_word(at, word)))
            line_add(line, word);
    }
    free(word);
    return at || refuse(why, "a quote is not closed in: %s", text);
}

void line_free(struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        free(line->words[i]);
    free(line->words);
    *line = (struct line){0};
}

static bool is_plain(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("%+,-./:=@_", *at))
            return false;
    return *word;
}

void shell_print(FILE *file, char *const *words)
{
    for (; *words; words++) {
        if (is_plain(*words)) {
            fprintf(file, " %s", *words);
            continue;
        }
        fputs(" '", file);
        for (const char *at = *words; *at; at++)
            if (*at == '\'')
                fputs("'\\''", file);
            else
                fputc(*at, file);
        fputc('\'', file);
    }
}

char *shell_join(char *const *words)
{
    char *text = NULL;
    FILE *file = open_memstream(&text, &(size_t){0});
    if (file && words)
        shell_print(file, words);
    if (!file || fclose(file) != 0)
        die(STATUS_FAILURE, "no memory for a command");
    return text;
}
