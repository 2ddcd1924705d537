#include "mapping.h"

#include <stdlib.h>
#include <strings.h>

#include "binding.h"
#include "common.h"

#define PERMISSION ":oversubscribe"

static bool is(const char *word, const char *name)
{
    return strcasecmp(word, name) == 0;
}

static void take_qualifier(const char *flag, const char *word, struct mapping *mapping)
{
    if (strncasecmp(word, "PE=", strlen("PE=")) == 0)
        mapping->cpus = options_parse_count(flag, word + strlen("PE="), "CPUs");
    else if (is(word, "hwtcpus") || is(word, "corecpus"))
        mapping->counts_threads = is(word, "hwtcpus");
    else if (is(word, "nooversubscribe"))
        mapping->forbids_oversubscribing = true;
    else if (*word && !is(word, "oversubscribe") && !mapping->other_qualifier)
        mapping->other_qualifier = text_format("%s", word);
}

/* An empty policy stands before Open MPI's qualifiers, as in :OVERSUBSCRIBE. */
static bool take_policy(const char *flag, char **rest, struct mapping *mapping)
{
    const char *policy = strsep(rest, ":");
    if (is(policy, "ppr")) {
        const char *count = strsep(rest, ":"), *level = strsep(rest, ":,");
        if (!level)
            return false;
        *(is(level, "node") ? &mapping->per_host : &mapping->per_object) =
            options_parse_count(flag, count, "ranks");
        mapping->level = binding_find(level);
        return mapping->per_host || mapping->level;
    }
    mapping->by_node = is(policy, "node");
    if (!*policy || mapping->by_node || is(policy, "slot") || is(policy, "none"))
        return true;
    mapping->level = binding_find(policy);
    return mapping->level;
}

struct mapping mapping_parse(const char *flag, const char *text)
{
    struct mapping mapping = {.text = text_format("%s", text)};
    char *copy = text_format("%s", text), *rest = copy;
    if (!take_policy(flag, &rest, &mapping))
        die(STATUS_USAGE, "%s: '%s' is not slot, node, ppr:COUNT:LEVEL or a level of --bind-to",
            flag, text);
    while (rest)
        take_qualifier(flag, strsep(&rest, ":,"), &mapping);
    free(copy);
    char *last = strrchr(mapping.text, ':');
    if (last && is(last, PERMISSION))
        *last = '\0';
    return mapping;
}

bool mapping_reaches_inside_hosts(const struct mapping *mapping)
{
    return mapping->cpus || mapping->counts_threads || mapping->other_qualifier ||
           mapping->per_object || (mapping->level && mapping->level != binding_find("core"));
}
