#include "p2p/arrival.h"

#include <search.h>
#include <stdlib.h>

#include "runtime/error.h"

/* Freed arrivals are kept by size, in powers of two. malloc would give the pages of large ones back
 * to the kernel, and fault them in again for each message. The rounding wastes memory that no
 * sender pays for, so once the pool is full an arrival gets just the bytes that it needs. */
enum { SMALLEST_ROOM = 32, SIZES = 13, LARGEST_POOL = 4 << 20, POOL_PART_OF_LIMIT = 16 };

/* The matcher has up to 10 buckets for a key while it grows. A flood has many keys in two forms. */
enum { MALLOC_OVERHEAD = 24, BUCKET_BYTES = 2 * 10 * sizeof(void *) };

_Static_assert(sizeof(struct arrival) + MALLOC_OVERHEAD + BUCKET_BYTES <= ENVELOPE_COST,
               "credit pays for all that an arrival takes");

static struct match_message *spares[SIZES];
static size_t pool_bytes; /* spare or in use */

static struct match_message *newest_claimed;

/* A tsearch tree of all arrivals, or NULL. Most programs never cancel a send, so it is built when
 * one is first asked for by name, and kept until it is empty. */
static void *names;

size_t arrivals_pool_limit(void)
{
    return size_min((size_t)settings.buffer_limit / POOL_PART_OF_LIMIT, LARGEST_POOL);
}

static size_t room_for(const struct offer *offer)
{
    return offer->ticket ? size_max(offer->loan_bytes, SMALLEST_ROOM) : offer->bytes;
}

/* SIZES or more for one that is too large to keep. */
static unsigned size_for(const struct offer *offer)
{
    size_t room = room_for(offer);
    return room <= SMALLEST_ROOM ? 0 : 64 - (unsigned)__builtin_clzll((room - 1) / SMALLEST_ROOM);
}

static size_t bytes_of(unsigned size)
{
    return sizeof(struct arrival) + ((size_t)SMALLEST_ROOM << size);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_names(const void *first, const void *second)
{
    const struct arrival *a = first, *b = second;
    if (a->channel != b->channel)
        return compare_numbers((uintptr_t)a->channel, (uintptr_t)b->channel);
    if (a->offer.ticket || b->offer.ticket)
        return compare_numbers(a->offer.ticket, b->offer.ticket);
    return compare_numbers(a->ordinal, b->ordinal);
}

/* Ordinals wrap, and then a name belongs to the newer arrival. */
COLD static void add_name(struct arrival *arrival)
{
    struct arrival **node = tsearch(arrival, &names, compare_names);
    if (!node)
        error_fatal("no memory to find a cancelled message (MPI_ERR_NO_MEM)");
    *node = arrival;
}

COLD static void remove_name(struct arrival *arrival)
{
    struct arrival **node = tfind(arrival, &names, compare_names);
    if (node && *node == arrival)
        tdelete(arrival, &names, compare_names);
}

struct arrival *arrival_named(struct channel *channel, uint64_t ticket, uint32_t ordinal)
{
    if (!names) {
        for (struct match_message *each = newest_claimed; each; each = each->older)
            add_name((struct arrival *)each);
        for (struct match_message *each = match_oldest_message(); each; each = each->newer)
            add_name((struct arrival *)each);
    }
    struct arrival name = {.channel = channel, .offer.ticket = ticket, .ordinal = ordinal};
    struct arrival **node = tfind(&name, &names, compare_names);
    return node ? *node : NULL;
}

static struct arrival *allocate(const struct offer *offer, unsigned size)
{
    bool pooled = size < SIZES && pool_bytes + bytes_of(size) <= arrivals_pool_limit();
    size_t bytes = pooled ? bytes_of(size) : sizeof(struct arrival) + room_for(offer);
    struct arrival *arrival = allocate_or_abort(bytes);
    arrival->claimed = false;
    arrival->pooled = pooled;
    pool_bytes += pooled ? bytes : 0;
    return arrival;
}

struct arrival *arrival_new(struct channel *channel, struct envelope envelope, struct offer offer)
{
    unsigned size = size_for(&offer);
    struct arrival *arrival;
    if (size < SIZES && spares[size]) {
        arrival = (struct arrival *)spares[size];
        spares[size] = arrival->match.newer;
    } else {
        arrival = allocate(&offer, size);
    }
    arrival->channel = channel;
    arrival->offer = offer;
    arrival->received = 0;
    arrival->ordinal = channel->eager_heard;
    match_add_message(&arrival->match, envelope);
    if (unlikely(names))
        add_name(arrival);
    return arrival;
}

void arrival_claim(struct arrival *arrival)
{
    struct match_message *message = &arrival->match;
    match_remove_message(message);
    arrival->claimed = true;
    message->older = newest_claimed;
    message->newer = NULL;
    if (newest_claimed)
        newest_claimed->newer = message;
    newest_claimed = message;
}

static void end_claim(struct arrival *arrival)
{
    const struct match_message *message = &arrival->match;
    *(message->newer ? &message->newer->older : &newest_claimed) = message->older;
    if (message->older)
        message->older->newer = message->newer;
    arrival->claimed = false;
}

void arrival_free(struct arrival *arrival)
{
    if (unlikely(names))
        remove_name(arrival);
    if (arrival->claimed)
        end_claim(arrival);
    if (!arrival->pooled) {
        free(arrival);
        return;
    }
    unsigned size = size_for(&arrival->offer);
    arrival->match.newer = spares[size];
    spares[size] = &arrival->match;
}

void arrivals_discard(enum channel_choice choice)
{
    for (struct match_message *each = match_oldest_message(), *next; each; each = next) {
        next = each->newer;
        if (channel_is_among(((struct arrival *)each)->channel, choice)) {
            match_remove_message(each);
            arrival_free((struct arrival *)each);
        }
    }
    for (struct match_message *each = newest_claimed, *next; each; each = next) {
        next = each->older;
        if (channel_is_among(((struct arrival *)each)->channel, choice))
            arrival_free((struct arrival *)each);
    }
    for (unsigned size = 0; size < SIZES; size++) {
        for (struct match_message *spare; (spare = spares[size]); free(spare)) {
            spares[size] = spare->newer;
            pool_bytes -= bytes_of(size);
        }
    }
}
