/* The containers of --container: what the user asked for, and the runtime's command for a rank.
 *
 * Whichever launcher runs the job starts a keeper (keeper.h) in the place of each such rank. */
#ifndef KITH_MPIEXEC_CONTAINER_H
#define KITH_MPIEXEC_CONTAINER_H

#include "options.h"
#include "shell.h"

/* With a random number, the name of a container and of its private folder. */
#define CONTAINER_NAME_PREFIX "kith-rank-"

enum engine { ENGINE_DOCKER, ENGINE_PODMAN, ENGINE_APPTAINER };

struct container {
    enum engine engine;
    const char *runtime; /* the program to run */
    const char *image;
    struct line flags; /* the user's */
    char *folder;      /* the working directory, or NULL for the image's */
    bool mounts_folder;
    bool stays;               /* after its end: a command that was typed without --rm */
    const char *spawn_folder; /* if not NULL, the working directory after all */
    bool spans_hosts;         /* set by the caller, under another launcher */
    bool brings_kith;         /* set by the caller too */
    char **arguments;
};

/* Dies on a mistake. The result points into `program`. */
void container_plan(const struct program *program, struct container *container);
void container_free(struct container *container);

/* The keeper's command line, for any launcher to start once for each rank. It holds the program's
 * -wdir, -path and variables, and needs the KITH_* settings and those of `-x NAME` to be set. */
char **container_wrap(const struct options *options, const struct program *program);

/* The runtime's command. `private_folder` ends in the container's name; its subfolder
 * CONTAINER_SHARED is mounted. */
#define CONTAINER_SHARED "shared"
struct line container_command(const struct container *container, const char *private_folder);

/* Adds the flags that mount this Kith's libraries (luggage.h). */
void container_mount_kith(struct line *line);

/* Where the private folders go. */
const char *container_temporary_folder(void);

/* Whether the user gave this flag, as `--flag` or `--flag=value`. */
bool container_has_flag(const struct container *container, const char *flag);

/* Whether any of the user's flags holds this text. */
bool container_mentions(const struct container *container, const char *text);

bool container_has_rdma(const struct container *container);
bool container_has_network_flag(const struct container *container);

#endif
