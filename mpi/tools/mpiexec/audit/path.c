#include <string.h>
#include <unistd.h>

#include "audit.h"

void path_add_part(struct path *path, const char *text, size_t length)
{
    if (length >= sizeof path->text - path->length) {
        *path->text = '\0';
        path->length = sizeof path->text - 1;
        return;
    }
    memcpy(path->text + path->length, text, length);
    path->length += length;
    path->text[path->length] = '\0';
}

void path_add(struct path *path, const char *text)
{
    path_add_part(path, text, strlen(text));
}

void path_set(struct path *path, const char *text)
{
    path->length = 0;
    path_add(path, text);
}

void path_cut_name(struct path *path)
{
    path->length = (size_t)(basename(path->text) - path->text);
    path->text[path->length] = '\0';
}

void path_set_to_program(struct path *path)
{
    ssize_t length = readlink(OWN_PROGRAM, path->text, sizeof path->text - 1);
    path->length = length > 0 ? (size_t)length : 0;
    path->text[path->length] = '\0';
}
