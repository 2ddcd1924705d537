#include "preflight.h"

#include <glob.h>
#include <string.h>

#include "common.h"
#include "container.h"
#include "image.h"

static bool has_roce(void)
{
    glob_t ports;
    if (glob("/sys/class/infiniband/*/ports/*/link_layer", 0, NULL, &ports) != 0)
        return false;
    bool found = false;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        FILE *file = fopen(ports.gl_pathv[i], "re");
        char layer[sizeof "Ethernet"];
        if (!file)
            continue;
        found |= fgets(layer, sizeof layer, file) && strcmp(layer, "Ethernet") == 0;
        fclose(file);
    }
    globfree(&ports);
    return found;
}

static void prepare_container(const struct program *program)
{
    struct container container;
    container_plan(program, &container);
    if (container_has_rdma(&container) && !container_has_network_flag(&container) && has_roce())
        fputs("mpiexec: warning: RoCE needs its network device, which a container's own network "
              "lacks; add --network=host to --container-args\n",
              stderr);
    image_fetch(&container);
    container_free(&container);
}

void preflight_run(const struct options *options)
{
    const char *prepared = NULL;
    for (int i = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        if (program->container && program->container != prepared)
            prepare_container(program);
        prepared = program->container;
    }
}
