/* Two hash tables of queues, keyed by envelope with the wildcards left in.
 *
 * A receive is filed under its own key, and a message looks under the four keys that accept it. A
 * message is filed under its own key, and under a wildcard form only once a receive has asked in
 * that form. */
#include "p2p/match.h"

#include <stdlib.h>

#include "runtime/hints.h"

enum { EXACT, ANY_SOURCE, ANY_TAG, FIRST_BUCKETS = 64, NEAR_TAG_BITS = 3 };

struct table {
    struct match_link **buckets;
    size_t mask, keys;
    struct match_link *first_buckets[FIRST_BUCKETS];
};

struct match_counts match_waiting;

static struct table receives = {.buckets = receives.first_buckets, .mask = FIRST_BUCKETS - 1};
static struct table messages = {.buckets = messages.first_buckets, .mask = FIRST_BUCKETS - 1};
static size_t receives_by_pattern[MATCH_PATTERNS];
static uint64_t receives_posted;
static struct match_message *oldest_message, *newest_message;
static bool messages_filed[MATCH_PATTERNS] = {[EXACT] = true};

static int pattern_of(struct envelope key)
{
    return (key.source == MATCH_ANY ? ANY_SOURCE : 0) | (key.tag == MATCH_ANY ? ANY_TAG : 0);
}

static struct envelope key_in_pattern(struct envelope sent, int pattern)
{
    return (struct envelope){sent.context, pattern & ANY_SOURCE ? MATCH_ANY : sent.source,
                             pattern & ANY_TAG ? MATCH_ANY : sent.tag};
}

static size_t hash(struct envelope key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    /* Neighbouring tags get neighbouring buckets, which the cache likes. */
    uint64_t tag = (uint32_t)key.tag;
    uint64_t rest = key.context ^ (uint32_t)key.source ^ tag >> NEAR_TAG_BITS << 24;
    return (size_t)((rest * golden_ratio >> 32) + tag);
}

/* Where the oldest entry with this key is pointed to, or the NULL at the end of its bucket. */
static inline struct match_link **locate(const struct table *table, struct envelope key)
{
    struct match_link **place = &table->buckets[hash(key) & table->mask];
    while (*place && ((*place)->key.context != key.context || (*place)->key.source != key.source ||
                      (*place)->key.tag != key.tag))
        place = &(*place)->next_key;
    return place;
}

static inline void point(struct match_link **place, struct match_link *oldest)
{
    *place = oldest;
    if (oldest)
        oldest->place = place;
}

/* Without memory the table stays as it is, and only gets slower. */
COLD static void grow(struct table *table)
{
    size_t mask = table->mask * 4 + 3;
    struct match_link **buckets = calloc(mask + 1, sizeof(struct match_link *));
    if (!buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct match_link *link = table->buckets[i], *next; link; link = next) {
            struct match_link **bucket = &buckets[hash(link->key) & mask];
            next = link->next_key;
            point(&link->next_key, *bucket);
            point(bucket, link);
        }
    }
    if (table->buckets != table->first_buckets)
        free(table->buckets);
    table->buckets = buckets;
    table->mask = mask;
}

static void shrink(struct table *table)
{
    if (table->keys || table->buckets == table->first_buckets)
        return;
    free(table->buckets);
    *table = (struct table){.buckets = table->first_buckets, .mask = FIRST_BUCKETS - 1};
}

void match_shrink(void)
{
    shrink(&receives);
    shrink(&messages);
}

static inline void insert(struct table *table, struct match_link *link, struct envelope key)
{
    struct match_link **place = locate(table, key), *oldest = *place;
    link->key = key;
    link->next_key = NULL;
    if (oldest) {
        link->place = NULL;
        link->next = oldest;
        link->previous = oldest->previous;
        oldest->previous->next = link;
        oldest->previous = link;
        return;
    }
    link->next = link->previous = link;
    point(place, link);
    if (unlikely(++table->keys > table->mask / 2))
        grow(table);
}

static inline void erase(struct table *table, struct match_link *link)
{
    if (link->next == link) {
        point(link->place, link->next_key);
        table->keys--;
        return;
    }
    link->previous->next = link->next;
    link->next->previous = link->previous;
    if (link->place) {
        point(&link->next->next_key, link->next_key);
        point(link->place, link->next);
    }
}

void match_add_receive(struct match_receive *receive, struct envelope wanted)
{
    receive->order = receives_posted++;
    insert(&receives, &receive->link, wanted);
    receives_by_pattern[pattern_of(wanted)]++;
    match_waiting.receives++;
}

ALWAYS_INLINE void match_remove_receive(struct match_receive *receive)
{
    erase(&receives, &receive->link);
    receives_by_pattern[pattern_of(receive->link.key)]--;
    match_waiting.receives--;
}

__attribute__((noinline)) static struct match_receive *search_all_patterns(struct envelope sent)
{
    struct match_receive *oldest = NULL;
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++) {
        if (!receives_by_pattern[pattern])
            continue;
        struct match_receive *found =
            (struct match_receive *)*locate(&receives, key_in_pattern(sent, pattern));
        if (found && (!oldest || found->order < oldest->order))
            oldest = found;
    }
    return oldest;
}

ALWAYS_INLINE struct match_receive *match_search_receives(struct envelope sent)
{
    if (receives_by_pattern[EXACT] == match_waiting.receives)
        return (struct match_receive *)*locate(&receives, sent);
    return search_all_patterns(sent);
}

void match_add_message(struct match_message *message, struct envelope sent)
{
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++)
        if (messages_filed[pattern])
            insert(&messages, &message->links[pattern], key_in_pattern(sent, pattern));
    message->older = newest_message;
    message->newer = NULL;
    *(newest_message ? &newest_message->newer : &oldest_message) = message;
    newest_message = message;
    match_waiting.messages++;
}

void match_remove_message(struct match_message *message)
{
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++)
        if (messages_filed[pattern])
            erase(&messages, &message->links[pattern]);
    *(message->older ? &message->older->newer : &oldest_message) = message->newer;
    *(message->newer ? &message->newer->older : &newest_message) = message->older;
    if (--match_waiting.messages == 0)
        for (int pattern = EXACT + 1; pattern < MATCH_PATTERNS; pattern++)
            messages_filed[pattern] = false;
}

COLD static void file_messages(int pattern)
{
    messages_filed[pattern] = true;
    for (struct match_message *message = oldest_message; message; message = message->newer)
        insert(&messages, &message->links[pattern],
               key_in_pattern(message->links[EXACT].key, pattern));
}

struct match_message *match_search_messages(struct envelope wanted)
{
    int pattern = pattern_of(wanted);
    if (!messages_filed[pattern])
        file_messages(pattern);
    struct match_link *link = *locate(&messages, wanted);
    return link ? (struct match_message *)(link - pattern) : NULL;
}

struct match_message *match_oldest_message(void)
{
    return oldest_message;
}
