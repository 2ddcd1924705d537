/* The receiving half of the shm transport: which rings are polled, and handing packets up.
 *
 * Any guest can write anything to a region, so what is loaded from one is loaded once and checked.
 */
#include <stdlib.h>

#include "transport/shm_memory.h"
#include "transport/shm_region.h"

enum {
    ALWAYS_WATCHED = 8, /* so few rings cost less to poll than to be told about */
    IDLE_POLLS = 1024,  /* after which a ring is no longer watched */
    SWEEP_PERIOD = 64,
    REVIEWS_PER_NEW_LINK = 3, /* so that links to ended processes go faster than they come */
    BATCH = 64,               /* so that one busy writer cannot hold up a poll */
};

/* For the functions that are compiled once for each side, which leaves the arena's without checks.
 */
#define FOR_EACH_SIDE static inline __attribute__((always_inline))

FOR_EACH_SIDE void check(const struct shm_side *side, bool sound, const char *what)
{
    if (side == &region_side && __builtin_expect(!sound, 0))
        shm_region_damaged(what);
}

static void watch(struct shm_link *link)
{
    struct shm_side *side = link->side;
    link->last_heard = side->polls;
    link->watched = true;
    side->watched[side->watched_count++] = link;
}

static bool make_room(const struct shm_side *side, struct shm_link ***list)
{
    struct shm_link **grown = realloc(*list, (side->heard_count + 1) * sizeof(struct shm_link *));
    if (grown)
        *list = grown;
    return grown;
}

/* The label tells too, but a writer that ends may have discarded it. */
static uint32_t find_slot(const struct shm_side *side, const struct shm_link *link)
{
    uint32_t index = 0;
    while (side->heard[index] != link)
        index++;
    return index;
}

static uint32_t take_slot(struct shm_side *side)
{
    if (!side->free_slots)
        return side->heard_count++;
    side->free_slots--;
    return find_slot(side, NULL);
}

static struct shm_link *adopt(struct shm_side *side, struct shm_range range)
{
    struct reason why = {"out of memory"};
    struct shm_link *link = make_room(side, &side->heard) && make_room(side, &side->watched)
                                ? side->adopt_ring(range, &why)
                                : NULL;
    if (!link) {
        side->events->starved(why.text);
        return NULL;
    }
    uint32_t index = take_slot(side);
    side->heard[index] = link;
    shm_begin_stores(link, link->in_span);
    link->in_label->slot = index + 1;
    shm_end_stores(link);
    side->events->called(link->peer, &link->link);
    return link;
}

__attribute__((noinline)) static void take_notices(struct shm_side *side)
{
    if (side->member)
        member_announce(side->member, span_of(side->home.offset, SHM_POOL_START));
    /* Acquire: pairs with shm_notify, for the labels. */
    uint64_t notice = atomic_exchange_explicit(&side->mailbox->notices, 0, memory_order_acquire);
    if (side->member)
        member_withdraw(side->member);
    int reviews = 0;
    while (notice) {
        uint32_t slot = notice_slot(notice);
        check(side, slot <= side->heard_count, "a notice names no ring");
        struct shm_link *link = slot ? side->heard[slot - 1] : adopt(side, notice_range(notice));
        if (!link)
            return;
        check(side, !link->watched, "a ring is announced twice");
        notice = atomic_load_explicit(&link->in_label->next_notice, memory_order_relaxed);
        shm_begin_stores(link, link->in_span);
        atomic_store_explicit(&link->in_label->watch, WATCHED, memory_order_relaxed);
        shm_end_stores(link);
        watch(link);
        reviews += !slot && link->next_foreign ? REVIEWS_PER_NEW_LINK : 0;
    }
    while (reviews--)
        shm_review_foreign_link();
}

/* A writer can see WATCHED just before it is taken away, and so leave no notice. */
static void sweep(struct shm_link *link)
{
    if (!link || link->watched || !ring_peek(&link->in))
        return;
    uint32_t unwatched = UNWATCHED;
    shm_begin_stores(link, link->in_span);
    if (atomic_compare_exchange_strong(&link->in_label->watch, &unwatched, WATCHED))
        watch(link);
    shm_end_stores(link);
}

static void unwatch_idle_rings(struct shm_side *side)
{
    for (uint32_t i = side->watched_count; i-- > 0 && side->watched_count > ALWAYS_WATCHED;) {
        struct shm_link *link = side->watched[i];
        if (side->polls - link->last_heard < IDLE_POLLS)
            continue;
        side->watched[i] = side->watched[--side->watched_count];
        link->watched = false;
        shm_begin_stores(link, link->in_span);
        /* Sequentially consistent: after our use of the label, and before the last look. */
        atomic_store(&link->in_label->watch, UNWATCHED);
        shm_end_stores(link);
        sweep(link);
    }
}

__attribute__((noinline)) static void tidy(struct shm_side *side)
{
    unwatch_idle_rings(side);
    sweep(side->heard[side->next_swept++ % side->heard_count]);
}

FOR_EACH_SIDE void deliver(const struct shm_side *side, struct shm_link *link,
                           const struct ring_line *line)
{
    size_t bytes = ring_line_bytes(line);
    uint32_t place = ring_line_place(line);
    if (place == RING_INLINE) {
        check(side, ring_holds(&link->in, bytes), "a packet is longer than its ring");
        side->events->packet(link->link.owner, line->head, ring_payload(line), bytes);
        shm_consume(link, ring_lines_for(bytes), true);
    } else if (place == RING_SKIP) {
        shm_consume(link, link->in.capacity - link->in.index, true);
    } else {
        shm_deliver_block(link, line, place, bytes);
    }
}

static bool is_early(const struct shm_link *link, const struct ring_line *line)
{
    return ring_line_bytes(line) > SHM_SHORT_BLOCK && ring_line_place(line) != RING_INLINE &&
           link->side->events->early(link->link.owner, line->head);
}

FOR_EACH_SIDE bool poll_link(const struct shm_side *side, struct shm_link *link, bool patient)
{
    const struct ring_line *line;
    int count = 0;
    for (; count < BATCH && (line = ring_peek(&link->in)); count++) {
        if (patient && is_early(link, line))
            return count;
        bool is_answer = !link->has_turn;
        deliver(side, link, line);
        link->last_heard = side->polls;
        /* It may be all that is waited for, and a look at the next line is a cache miss. */
        if (patient && is_answer)
            return true;
    }
    return count;
}

FOR_EACH_SIDE bool poll_side(struct shm_side *side, bool patient)
{
    if (__builtin_expect(atomic_load_explicit(&side->mailbox->notices, memory_order_relaxed), 0))
        take_notices(side);
    if (side->heard_count > ALWAYS_WATCHED && ++side->polls % SWEEP_PERIOD == 0)
        tidy(side);

    bool any = false;
    for (uint32_t i = 0; i < side->watched_count; i++)
        any |= poll_link(side, side->watched[i], patient);
    return any;
}

bool shm_poll(bool patient)
{
    return poll_side(&arena_side, patient);
}

bool shm_region_poll(bool patient)
{
    return poll_side(&region_side, patient);
}

static void arm_side(const struct shm_side *side)
{
    for (uint32_t i = 0; i < side->heard_count; i++)
        sweep(side->heard[i]);
}

void shm_arm(void)
{
    arm_side(&arena_side);
    shm_review_foreign_link();
}

void shm_region_arm(void)
{
    arm_side(&region_side);
}

void shm_unstall(struct shm_link *link)
{
    atomic_store_explicit(&link->in_label->writer_stalled, 0, memory_order_relaxed);
    /* The room is there, and the flag is down, before the look at the doorbell. */
    atomic_thread_fence(memory_order_seq_cst);
    doorbell_ring(&link->mailbox->bell);
}

void shm_read_forget(struct shm_link *link)
{
    struct shm_side *side = link->side;
    side->heard[find_slot(side, link)] = NULL;
    side->free_slots++;
    for (uint32_t i = 0; i < side->watched_count; i++)
        if (side->watched[i] == link)
            side->watched[i] = side->watched[--side->watched_count];
}

void shm_read_stop(struct shm_side *side)
{
    free(side->heard);
    free(side->watched);
    side->heard_count = side->watched_count = side->free_slots = 0;
}
