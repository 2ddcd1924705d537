#include "hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common.h"

#define BLANKS " \t\r\n\v\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { NAME_MOST = 255, LINE_MOST = 4096 };

struct reader {
    struct hosts hosts;
    void *index; /* a search tree of the list's entries */
    struct ifaddrs *interfaces;
    char own_name[HOST_NAME_MAX + 1];
    char *origin; /* the flag, or the file and line */
};

static bool is_own_address(const struct reader *reader, struct in_addr address)
{
    if (ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        return true;
    for (const struct ifaddrs *at = reader->interfaces; at; at = at->ifa_next)
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
            ((struct sockaddr_in *)at->ifa_addr)->sin_addr.s_addr == address.s_addr)
            return true;
    return false;
}

/* One of the two may lack the domain. */
static bool same_host(const char *a, const char *b)
{
    size_t length = MIN(strlen(a), strlen(b));
    return strcasecmp(a, b) == 0 || (strncasecmp(a, b, length) == 0 && length == strcspn(a, ".") &&
                                     length == strcspn(b, "."));
}

/* Asks no name server, which could take minutes for a long list. */
static bool is_local(const struct reader *reader, const char *name)
{
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return is_own_address(reader, address);
    const char *node = getenv("SLURMD_NODENAME");
    return same_host(name, "localhost") || same_host(name, reader->own_name) ||
           (node && strcasecmp(name, node) == 0);
}

bool host_is_local(const char *name)
{
    struct reader reader = {0};
    gethostname(reader.own_name, sizeof reader.own_name - 1);
    getifaddrs(&reader.interfaces);
    bool local = is_local(&reader, name);
    freeifaddrs(reader.interfaces);
    return local;
}

/* All names of this machine are one. */
static int compare(const void *a, const void *b)
{
    const struct host *first = a, *second = b;
    if (first->local || second->local)
        return first->local - second->local;
    return strcasecmp(first->name, second->name);
}

static struct host *find(const struct reader *reader, const struct host *host)
{
    struct host **found = (struct host **)tfind(host, &reader->index, compare);
    return found ? *found : NULL;
}

static void add(struct reader *reader, struct host host)
{
    struct host *known = find(reader, &host);
    if (known) {
        known->slots = MIN(known->slots + host.slots, RANKS_MOST);
        known->slots_most = MIN(known->slots_most + host.slots_most, RANKS_MOST);
        known->counted = true;
        return;
    }
    struct hosts *hosts = &reader->hosts;
    if (hosts->count == RANKS_MOST)
        die(STATUS_USAGE, "%s: a job has at most %d hosts", reader->origin, RANKS_MOST);
    host.name = text_format("%s", host.name);
    hosts->list[hosts->count] = host;
    if (!tsearch(&hosts->list[hosts->count++], &reader->index, compare))
        die(STATUS_FAILURE, "no memory for the list of hosts");
}

static int parse_slots(const struct reader *reader, const char *text)
{
    char *end;
    long slots = strtol(text, &end, 10);
    if (*end || slots < 1 || slots > RANKS_MOST)
        die(STATUS_USAGE, "%s: '%.40s' is not a number of slots from 1 to %d", reader->origin, text,
            RANKS_MOST);
    return (int)slots;
}

/* The name goes to ssh, which would take a leading dash for a flag. */
static void check_name(const struct reader *reader, const char *name)
{
    bool good = (isalnum((unsigned char)*name) || *name == '_') && strlen(name) <= NAME_MOST;
    for (const char *at = name; *at; at++)
        good &= isalnum((unsigned char)*at) || strchr("._-@", *at);
    if (!good)
        die(STATUS_USAGE, "%s: '%.60s' is not a host's name or IPv4 address", reader->origin, name);
}

/* Makes "h : 4" and "slots = 4" one word each. */
static void close_gaps(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        char next = in[strspn(in, BLANKS)];
        bool gap = isspace((unsigned char)*in) &&
                   (next == ':' || next == '=' || (out > text && strchr(":=", out[-1])));
        if (!gap)
            *out++ = *in;
    }
    *out = '\0';
}

static void parse_attribute(const struct reader *reader, char *word, struct host *host)
{
    char *value = word;
    const char *key = strsep(&value, "=");
    if (value && (strcasecmp(key, "max_slots") == 0 || strcasecmp(key, "max-slots") == 0))
        host->slots_most = parse_slots(reader, value);
    else if (!value || strcasecmp(key, "slots") != 0)
        die(STATUS_USAGE, "%s: '%.40s' is not slots=COUNT or max_slots=COUNT", reader->origin, key);
    else if (host->slots)
        die(STATUS_USAGE, "%s: the slots of %s are given twice", reader->origin, host->name);
    else
        host->slots = parse_slots(reader, value);
}

/* NAME[:SLOTS] [slots=COUNT] [max_slots=COUNT], or nothing. */
static void parse_entry(struct reader *reader, char *text)
{
    close_gaps(text);
    char *rest, *slots = strtok_r(text, BLANKS, &rest);
    if (!slots)
        return;
    struct host host = {.name = strsep(&slots, ":")};
    check_name(reader, host.name);
    host.local = is_local(reader, host.name);
    host.slots = slots ? parse_slots(reader, slots) : 0;
    for (char *word; (word = strtok_r(NULL, BLANKS, &rest));)
        parse_attribute(reader, word, &host);
    if (host.slots_most && host.slots > host.slots_most)
        die(STATUS_USAGE, "%s: %s has more slots than max_slots", reader->origin, host.name);
    host.counted = host.slots || host.slots_most;
    host.slots = host.slots ? host.slots : MAX(host.slots_most, 1);
    host.slots_most = host.slots_most ? host.slots_most : RANKS_MOST;
    add(reader, host);
}

static void reader_open(struct reader *reader, const char *origin)
{
    *reader = (struct reader){.hosts.list = allocate(RANKS_MOST, sizeof(struct host)),
                              .origin = text_format("%s", origin)};
    gethostname(reader->own_name, sizeof reader->own_name - 1);
    getifaddrs(&reader->interfaces);
}

/* Takes LF, CRLF and CR as a line's end. */
static bool read_line(const struct reader *reader, FILE *file, char line[LINE_MOST + 1])
{
    size_t length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            die(STATUS_USAGE, "%s: this is not plain text; save it as UTF-8", reader->origin);
        if (length == LINE_MOST)
            die(STATUS_USAGE, "%s: a line has at most %d bytes", reader->origin, LINE_MOST);
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    int next = byte == '\r' ? getc(file) : '\n';
    if (next != '\n')
        ungetc(next, file);
    return byte != EOF || length > 0;
}

static void read_file(struct reader *reader, const char *path)
{
    reader_open(reader, path);
    FILE *file = fopen(path, "re");
    char line[LINE_MOST + 1] = "";
    for (long number = 1; file; number++) {
        free(reader->origin);
        reader->origin = text_format("%s, line %ld", path, number);
        if (!read_line(reader, file, line))
            break;
        line[strcspn(line, "#")] = '\0';
        size_t mark = strlen(BYTE_ORDER_MARK);
        parse_entry(reader, strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? line + mark : line);
    }
    if (!file || ferror(file))
        die(STATUS_USAGE, "-hostfile: cannot read %s: %m", path);
    fclose(file);
    if (reader->hosts.count == 0)
        die(STATUS_USAGE, "-hostfile: %s names no host", path);
}

static void read_list(struct reader *reader, const char *list)
{
    reader_open(reader, "-host");
    char *copy = text_format("%s", list);
    for (char *rest = copy; rest;)
        parse_entry(reader, strsep(&rest, ",\n"));
    free(copy);
    if (reader->hosts.count == 0)
        die(STATUS_USAGE, "-host names no host");
}

static void take_slots_from(struct reader *file, const char *path, struct hosts *chosen)
{
    for (struct host *host = chosen->list; host < chosen->list + chosen->count; host++) {
        const struct host *listed = find(file, host);
        if (!listed)
            die(STATUS_USAGE, "-host names %s, which is not in %s", host->name, path);
        host->slots = host->counted ? host->slots : listed->slots;
        host->slots_most = listed->slots_most;
    }
}

struct hosts hosts_read(const struct options *options)
{
    static struct reader file, list;
    if (options->hostfile)
        read_file(&file, options->hostfile);
    if (options->hosts)
        read_list(&list, options->hosts);
    if (options->hostfile && options->hosts)
        take_slots_from(&file, options->hostfile, &list.hosts);
    struct hosts hosts = options->hosts ? list.hosts : file.hosts;
    for (struct host *host = hosts.list; host && host < hosts.list + hosts.count; host++)
        host->slots =
            MIN(options->ranks_per_host ? options->ranks_per_host : host->slots, host->slots_most);
    return hosts;
}

bool hosts_all_local(const struct hosts *hosts)
{
    return hosts->count == 0 || (hosts->count == 1 && hosts->list->local);
}

long hosts_slots(const struct hosts *hosts)
{
    long slots = 0;
    for (int i = 0; i < hosts->count; i++)
        slots += hosts->list[i].slots;
    return slots;
}

/* Gives each host up to `step` ranks, while it has fewer than `rounds` times its slots. */
static int deal(struct hosts *hosts, int step, long rounds, int size, int placed, int *host_of)
{
    for (int i = 0; i < hosts->count; i++) {
        struct host *host = &hosts->list[i];
        long most = MIN(rounds * host->slots, host->slots_most);
        for (int given = 0; given < step && host->ranks < most && placed < size; given++) {
            host_of[placed++] = i;
            host->ranks++;
        }
    }
    return placed;
}

int *hosts_place(struct hosts *hosts, int size, bool cyclic)
{
    long room = 0;
    for (int i = 0; i < hosts->count; i++)
        room += hosts->list[i].slots_most;
    if (room < size)
        die(STATUS_USAGE, "the job has %d ranks, but the hosts' max_slots allow %ld", size, room);
    int *host_of = allocate((size_t)size, sizeof *host_of);
    for (int placed = 0, rounds = 1; placed < size;) {
        int before = placed;
        placed = deal(hosts, cyclic ? 1 : size, rounds, size, placed, host_of);
        rounds += placed == before;
    }
    for (int i = 0, rank = 0; i < hosts->count && !cyclic; i++)
        for (int given = 0; given < hosts->list[i].ranks; given++)
            host_of[rank++] = i;
    return host_of;
}
