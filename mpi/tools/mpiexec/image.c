#include "image.h"

#include <stdlib.h>
#include <unistd.h>

#include "helper.h"

#define ENTRY_POINT "--entrypoint="

/* A word of the entry point starts with E, one of the command with C, and each ends in a zero. */
#define WORDS_OF(field, mark) "{{range .Config." field "}}" mark "{{.}}{{\"\\x00\"}}{{end}}"

static void pull_if_missing(const struct container *container)
{
    char *runtime = (char *)container->runtime, *image = (char *)container->image;
    if (helper_run((char *[]){runtime, "image", "inspect", image, NULL}, HELPER_SILENT) == 0)
        return;
    int status = helper_run((char *[]){runtime, "pull", image, NULL}, STDERR_FILENO);
    if (status != 0)
        die(status, "%s cannot get the image %s", runtime, image);
}

/* With these flags, whether and what to pull is the runtime's to decide. */
void image_fetch(const struct container *container)
{
    if (container->engine != ENGINE_APPTAINER && !container_has_flag(container, "--pull") &&
        !container_has_flag(container, "--platform"))
        pull_if_missing(container);
}

static void add_images_words(const struct container *container, bool with_command,
                             struct line *command)
{
    if (!container_mentions(container, "--pull=never"))
        pull_if_missing(container);
    char *runtime = (char *)container->runtime, *image = (char *)container->image;
    char *format = "--format=" WORDS_OF("Entrypoint", "E") WORDS_OF("Cmd", "C");
    struct buffer words = {0};
    int status = helper_ask((char *[]){runtime, "image", "inspect", format, image, NULL}, &words);
    if (status != 0)
        die(status, "%s cannot tell what the image %s runs", runtime, image);
    buffer_append(&words, "", 1);
    for (const char *word = words.data; word < words.data + words.used; word += strlen(word) + 1)
        if (*word == 'E' || (*word == 'C' && with_command))
            line_add(command, word + 1);
    free(words.data);
}

struct line image_command(const struct container *container, char *const *arguments)
{
    const char *entry_point = NULL;
    for (size_t i = 0; i < container->flags.count; i++)
        if (starts_with(container->flags.words[i], ENTRY_POINT))
            entry_point = container->flags.words[i] + strlen(ENTRY_POINT);
    struct line command = {0};
    if (!entry_point)
        add_images_words(container, !*arguments, &command);
    else if (*entry_point)
        line_add(&command, entry_point);
    line_add_all(&command, arguments);
    if (command.count == 0)
        die(STATUS_USAGE, "the image %s has no command, and none was given", container->image);
    return command;
}
