#include "common.h"

#include <libgen.h>
#include <limits.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descendants.h"

_Noreturn void die(int status, const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    descendants_kill();
    fprintf(stderr, "mpiexec: %s\n", text);
    _exit(status);
}

static void *checked(void *memory)
{
    if (!memory)
        die(STATUS_FAILURE, "out of memory");
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count, size));
}

void *resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count, size));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

bool is_one_of(const char *word, const char *const *choices)
{
    while (*choices && strcmp(word, *choices) != 0)
        choices++;
    return *choices;
}

static bool is_other_program(const char *path)
{
    struct stat it, own;
    return stat(path, &it) == 0 && S_ISREG(it.st_mode) && access(path, X_OK) == 0 &&
           (stat("/proc/self/exe", &own) != 0 || it.st_dev != own.st_dev ||
            it.st_ino != own.st_ino);
}

char *find_on_path(const char *name, const char *folders)
{
    char *list = text_format("%s", folders ?: _PATH_DEFPATH), *path = NULL;
    for (char *rest = list; rest && !path;) {
        const char *folder = strsep(&rest, ":");
        path = text_format("%s/%s", *folder ? folder : ".", name);
        if (!is_other_program(path)) {
            free(path);
            path = NULL;
        }
    }
    free(list);
    return path;
}

const char *own_prefix(void)
{
    static char prefix[PATH_MAX];
    if (!realpath("/proc/self/exe", prefix))
        die(STATUS_FAILURE, "cannot find mpiexec's own folder in /proc/self/exe: %m");
    return dirname(dirname(prefix));
}

char *buffer_reserve(struct buffer *buffer, size_t bytes)
{
    if (!buffer->data || buffer->capacity - buffer->used < bytes) {
        buffer->capacity = 2 * buffer->used + bytes + 1;
        buffer->data = resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->used;
}

void buffer_append(struct buffer *buffer, const void *data, size_t bytes)
{
    if (bytes == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes), data, bytes);
    buffer->used += bytes;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_append(buffer, text, strlen(text));
    free(text);
}

void buffer_consume(struct buffer *buffer, size_t bytes)
{
    buffer->used -= bytes;
    memmove(buffer->data, buffer->data + bytes, buffer->used);
}
