#include "preview.h"

#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "container.h"
#include "keeper.h"

static struct line command_of(const struct options *options, const struct program *program)
{
    struct line command = {0};
    if (!program->container) {
        line_add_all(&command, program->arguments);
        return command;
    }
    struct container container;
    container_plan(program, &container);
    container.arguments += program->typed_runtime != NULL;
    container.brings_kith = !options->keeps_mpi;
    char *folder = text_format("%s/" CONTAINER_NAME_PREFIX "RANDOM", container_temporary_folder());
    command = container_command(&container, folder);
    free(folder);
    container_free(&container);
    return command;
}

void preview_print(const struct options *options)
{
    int rank = 0;
    for (int i = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        struct line command = command_of(options, program);
        struct environment variables = keeper_variables(options, program);
        for (int copy = 0; copy < program->ranks; copy++) {
            printf("rank %d:", rank++);
            shell_print(stdout, command.words);
            for (size_t j = 0; j < variables.count; j++)
                printf("%s %.*s", j ? "" : "  # with", (int)strcspn(variables.entries[j], "="),
                       variables.entries[j]);
            putchar('\n');
        }
        environment_free(&variables);
        line_free(&command);
    }
}
