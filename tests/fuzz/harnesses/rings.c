/* Whatever a region's mailboxes and rings hold, a reader is handed only bytes of the sender's
 * share, and a writer only room in its own.
 *
 * sources: mpi/transport/shm_read.c mpi/transport/shm_blocks.c mpi/transport/shm_write.c
 * mpi/transport/shm_region.c mpi/transport/shm_memory.c
 */
#include "fuzz.h"
#include "transport/shm_memory.h"
#include "transport/shm_region.h"

/* With so many peers, idle rings are left unwatched. */
enum { RANKS = 11, RING_BYTES = 1024, MOST_POLLS = 2048 };

enum action { PUBLISH, NOTIFY, SPOIL_INCOMING, SPOIL_OUTGOING, SEND, POLL, ACTIONS };

struct step {
    uint16_t action, peer;
    uint32_t place;
    uint64_t value;
};

static struct vm_region region;
static struct shm_share shares[RANKS];
static struct ring_end writers[RANKS];
static int packets;

static void check_within(const struct shm_share *share, const char *start, size_t bytes)
{
    const char *base = region.base + share->offset;
    CHECK(start >= base && start + bytes <= base + shm_plan_bytes(&share->plan));
}

static void on_called(struct process_id peer, struct link *link)
{
    CHECK(peer.rank > 0 && peer.rank < RANKS);
    link->owner = &shares[peer.rank];
}

static void on_packet(void *share, const void *head, const void *payload, size_t bytes)
{
    check_within(share, head, PACKET_HEAD_BYTES);
    check_within(share, payload, bytes);
    packets++;
}

static void on_damaged(const char *what)
{
    (void)what;
    fuzz_refuse();
}

static uint64_t ring_offset(int rank, uint32_t number)
{
    const struct shm_share *share = &shares[rank];
    return share->offset + shm_plan_bytes(&share->plan) -
           (share->plan.rings - number) * REGION_PAGE;
}

static void lay_out(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        struct shm_plan plan =
            shm_plan_make(rank < 2 ? SHM_BLOCK : 0, RING_BYTES, rank == 0 ? RANKS - 1 : 1);
        shares[rank] = (struct shm_share){rank, region.bytes, plan};
        region.bytes += shm_plan_bytes(&plan);
    }
}

static void start(void)
{
    static const struct link_events events = {.called = on_called, .packet = on_packet};
    static struct seat seat;
    static struct region_member member = {.seat = &seat, .region = &region};
    lay_out();
    region.base = island_of(region.bytes);
    for (int rank = 1; rank < RANKS; rank++)
        writers[rank] = ring_end_at(region.base + ring_offset(rank, 0) + sizeof(struct ring_label),
                                    RING_BYTES - sizeof(struct ring_label));
    CHECK(shm_region_start(
        &(struct shm_region_setup){&member, {1, 0}, shares, RANKS, &events, on_damaged}));
}

static void send(int peer, size_t wanted)
{
    static const char source[SHM_BLOCK];
    struct link *link = &shm_region_connect(peer)->link;
    struct room room;
    if (!link->ops->reserve(link, wanted, &room))
        return;
    CHECK(room.bytes <= wanted && room.bytes <= sizeof source);
    link->ops->commit(link, source, &room, source);
}

static void spoil(uint64_t ring, const struct step *step)
{
    ((uint64_t *)(region.base + ring))[step->place % (RING_BYTES / sizeof(uint64_t))] = step->value;
}

static void play(const struct step *step)
{
    int peer = 1 + step->peer % (RANKS - 1);
    switch (step->action % ACTIONS) {
    case PUBLISH:
        ring_publish(&writers[peer], 1, step->value, step->place & UINT8_MAX);
        break;
    case NOTIFY:
        ((struct mailbox *)region.base)->notices = step->value;
        break;
    case SPOIL_INCOMING:
        spoil(ring_offset(peer, 0), step);
        break;
    case SPOIL_OUTGOING:
        spoil(ring_offset(0, (uint32_t)peer - 1), step);
        break;
    case SEND:
        send(peer, step->value);
        break;
    default:
        for (uint64_t polls = step->value % MOST_POLLS; polls > 0; polls--)
            shm_region_poll(false);
        shm_region_arm();
    }
}

bool fuzz_one(struct input input)
{
    start();
    for (struct step step; input_take(&input, &step, sizeof step); shm_region_poll(false))
        play(&step);
    return packets > 0;
}

static void act(enum action action, int peer, uint32_t place, uint64_t value)
{
    seed_add(&(struct step){action, (uint16_t)(peer - 1), place, value}, sizeof(struct step));
}

static void announce(int peer)
{
    act(NOTIFY, peer, 0, ring_offset(peer, 0) + RING_BYTES / SHM_RING_UNIT * 2);
}

void fuzz_seeds(void)
{
    lay_out();
    announce(1);
    act(PUBLISH, 1, RING_INLINE, 8);
    act(PUBLISH, 1, 1, SHM_BLOCK);
    act(PUBLISH, 1, RING_SKIP, 0);
    seed_end("packets in the ring and in the pool", ACCEPTED);

    for (int peer = 1; peer < RANKS; peer++)
        announce(peer);
    act(POLL, 1, 0, 1100);
    act(PUBLISH, RANKS - 1, RING_INLINE, 8);
    act(POLL, 1, 0, 1);
    seed_end("a ring that is no longer watched", ACCEPTED);

    announce(1);
    act(PUBLISH, 1, RING_INLINE, 8);
    for (int i = 0; i < 6; i++) {
        act(SEND, 1, 0, i % 2 ? 150 : 9000);
        act(SPOIL_OUTGOING, 1, sizeof(struct ring_label) / sizeof(uint64_t), (uint64_t)i * 2);
    }
    seed_end("sending", ACCEPTED);

    announce(2);
    act(PUBLISH, 2, 1, 8);
    seed_end("a block of a rank that has no pool", REFUSED);
}
