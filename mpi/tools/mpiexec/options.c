#include "options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"
#include "common.h"
#include "linkage/prefix.h"
#include "pmi/channel.h"

#define BLANKS " \t\r\n"

enum { TIMEOUT_MOST = 1000000000, SPELLINGS_MOST = 5 };

static const char usage[] =
    "Usage: mpiexec [FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...\n"
    "Runs an MPI job, or hands it to another launcher. Flags take one dash or two.\n"
    "\n"
    "For one program:\n"
    "  -n, -np COUNT        its number of ranks (default 1)\n"
    "  -wdir FOLDER         its working directory\n"
    "  -path FOLDER[:...]   where to look for it, before PATH\n"
    "  -env NAME VALUE      set a variable (also NAME=VALUE)\n"
    "  -initial-errhandler NAME\n"
    "                       its first error handler, such as mpi_errors_return\n"
    "\n"
    "For one program and those after it:\n"
    "  --container IMAGE    run each rank in its own docker://IMAGE, podman://IMAGE or FILE.sif\n"
    "  --container-args 'FLAG...'\n"
    "                       flags for that runtime\n"
    "\n"
    "For the whole job:\n"
    "  -genv NAME VALUE     set a variable (also NAME=VALUE)\n"
    "  -x NAME[=VALUE]      the same; NAME alone keeps its value\n"
    "  --bind-to LEVEL      " BINDING_NAMES "\n"
    "                       (default: equal shares of the cores, if the ranks fit)\n"
    "  -host, -H HOST[:COUNT],...   -hostfile, -f FILE   -ppn, -N COUNT   --map-by POLICY\n"
    "                       where the ranks go; other hosts need Slurm, PRRTE or Hydra\n"
    "  --dry-run            print the commands, and run nothing\n"
    "  --timeout SECONDS    end the job after this long (also MPIEXEC_TIMEOUT)\n"
    "  -usize COUNT         MPI_UNIVERSE_SIZE (also MPIEXEC_UNIVERSE_SIZE; default: the CPUs)\n"
    "  -l, --tag-output     start each line of output with [RANK] (also -prepend-rank)\n"
    "  --abi NAME           " ABI_NAMES ": the library that a program gets if it\n"
    "                       would take any; none leaves programs on their own MPI\n"
    "  --oversubscribe, --allow-run-as-root\n"
    "                       accepted; neither is ever needed\n"
    "  -h, --help           print this text\n"
    "  -V, --version        print the version\n";

struct parser {
    char **next;
    const char *flag;     /* as it was typed, without any value */
    const char *attached; /* the value in --flag=value, until it is taken */
    struct options *options;
    struct program *program;
    bool has_container_args; /* of this program's own */
    const char *value;       /* the latest that was taken */
    struct environment earlier,
        current; /* the whole job's flags, of earlier programs and of this */
};

static const char *take_value(struct parser *parser)
{
    const char *value = parser->attached;
    parser->attached = NULL;
    if (!value && !*parser->next)
        die(STATUS_USAGE, "%s needs a value", parser->flag);
    parser->value = value ? value : *parser->next++;
    return parser->value;
}

/* Scripts leave blanks and carriage returns around values. The caller frees the result. */
static char *trimmed(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return text_format("%.*s", (int)length, text);
}

int options_parse_count(const char *origin, const char *value, const char *things)
{
    char *text = trimmed(value);
    char *end;
    long ranks = strtol(text, &end, 10);
    if (*end || ranks < 1 || ranks > RANKS_MOST)
        die(STATUS_USAGE, "%s: '%s' is not a number of %s from 1 to %d", origin, text, things,
            RANKS_MOST);
    free(text);
    return (int)ranks;
}

static int parse_ranks(const char *origin, const char *value)
{
    return options_parse_count(origin, value, "ranks");
}

static void set_ranks(struct parser *parser)
{
    parser->program->ranks = parse_ranks(parser->flag, take_value(parser));
    parser->program->counted = true;
}

static void set_universe_size(struct parser *parser)
{
    parser->options->universe_size = parse_ranks(parser->flag, take_value(parser));
}

static void set_folder(struct parser *parser)
{
    parser->program->folder = take_value(parser);
}

static void set_search(struct parser *parser)
{
    parser->program->search = take_value(parser);
}

static void set_variable(struct parser *parser, const char *text, struct environment *variables)
{
    size_t length = strcspn(text, "=");
    if (length == 0)
        die(STATUS_USAGE, "%s: '%s' does not start with a variable's name", parser->flag, text);
    if (text[length] == '=')
        environment_put(variables, text);
    else
        environment_set(variables, text, take_value(parser));
}

static void set_local_variable(struct parser *parser)
{
    set_variable(parser, take_value(parser), &parser->program->variables);
}

static void share_variable(struct parser *parser, const char *text)
{
    struct environment one = {0};
    set_variable(parser, text, &one);
    environment_merge(&parser->options->variables, &one);
    environment_merge(&parser->program->own_globals, &one);
    environment_free(&one);
}

static void set_global_variable(struct parser *parser)
{
    share_variable(parser, take_value(parser));
}

/* A name alone matters where ranks do not inherit every variable, and where another program gives
 * it a value. */
static void export_variable(struct parser *parser)
{
    const char *text = take_value(parser);
    if (!*text || strchr(text, '=')) {
        share_variable(parser, text);
        return;
    }
    line_add(&parser->options->exported, text);
    if (!environment_get(&parser->options->variables, text))
        environment_inherit(&parser->program->own_globals, text);
}

/* A name that several programs set for the whole job keeps each one's value in that program. */
static void keep_own_globals(const struct options *options, struct program *program)
{
    for (size_t i = 0; i < program->own_globals.count; i++) {
        const char *entry = program->own_globals.entries[i];
        char *name = text_format("%.*s", (int)strcspn(entry, "="), entry);
        const char *shared = environment_get(&options->variables, name);
        if (shared && strcmp(shared, entry + strlen(name) + 1) != 0 &&
            !environment_get(&program->variables, name))
            environment_put(&program->variables, entry);
        free(name);
    }
}

static void set_errhandler(struct parser *parser)
{
    static const char *const names[] = {"mpi_errors_are_fatal", "mpi_errors_abort",
                                        "mpi_errors_return", NULL};
    char *name = trimmed(take_value(parser));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!is_one_of(name, names))
        die(STATUS_USAGE, "%s: '%s' is not one of %s, %s, %s", parser->flag, name, names[0],
            names[1], names[2]);
    environment_set(&parser->program->variables, JOB_ERRHANDLER, name);
    free(name);
}

/* Open MPI's qualifiers. Kith lets ranks share CPUs anyway. */
static void cut_qualifiers(char *name, struct options *options)
{
    options->binding_is_optional = false;
    for (char *colon; (colon = strrchr(name, ':')); *colon = '\0')
        if (strcasecmp(colon, ":if-supported") == 0)
            options->binding_is_optional = true;
        else if (strcasecmp(colon, ":overload-allowed") != 0 && strcasecmp(colon, ":overload") != 0)
            return;
}

/* For --bind-to-core and its like. */
static void set_binding_by_flag(struct parser *parser)
{
    parser->value = strrchr(parser->flag, '-') + 1;
    parser->options->binding = binding_find(parser->value);
}

static void set_binding(struct parser *parser)
{
    char *name = trimmed(take_value(parser));
    cut_qualifiers(name, parser->options);
    parser->options->binding = binding_find(name);
    if (!parser->options->binding)
        die(STATUS_USAGE, "%s: '%s' is not one of " BINDING_NAMES, parser->flag, name);
    parser->value = binding_name(parser->options->binding);
    free(name);
}

static const char *take_text(struct parser *parser)
{
    const char *value = take_value(parser);
    if (!value[strspn(value, BLANKS)])
        die(STATUS_USAGE, "%s needs a value, but it is empty", parser->flag);
    return value;
}

static void add_hosts(struct parser *parser)
{
    if (parser->options->program_count > 1)
        die(STATUS_USAGE,
            "%s after ':' would place one program, which Kith's mpiexec cannot do; "
            "list all hosts before the first program, in the order of the ranks",
            parser->flag);
    char *earlier = parser->options->hosts;
    parser->options->hosts =
        text_format("%s%s%s", earlier ? earlier : "", earlier ? "," : "", take_text(parser));
    free(earlier);
}

static void set_hostfile(struct parser *parser)
{
    parser->options->hostfile = take_text(parser);
}

static void set_ranks_per_host(struct parser *parser)
{
    parser->options->ranks_per_host = parse_ranks(parser->flag, take_value(parser));
}

static void set_mapping(struct parser *parser)
{
    struct options *options = parser->options;
    char *text = trimmed(take_text(parser));
    free(options->mapping.text);
    free(options->mapping.other_qualifier);
    options->mapping = mapping_parse(parser->flag, text);
    if (options->mapping.per_host)
        options->ranks_per_host = options->mapping.per_host;
    free(text);
}

/* As in Open MPI, ranks are bound to what they are mapped to, unless --bind-to says otherwise. */
static void settle_mapping(struct options *options)
{
    const struct mapping *mapping = &options->mapping;
    if (mapping->per_object && !options->ranks_per_host && !options->programs->counted)
        die(STATUS_USAGE, "--map-by %s needs the number of ranks; give -n", mapping->text);
    const struct binding *core = binding_find("core"), *thread = binding_find("hwthread");
    const struct binding *cpu = mapping->counts_threads || mapping->level == thread ? thread : core;
    const struct binding *given = options->binding;
    if (mapping->cpus && given && given != core && given != thread && given != binding_find("none"))
        die(STATUS_USAGE,
            "--map-by %s gives each rank its own CPUs, so it cannot go with --bind-to %s",
            mapping->text, binding_name(given));
    if (!given)
        options->binding = mapping->cpus ? cpu : mapping->level;
    options->binding_is_implied = options->binding != given;
}

static void set_container(struct parser *parser)
{
    parser->program->container = trimmed(take_text(parser));
}

/* The first in a program replaces what it took over, and the others add to that. */
static void add_container_args(struct parser *parser)
{
    const char *value = take_value(parser);
    parser->program->container_args =
        parser->has_container_args ? text_format("%s %s", parser->program->container_args, value)
                                   : value;
    parser->has_container_args = true;
}

static void set_spawn_folder(struct parser *parser)
{
    parser->program->spawn_folder = take_value(parser);
}

static void set_typed_runtime(struct parser *parser)
{
    parser->program->typed_runtime = take_value(parser);
}

static void set_as_rank(struct parser *parser)
{
    parser->options->as_rank = true;
}

static void set_dry_run(struct parser *parser)
{
    parser->options->dry_run = true;
}

static double parse_timeout(const char *origin, const char *value)
{
    char *text = trimmed(value);
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= TIMEOUT_MOST))
        die(STATUS_USAGE, "%s: '%s' is not a number of seconds from 0 (no limit) to %d", origin,
            text, TIMEOUT_MOST);
    free(text);
    return seconds;
}

static void set_timeout(struct parser *parser)
{
    parser->options->timeout = parse_timeout(parser->flag, take_value(parser));
}

static void set_tag_output(struct parser *parser)
{
    parser->options->tag_output = true;
}

static void set_abi(struct parser *parser)
{
    char *name = trimmed(take_value(parser));
    parser->options->abi = abi_named(name);
    parser->options->keeps_mpi = strcasecmp(name, "none") == 0;
    if (!parser->options->abi && !parser->options->keeps_mpi)
        die(STATUS_USAGE, "%s: '%s' is not one of " ABI_NAMES, parser->flag, name);
    free(name);
}

static void accept_silently(struct parser *parser)
{
    (void)parser;
}

static void print_help(struct parser *parser)
{
    (void)parser;
    fputs(usage, stdout);
    exit(EXIT_SUCCESS);
}

static void print_version(struct parser *parser)
{
    (void)parser;
    puts("mpiexec (Kith) " KITH_VERSION);
    exit(EXIT_SUCCESS);
}

static const struct flag {
    const char *spellings[SPELLINGS_MOST];
    void (*apply)(struct parser *parser);
    const char *subject; /* of a flag that can have only one value in a job */
} flags[] = {
    {{"n", "np"}, set_ranks, NULL},
    {{"wdir", "wd"}, set_folder, NULL},
    {{"path"}, set_search, NULL},
    {{"env"}, set_local_variable, NULL},
    {{"initial-errhandler"}, set_errhandler, NULL},
    {{"genv"}, set_global_variable, NULL},
    {{"x"}, export_variable, NULL},
    {{"bind-to", "binding"}, set_binding, "binding"},
    {{"bind-to-core", "bind-to-socket", "bind-to-none"}, set_binding_by_flag, "binding"},
    {{"host", "hosts", "H"}, add_hosts, NULL},
    {{"hostfile", "f", "machinefile"}, set_hostfile, "hostfile"},
    {{"ppn", "N", "npernode", "perhost"}, set_ranks_per_host, "number of ranks for each host"},
    {{"map-by"}, set_mapping, "mapping"},
    {{"container"}, set_container, NULL},
    {{"container-args"}, add_container_args, NULL},
    {{"as-rank"}, set_as_rank, NULL},
    {{"spawn-folder"}, set_spawn_folder, NULL},
    {{"typed-runtime"}, set_typed_runtime, NULL},
    {{"dry-run"}, set_dry_run, NULL},
    {{"timeout"}, set_timeout, "timeout"},
    {{"usize"}, set_universe_size, "universe size"},
    {{"tag-output", "l", "prepend-rank"}, set_tag_output, NULL},
    {{"abi"}, set_abi, "--abi"},
    {{"oversubscribe", "allow-run-as-root"}, accept_silently, NULL},
    {{"help", "h"}, print_help, NULL},
    {{"version", "V"}, print_version, NULL},
};

static const struct flag *find_flag(const char *typed)
{
    const char *name = typed + (typed[1] == '-' ? 2 : 1);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        for (const char *const *spelling = flags[i].spellings; *spelling; spelling++)
            if (strcmp(name, *spelling) == 0)
                return &flags[i];
    die(STATUS_USAGE, "unknown flag '%s'; mpiexec --help lists the flags", typed);
}

/* Otherwise the later value would hold for the earlier program too, against its own flag. */
static void check_agreement(struct parser *parser, const char *subject)
{
    const char *earlier = environment_get(&parser->earlier, subject);
    if (earlier && strcasecmp(earlier, parser->value) != 0)
        die(STATUS_USAGE, "%s %s: a job has one %s, and an earlier program has '%s'", parser->flag,
            parser->value, subject, earlier);
    environment_set(&parser->current, subject, parser->value);
}

static void parse_flag(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    char *typed = text_format("%.*s", (int)length, word);
    parser->flag = typed;
    parser->attached = word[length] ? word + length + 1 : NULL;
    const struct flag *flag = find_flag(typed);
    flag->apply(parser);
    if (flag->subject)
        check_agreement(parser, flag->subject);
    if (parser->attached)
        die(STATUS_USAGE, "%s takes no value", typed);
    free(typed);
}

static bool at_program_end(const struct parser *parser)
{
    return !*parser->next || (!parser->options->as_rank && strcmp(*parser->next, ":") == 0);
}

/* Returns whether another program follows. */
static bool parse_program(struct parser *parser)
{
    *parser->program = (struct program){.ranks = 1};
    parser->has_container_args = false;
    environment_merge(&parser->earlier, &parser->current);
    if (parser->options->program_count > 1) {
        parser->program->container = parser->program[-1].container;
        parser->program->container_args = parser->program[-1].container_args;
    }
    while (*parser->next && **parser->next == '-') {
        const char *word = *parser->next++;
        if (strcmp(word, "--") == 0)
            break;
        parse_flag(parser, word);
    }
    if (at_program_end(parser))
        die(STATUS_USAGE, "no program to run%s; mpiexec --help shows the usage",
            parser->options->program_count > 1 ? " after ':'" : "");
    if (parser->has_container_args && !parser->program->container)
        die(STATUS_USAGE, "--container-args needs --container");
    parser->program->arguments = parser->next;
    while (!at_program_end(parser))
        parser->next++;
    if (!*parser->next)
        return false;
    *parser->next++ = NULL;
    return true;
}

/* NULL for a variable that is unset or blank. */
static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

static void take_defaults_from_environment(struct options *options)
{
    const char *timeout = value_of("MPIEXEC_TIMEOUT"), *size = value_of("MPIEXEC_UNIVERSE_SIZE");
    if (options->timeout < 0)
        options->timeout = timeout ? parse_timeout("MPIEXEC_TIMEOUT", timeout) : 0;
    if (!options->universe_size && size)
        options->universe_size = parse_ranks("MPIEXEC_UNIVERSE_SIZE", size);
}

void options_parse(char **argv, struct options *options)
{
    *options = (struct options){.timeout = -1};
    struct parser parser = {.next = argv + (*argv != NULL), .options = options};
    for (bool more = true; more;) {
        options->programs =
            resize(options->programs, (size_t)options->program_count + 1, sizeof(struct program));
        parser.program = &options->programs[options->program_count++];
        more = parse_program(&parser);
        options->size += parser.program->ranks;
        if (options->size > RANKS_MOST)
            die(STATUS_USAGE, "a job has at most %d ranks", RANKS_MOST);
    }
    environment_free(&parser.earlier);
    environment_free(&parser.current);
    for (int i = 0; i < options->program_count; i++)
        keep_own_globals(options, &options->programs[i]);
    settle_mapping(options);
    take_defaults_from_environment(options);
}
