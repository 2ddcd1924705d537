#include "runtime/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "locality/port_wishes.h"

#define PREFIX "KITH_"
#define LAUNCHER_PREFIX "KITH_JOB_"
#define BLANKS " \t\r\n"

enum { LONGEST_QUOTE = 60 };

struct settings settings;

const struct setting settings_table[] = {
#define SETTING_TEXT(field, name, initial, help) \
    {SETTING_IS_TEXT, #name, help, (void *)&settings.field, .default_text = (initial)},
#define SETTING_NUMBER(field, name, initial, low, high, help)                     \
    {SETTING_IS_NUMBER,           #name,          help,          &settings.field, \
     .default_number = (initial), .least = (low), .most = (high)},
#define SETTING_WORDS(field, name, initial, choices, help) \
    {SETTING_IS_WORDS, #name, help, &settings.field, .default_text = (initial), .words = (choices)},
#include "runtime/settings.def"
    {.name = NULL},
};

/* Part of a string, with no blank at either end. */
struct span {
    const char *start;
    size_t length;
};

static struct span trim(const char *start, size_t length)
{
    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    size_t leading = length > 0 ? strspn(start, BLANKS) : 0;
    return (struct span){start + leading, length - leading};
}

static bool span_is(struct span span, const char *word, size_t length)
{
    return span.length == length && strncasecmp(span.start, word, length) == 0;
}

static int quoted_length(struct span span)
{
    return span.length < LONGEST_QUOTE ? (int)span.length : LONGEST_QUOTE;
}

static void replace_text(const struct setting *setting, const char *text)
{
    const char **field = setting->value;
    if (*field != setting->default_text)
        free((char *)*field);
    *field = text;
}

static bool load_text(const struct setting *setting, struct span value, struct reason *why)
{
    /* A copy, because the program may change its environment. */
    const char *text = value.length ? strndup(value.start, value.length) : setting->default_text;
    if (!text)
        return refuse(why, "no memory for the value of %s", setting->name);
    replace_text(setting, text);
    return true;
}

/* The power of two that "", "k", "MB" or "GiB" stands for, or -1. */
static int unit_shift(struct span unit)
{
    static const char *const units[] = {"",  "B",  "B",   "K", "KB", "KiB",
                                        "M", "MB", "MiB", "G", "GB", "GiB"};
    enum { SPELLINGS = 3, BITS_PER_UNIT = 10 };
    for (int i = 0; i < (int)(sizeof units / sizeof *units); i++)
        if (span_is(unit, units[i], strlen(units[i])))
            return i / SPELLINGS * BITS_PER_UNIT;
    return -1;
}

static bool parse_number(const struct setting *setting, struct span value, int64_t *number)
{
    char *end;
    int64_t digits = strtoll(value.start, &end, 10);
    int shift = unit_shift(trim(end, strlen(end)));
    if (end == value.start || shift < 0 || digits < 0 || digits > setting->most >> shift ||
        digits << shift < setting->least)
        return false;
    *number = digits << shift;
    return true;
}

static bool load_number(const struct setting *setting, struct span value, struct reason *why)
{
    int64_t number = setting->default_number;
    if (value.length > 0 && !parse_number(setting, value, &number))
        return refuse(why,
                      "%s is '%.*s', but takes a whole number from %" PRId64 " to %" PRId64
                      ", which may end in K, M or G",
                      setting->name, quoted_length(value), value.start, setting->least,
                      setting->most);
    *(int64_t *)setting->value = number;
    return true;
}

/* Takes the first item off a list with commas. */
static struct span next_item(const char **list)
{
    const char *start = *list;
    size_t length = strcspn(start, ",");
    *list = start + length + (start[length] == ',');
    return trim(start, length);
}

static unsigned word_bit(const char *words, struct span item)
{
    for (unsigned bit = 1; *words; bit <<= 1) {
        struct span word = next_item(&words);
        if (span_is(item, word.start, word.length))
            return bit;
    }
    return 0;
}

static bool load_words(const struct setting *setting, struct span value, struct reason *why)
{
    bool empty = value.start[strspn(value.start, BLANKS ",")] == '\0';
    unsigned chosen = 0;
    for (const char *list = empty ? setting->default_text : value.start; *list;) {
        struct span item = next_item(&list);
        unsigned bit = word_bit(setting->words, item);
        if (item.length > 0 && bit == 0)
            return refuse(why, "%s names '%.*s', but takes a list, with commas, from: %s",
                          setting->name, quoted_length(item), item.start, setting->words);
        chosen |= bit;
    }
    *(unsigned *)setting->value = chosen;
    return true;
}

static bool load(const struct setting *setting, struct reason *why)
{
    const char *text = getenv(setting->name);
    struct span value = text ? trim(text, strlen(text)) : trim("", 0);
    if (setting->kind == SETTING_IS_TEXT)
        return load_text(setting, value, why);
    if (setting->kind == SETTING_IS_NUMBER)
        return load_number(setting, value, why);
    return load_words(setting, value, why);
}

bool settings_load(struct reason *why)
{
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (!load(setting, why))
            return false;
    struct port_wishes wishes = settings_port_wishes();
    return port_wishes_parse(&wishes, &(struct parsed_wishes){0}, why);
}

void settings_unload(void)
{
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (setting->kind == SETTING_IS_TEXT)
            replace_text(setting, setting->default_text);
}

struct port_wishes settings_port_wishes(void)
{
    return (struct port_wishes){.root = settings.sysfs_root,
                                .devices = settings.rdma_devices,
                                .gid = settings.rdma_gid,
                                .key = settings.rdma_pkey,
                                .tag = settings.rdma_tag,
                                .config_drive = settings.config_drive};
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_unknown(const char *entry)
{
    if (!starts_with(entry, PREFIX) || starts_with(entry, LAUNCHER_PREFIX))
        return false;
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (starts_with(entry, setting->name) && entry[strlen(setting->name)] == '=')
            return false;
    return true;
}

void settings_warn_unknown(void)
{
    for (char **entry = environ; entry && *entry; entry++)
        if (is_unknown(*entry))
            fprintf(stderr, "kith: warning: %.*s is not a setting of Kith, and is ignored\n",
                    (int)strcspn(*entry, "="), *entry);
}

uint32_t settings_hash_unknown(void)
{
    uint32_t sum = 0;
    for (char **entry = environ; entry && *entry; entry++) {
        if (!is_unknown(*entry))
            continue;
        uint32_t hash = 0;
        for (const char *letter = *entry; *letter && *letter != '='; letter++)
            hash = hash * 31 + (unsigned char)*letter;
        sum += hash;
    }
    return sum;
}

bool settings_allow(enum route route)
{
    unsigned allowed = settings.routes | 1U << ROUTE_SELF;
    if (allowed & 1U << ROUTE_CMA)
        allowed |= 1U << ROUTE_SHM;
    return allowed & 1U << route;
}
