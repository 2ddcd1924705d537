#include "container.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "common.h"
#include "luggage.h"

bool container_has_flag(const struct container *container, const char *flag)
{
    for (size_t i = 0; i < container->flags.count; i++) {
        const char *word = container->flags.words[i];
        if (strcspn(word, "=") == strlen(flag) && starts_with(word, flag))
            return true;
    }
    return false;
}

bool container_mentions(const struct container *container, const char *text)
{
    for (size_t i = 0; i < container->flags.count; i++)
        if (strstr(container->flags.words[i], text))
            return true;
    return false;
}

bool container_has_rdma(const struct container *container)
{
    return container->engine != ENGINE_APPTAINER &&
           container_mentions(container, "/dev/infiniband");
}

bool container_has_network_flag(const struct container *container)
{
    return container_has_flag(container, "--network") || container_has_flag(container, "--net");
}

static bool is_on_path(const char *name)
{
    char *path = find_on_path(name, getenv("PATH"));
    bool found = path;
    free(path);
    return found;
}

static void choose_runtime(const char *text, struct container *container)
{
    static const char *const runtimes[] = {"docker", "podman", "apptainer"};
    container->engine = ENGINE_APPTAINER;
    for (enum engine engine = ENGINE_DOCKER; engine <= ENGINE_APPTAINER; engine++) {
        size_t length = strlen(runtimes[engine]);
        if (strncasecmp(text, runtimes[engine], length) == 0 && starts_with(text + length, "://")) {
            container->engine = engine;
            container->image = text + length + strlen("://");
        }
    }
    const char *suffix = strrchr(text, '.');
    if (!container->image && suffix && strcasecmp(suffix, ".sif") == 0)
        container->image = text;
    if (!container->image || !*container->image || *container->image == '-')
        die(STATUS_USAGE,
            "--container: '%s' is none of docker://IMAGE, podman://IMAGE, apptainer://IMAGE and "
            "FILE.sif",
            text);
    container->runtime = runtimes[container->engine];
    if (container->engine == ENGINE_APPTAINER && !is_on_path("apptainer") &&
        is_on_path("singularity"))
        container->runtime = "singularity";
}

static void split_flags(const char *text, struct container *container)
{
    struct reason why;
    if (text && !line_split(&container->flags, text, &why))
        die(STATUS_USAGE, "--container-args: %s", why.text);
}

static void check_flags(const struct container *container)
{
    static const char *const reserved[] = {"--name", "--entrypoint", "--detach", "-d", NULL};
    for (const char *const *flag = reserved; *flag; flag++)
        if (container_has_flag(container, *flag))
            die(STATUS_USAGE,
                "--container-args: leave out %s; mpiexec names, starts and waits for each rank's "
                "container itself",
                *flag);
}

/* The host's copy of one of these would hide what the image needs. */
static bool belongs_to_image(const char *folder)
{
    static const char *const folders[] = {"/",    "/opt",       "/run", "/srv",
                                          "/usr", "/usr/local", "/var", NULL};
    static const char *const trees[] = {
        "/bin",           "/dev",           "/etc",      "/lib",     "/lib64",     "/proc",
        "/sbin",          "/sys",           "/usr/bin",  "/usr/lib", "/usr/lib64", "/usr/sbin",
        "/usr/local/bin", "/usr/local/lib", "/opt/kith", NULL};
    for (const char *const *name = folders; *name; name++)
        if (strcmp(folder, *name) == 0)
            return true;
    for (const char *const *name = trees; *name; name++)
        if (starts_with(folder, *name) && strchr("/", folder[strlen(*name)]))
            return true;
    return false;
}

/* Docker refuses two mounts in one place. */
static bool user_mounts(const struct container *container, const char *folder)
{
    static const char *const leads[] = {":", "target=", "dst=", "destination=", NULL};
    bool found = false;
    for (const char *const *lead = leads; *lead; lead++) {
        char *target = text_format("%s%s", *lead, folder);
        for (size_t i = 0; i < container->flags.count; i++)
            for (const char *at = container->flags.words[i]; (at = strstr(at, target)); at++) {
                const char *end = at + strlen(target);
                found |= strchr(":,", end[*end == '/']) != NULL;
            }
        free(target);
    }
    return found;
}

static bool user_sets_folder(const struct container *container)
{
    if (container->engine == ENGINE_APPTAINER)
        return container_has_flag(container, "--pwd") || container_has_flag(container, "--cwd");
    return container_has_flag(container, "-w") || container_has_flag(container, "--workdir");
}

static void choose_folder(const struct program *program, struct container *container)
{
    const char *wanted = program->folder, *name = program->arguments[0];
    /* A relative path that leads nowhere on the host is meant for the image's own folder. */
    bool in_image = *name != '/' && strchr(name, '/') && access(name, F_OK) != 0;
    if (!wanted && (in_image || user_sets_folder(container)))
        return;
    bool absolute = wanted && *wanted == '/';
    char *real = realpath(wanted ? wanted : ".", NULL);
    if (!real && wanted && !absolute)
        die(STATUS_USAGE, "-wdir: cannot enter '%s': %m", wanted);
    container->folder = absolute ? text_format("%s", wanted) : real;
    container->mounts_folder = real && !belongs_to_image(real) &&
                               !belongs_to_image(container->folder) &&
                               !user_mounts(container, container->folder);
    if (absolute)
        free(real);
}

void container_plan(const struct program *program, struct container *container)
{
    *container =
        (struct container){.arguments = program->arguments, .spawn_folder = program->spawn_folder};
    choose_runtime(program->container, container);
    split_flags(program->container_args, container);
    if (program->typed_runtime) {
        container->runtime = program->typed_runtime;
        container->stays =
            !container_has_flag(container, "--rm") || container_mentions(container, "--rm=false");
        return;
    }
    check_flags(container);
    choose_folder(program, container);
}

void container_free(struct container *container)
{
    line_free(&container->flags);
    free(container->folder);
}

static void add_pair(struct line *line, const char *flag, const char *value)
{
    if (!value)
        return;
    line_add(line, flag);
    line_add(line, value);
}

char **container_wrap(const struct options *options, const struct program *program)
{
    struct container checked;
    container_plan(program, &checked);
    container_free(&checked);
    struct line line = {0};
    line_format(&line, "%s/bin/mpiexec", own_prefix());
    line_add(&line, "--as-rank");
    add_pair(&line, "--container", program->container);
    add_pair(&line, "--container-args", program->container_args);
    add_pair(&line, "--typed-runtime", program->typed_runtime);
    add_pair(&line, "--abi",
             options->abi         ? options->abi->name
             : options->keeps_mpi ? "none"
                                  : NULL);
    add_pair(&line, "-path", program->search);
    for (size_t i = 0; i < options->exported.count; i++)
        add_pair(&line, "-x", options->exported.words[i]);
    for (size_t i = 0; i < options->variables.count; i++)
        add_pair(&line, "-genv", options->variables.entries[i]);
    for (size_t i = 0; i < program->variables.count; i++)
        add_pair(&line, "-env", program->variables.entries[i]);
    add_pair(&line, "-wdir", program->folder);
    line_add(&line, "--");
    line_add_all(&line, program->arguments);
    return line.words;
}

const char *container_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder == '/' && access(folder, W_OK | X_OK) == 0 ? folder : "/tmp";
}

/* All three runtimes read --mount as a line of CSV, in which any path can be written. */
static void add_field(struct buffer *text, const char *key, const char *path)
{
    size_t quoted = strpbrk(path, ",\"\r\n") ? 1 : 0;
    buffer_append(text, ",\"", 1 + quoted);
    buffer_append(text, key, strlen(key));
    for (const char *at = path; *at; at++)
        buffer_append(text, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_append(text, "\"", quoted);
}

static void add_mount(struct line *line, const char *source, const char *target, bool writable)
{
    struct buffer fields = {0};
    add_field(&fields, "source=", source);
    add_field(&fields, "destination=", target);
    line_add(line, "--mount");
    line_format(line, "type=bind%.*s%s", (int)fields.used, fields.data, writable ? "" : ",ro");
    free(fields.data);
}

void container_mount_kith(struct line *line)
{
    struct luggage luggage = luggage_pack();
    for (size_t i = 0; i < luggage.sources.count; i++)
        add_mount(line, luggage.sources.words[i], luggage.targets.words[i], false);
    luggage_free(&luggage);
}

static void add_mounts(struct line *line, const struct container *container,
                       const char *private_folder)
{
    char *agent = text_format("%s/libexec/kith-agent", own_prefix());
    char *shared = text_format("%s/" CONTAINER_SHARED, private_folder);
    add_mount(line, agent, AGENT_PROGRAM, false);
    add_mount(line, shared, AGENT_FOLDER, false);
    if (container->brings_kith)
        container_mount_kith(line);
    if (container->mounts_folder)
        add_mount(line, container->folder, container->folder, true);
    free(shared);
    free(agent);
}

/* RDMA pins memory. Podman has no daemon that could lift the user's own hard limit. */
static void add_memory_lock(struct line *line, const struct container *container)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (container->engine == ENGINE_PODMAN && geteuid() != 0)
        getrlimit(RLIMIT_MEMLOCK, &limit);
    line_format(line, "--ulimit=memlock=%jd", (intmax_t)limit.rlim_max);
}

struct line container_command(const struct container *container, const char *private_folder)
{
    bool apptainer = container->engine == ENGINE_APPTAINER;
    struct line line = {0};
    add_pair(&line, container->runtime, apptainer ? "exec" : "run");
    if (!apptainer) {
        if (!container->stays)
            line_add(&line, "--rm");
        add_pair(&line, "--name", basename(private_folder));
    }
    add_mounts(&line, container, private_folder);
    add_pair(&line, apptainer ? "--pwd" : "--workdir",
             container->spawn_folder ? container->spawn_folder : container->folder);
    if (container_has_rdma(container) && !container_mentions(container, "memlock="))
        add_memory_lock(&line, container);
    if (!apptainer && container->spans_hosts && !container_has_network_flag(container))
        line_add(&line, "--network=host");
    line_add_all(&line, container->flags.words);
    if (!apptainer)
        add_pair(&line, "--entrypoint", AGENT_PROGRAM);
    line_add(&line, container->image);
    if (apptainer)
        line_add(&line, AGENT_PROGRAM);
    line_add_all(&line, container->arguments);
    return line;
}
