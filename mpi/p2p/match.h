/* Matching messages to receives, in constant time and in MPI's order, with or without wildcards. */
#ifndef KITH_MATCH_H
#define KITH_MATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MATCH_ANY = -1 };

struct envelope {
    uint64_t context;
    int32_t source; /* MATCH_ANY in a receive */
    int32_t tag;    /* likewise */
};

/* A place in the queue of all entries with one key. */
struct match_link {
    struct envelope key;
    struct match_link **place;          /* of the oldest: what points to it; NULL in the others */
    struct match_link *next, *previous; /* a circle, oldest first */
    struct match_link *next_key;        /* of the oldest: the next queue in its bucket */
};

struct match_receive {
    struct match_link link;
    uint64_t order;
};

/* A message can be asked for in four ways: with each wildcard or without. */
enum { MATCH_PATTERNS = 4 };

struct match_message {
    struct match_link links[MATCH_PATTERNS];
    struct match_message *older, *newer;
};

struct match_counts {
    size_t receives, messages;
};

extern struct match_counts match_waiting;

static inline bool envelope_accepts(const struct envelope *wanted, const struct envelope *sent)
{
    return wanted->context == sent->context &&
           (wanted->source == sent->source || wanted->source == MATCH_ANY) &&
           (wanted->tag == sent->tag || wanted->tag == MATCH_ANY);
}

static inline bool envelope_shares_origin(const struct envelope *a, const struct envelope *b)
{
    return a->context == b->context && a->source == b->source;
}

void match_add_receive(struct match_receive *receive, struct envelope wanted);
void match_remove_receive(struct match_receive *receive);

struct match_receive *match_search_receives(struct envelope sent);

/* The oldest receive that accepts `sent`, or NULL. */
static inline struct match_receive *match_find_receive(struct envelope sent)
{
    return match_waiting.receives ? match_search_receives(sent) : NULL;
}

void match_add_message(struct match_message *message, struct envelope sent);
void match_remove_message(struct match_message *message);

struct match_message *match_search_messages(struct envelope wanted);

/* The oldest message that `wanted` accepts, or NULL. */
static inline struct match_message *match_find_message(struct envelope wanted)
{
    return match_waiting.messages ? match_search_messages(wanted) : NULL;
}

struct match_message *match_oldest_message(void);

/* Gives back the memory of the tables that are empty. */
void match_shrink(void);

#endif
