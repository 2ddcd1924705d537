#include "ivshmem/vm/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ivshmem/vm/backing.h"
#include "ivshmem/vm/functions.h"
#include "ivshmem/vm/list.h"
#include "ivshmem/vm/regions.h"
#include "ivshmem/vm/service.h"
#include "ivshmem/vm/unused.h"

enum { DEFAULT_TIMEOUT = 30, LONGEST_TIMEOUT = 24 * 60 * 60, BITS_PER_UNIT = 10 };

static const char usage[] =
    "Usage: kith-vm [--connect URI] COMMAND [FLAG...]\n"
    "Gives libvirt's domains memory that they share, and SR-IOV virtual functions.\n"
    "\n"
    "  create REGION [--size SIZE]          make a region, of 256M by default\n"
    "  attach REGION DOMAIN... [--pmem]     as ivshmem; --pmem adds write-back persistent memory\n"
    "  detach REGION DOMAIN... [--force]    refused while ranks use it; --force ends those\n"
    "  attach-vf DOMAIN... [--parent PORT]  give each a free function; --dry-run only shows it\n"
    "  detach-vf DOMAIN [ADDRESS...]        take back these functions, or all\n"
    "  list                                 show regions and functions, and who has them\n"
    "  remove REGION...                     remove these regions, if they are unused\n"
    "  clean                                remove all unused ones; free what dead guests held\n"
    "  serve [--size SIZE] [--flavor GLOB]  give each OpenStack project's instances a region\n"
    "\n"
    "Attaching and detaching change a running domain, or the definition of one that is off:\n"
    "  --live              only the running domain\n"
    "  --config            only the definition, from which it starts\n"
    "  --persistent        the definition, and the domain too if it runs\n"
    "  --timeout SECONDS   how long a guest may take to let go of a device (30)\n"
    "\n"
    "  -c, --connect URI   libvirt's connection, such as qemu:///system\n"
    "  -h, --help          print this text\n"
    "  -V, --version       print the version\n";

static const struct option flags[] = {
    {"config", no_argument, NULL, 'g'},     {"connect", required_argument, NULL, 'c'},
    {"dry-run", no_argument, NULL, 'n'},    {"flavor", required_argument, NULL, 'f'},
    {"force", no_argument, NULL, 'F'},      {"help", no_argument, NULL, 'h'},
    {"live", no_argument, NULL, 'l'},       {"parent", required_argument, NULL, 'a'},
    {"persistent", no_argument, NULL, 'p'}, {"pmem", no_argument, NULL, 'm'},
    {"size", required_argument, NULL, 's'}, {"timeout", required_argument, NULL, 't'},
    {"version", no_argument, NULL, 'V'},    {0},
};

static const struct command {
    const char *name, *arguments;
    bool (*run)(virConnect *, const struct options *);
    const char *flags; /* their letters in the table above */
    int fewest_words, most_words;
} commands[] = {
    {"create", "REGION", regions_create, "cs", 1, 1},
    {"attach", "REGION DOMAIN...", regions_attach, "cglpm", 2, INT_MAX},
    {"detach", "REGION DOMAIN...", regions_detach, "cglptF", 2, INT_MAX},
    {"attach-vf", "DOMAIN...", functions_attach, "cglpan", 1, INT_MAX},
    {"detach-vf", "DOMAIN [ADDRESS...]", functions_detach, "cglpt", 1, INT_MAX},
    {"list", "no words", list_run, "c", 0, 0},
    {"remove", "REGION...", unused_remove, "c", 1, INT_MAX},
    {"clean", "no words", unused_clean, "c", 0, 0},
    {"serve", "no words", service_run, "csf", 0, 0},
};

static _Noreturn void print_and_exit(const char *text)
{
    if (fputs(text, stdout) < 0 || fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the output");
    exit(EXIT_SUCCESS);
}

/* Takes 256M, 256m, 256MB, 256 MiB and so on. */
static uint64_t parse_size(const char *text)
{
    static const char units[] = "KMGT";
    char *digits_end;
    uint64_t number = strtoull(text, &digits_end, 10);
    char suffix[sizeof "MiB?"] = "";
    int length = 0;
    sscanf(digits_end, " %4[a-zA-Z]%n", suffix, &length);
    const char *after = digits_end + length;
    const char *unit = suffix[0] ? strchr(units, toupper(suffix[0])) : NULL;
    const char *bytes = suffix + (unit != NULL);
    int shift = unit ? BITS_PER_UNIT * (int)(unit - units + 1) : 0;
    bool understood = !after[strspn(after, " \t\r\n")] &&
                      (!bytes[0] || !strcasecmp(bytes, "B") || !strcasecmp(bytes, "iB"));
    if (!understood || number > BACKING_LARGEST >> shift || !backing_size_is_valid(number << shift))
        errx(STATUS_USAGE, "--size is '%s', but takes " BACKING_SIZES ", such as 256M", text);
    return number << shift;
}

static int parse_timeout(const char *text)
{
    char *end;
    long seconds = strtol(text, &end, 10);
    if (end == text || *end || seconds < 0 || seconds > LONGEST_TIMEOUT)
        errx(STATUS_USAGE, "--timeout is '%s', but takes seconds from 0 to %d", text,
             LONGEST_TIMEOUT);
    return (int)seconds;
}

static const char *flag_name(int letter)
{
    const struct option *flag = flags;
    while (flag->val != letter)
        flag++;
    return flag->name;
}

static void take_flag(int letter, const char *value, struct options *options)
{
    switch (letter) {
    case 'a':
        options->parent = value;
        break;
    case 'c':
        options->uri = value;
        break;
    case 'f':
        options->flavor = value;
        break;
    case 'F':
        options->force = true;
        break;
    case 'g':
        options->config = true;
        break;
    case 'l':
        options->live = true;
        break;
    case 'm':
        options->pmem = true;
        break;
    case 'n':
        options->dry_run = true;
        break;
    case 'p':
        options->persistent = true;
        break;
    case 's':
        options->size = parse_size(value);
        break;
    case 't':
        options->timeout = parse_timeout(value);
        break;
    case 'h':
        print_and_exit(usage);
    case 'V':
        print_and_exit("kith-vm (Kith) " KITH_VERSION "\n");
    default:
        errx(STATUS_USAGE, "see kith-vm --help");
    }
}

static const struct command *find_command(const char *name)
{
    if (!name)
        errx(STATUS_USAGE, "no command is given; see kith-vm --help");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcasecmp(name, commands[i].name) == 0)
            return &commands[i];
    errx(STATUS_USAGE, "unknown command '%s'; see kith-vm --help", name);
}

static void check_region_name(const char *name)
{
    if (!backing_name_is_valid(name))
        errx(STATUS_USAGE, "'%s' cannot name a region: use " BACKING_NAMES, name);
}

static void take_words(const struct command *command, int count, char **words,
                       struct options *options)
{
    if (count < command->fewest_words || count > command->most_words)
        errx(STATUS_USAGE, "%s takes %s", command->name, command->arguments);
    options->command = command->run;
    options->words = words;
    if (strcmp(command->arguments, "REGION...") == 0) {
        for (int i = 0; i < count; i++)
            check_region_name(words[i]);
    } else if (strstr(command->arguments, "REGION")) {
        options->region = *options->words++;
        check_region_name(options->region);
    }
}

struct options options_parse(int count, char **words)
{
    struct options options = {.timeout = DEFAULT_TIMEOUT};
    bool given[UCHAR_MAX + 1] = {false};
    words[0] = program_invocation_short_name; /* getopt's messages start with it */
    for (int letter; (letter = getopt_long(count, words, "c:hV", flags, NULL)) != -1;) {
        if (letter != '?' && optarg && !optarg[0])
            errx(STATUS_USAGE, "--%s is empty", flag_name(letter));
        if (letter != '?' && optarg && given[letter])
            errx(STATUS_USAGE, "--%s is given twice", flag_name(letter));
        take_flag(letter, optarg ? optarg : "", &options);
        given[letter] = true;
    }
    const struct command *command = find_command(words[optind]);
    for (const struct option *flag = flags; flag->name; flag++)
        if (given[flag->val] && !strchr(command->flags, flag->val))
            errx(STATUS_USAGE, "%s does not take --%s", command->name, flag->name);
    take_words(command, count - optind - 1, words + optind + 1, &options);
    return options;
}
