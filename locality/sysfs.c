#include "locality/sysfs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "locality/stdio_guard.h"

static void format_path(struct sysfs_text *path, const char *format, va_list arguments)
{
    if (vsnprintf(path->text, sizeof path->text, format, arguments) >= (int)sizeof path->text)
        path->text[0] = '\0';
}

struct sysfs_text sysfs_path(const char *format, ...)
{
    struct sysfs_text path;
    va_list arguments;
    va_start(arguments, format);
    format_path(&path, format, arguments);
    va_end(arguments);
    return path;
}

struct sysfs_text sysfs_read(const char *format, ...)
{
    struct sysfs_text path, line = {""};
    va_list arguments;
    va_start(arguments, format);
    format_path(&path, format, arguments);
    va_end(arguments);
    int fd = ABOVE_STDIO(open(path.text, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return line;
    if (read(fd, line.text, sizeof line.text - 1) > 0)
        line.text[strcspn(line.text, "\n")] = '\0';
    close(fd);
    return line;
}

struct sysfs_text sysfs_link_name(const char *folder, const char *link)
{
    char target[PATH_MAX];
    ssize_t length = readlink(sysfs_path("%s/%s", folder, link).text, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    return sysfs_path("%s", basename(target));
}

bool sysfs_has(const char *folder, const char *name)
{
    return access(sysfs_path("%s/%s", folder, name).text, F_OK) == 0;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

glob_t sysfs_list(const char *folder, const char *pattern)
{
    char literal[2 * PATH_MAX];
    size_t length = 0;
    for (; *folder && length < sizeof literal - 2; literal[length++] = *folder++)
        if (strchr("*?[\\", *folder))
            literal[length++] = '\\';
    literal[length] = '\0';
    glob_t found = {0};
    if (!STDIO_GUARDED(glob(sysfs_path("%s/%s", literal, pattern).text, GLOB_NOSORT, NULL, &found)))
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_version);
    return found;
}
