#include "transport/shm_region.h"

#include <stdlib.h>

#include "transport/shm_memory.h"

struct shm_side region_side;
static struct shm_region_setup region;
static struct shm_link **links; /* by share */
static const struct shm_share *own;
static uint32_t rings_made;

/* A notice has room only for offsets that are whole pages. */
static uint64_t ring_stride(const struct shm_plan *plan)
{
    return (plan->ring_bytes + REGION_PAGE - 1) / REGION_PAGE * REGION_PAGE;
}

static uint64_t pool_bytes_of(const struct shm_plan *plan)
{
    return (uint64_t)plan->blocks * SHM_BLOCK;
}

struct shm_plan shm_plan_make(size_t pool_bytes, size_t ring_bytes, int peers)
{
    return (struct shm_plan){shm_blocks_in(pool_bytes), (uint32_t)peers,
                             shm_ring_bytes(ring_bytes, peers)};
}

uint64_t shm_plan_bytes(const struct shm_plan *plan)
{
    return SHM_POOL_START + pool_bytes_of(plan) + plan->rings * ring_stride(plan);
}

bool shm_plan_shrink(struct shm_plan *plan)
{
    bool rings_can = plan->ring_bytes > REGION_PAGE;
    if (!rings_can && !plan->blocks)
        return false;
    if (rings_can && plan->rings * plan->ring_bytes > pool_bytes_of(plan))
        plan->ring_bytes = shm_ring_bytes(plan->ring_bytes / 2, 0);
    else
        plan->blocks /= 2;
    return true;
}

static struct shm_range home_of(const struct shm_share *share)
{
    return (struct shm_range){share->offset, SHM_POOL_START + pool_bytes_of(&share->plan)};
}

static struct shm_range ring_of(const struct shm_share *share, uint64_t number)
{
    uint64_t first = share->offset + home_of(share).bytes;
    return (struct shm_range){first + number * ring_stride(&share->plan), share->plan.ring_bytes};
}

static void *address_of(uint64_t offset)
{
    return region.member->region->base + offset;
}

/* Memory that has gone to another job looks damaged too. */
void shm_region_damaged(const char *what)
{
    member_announce(region.member, 0);
    region.damaged(what);
    abort();
}

static int compare_ranks(const void *rank, const void *share)
{
    return *(const int *)rank - (int)((const struct shm_share *)share)->rank;
}

static const struct shm_share *share_of(int rank)
{
    return bsearch(&rank, region.shares, (size_t)region.share_count, sizeof *region.shares,
                   compare_ranks);
}

static struct shm_link *link_to(const struct shm_share *share)
{
    struct shm_link **link = &links[share - region.shares];
    if (*link || !(*link = malloc(sizeof **link)))
        return *link;
    **link = (struct shm_link){.link.ops = &shm_link_ops,
                               .mailbox = address_of(share->offset),
                               .member = region.member,
                               .side = &region_side,
                               .peer = {region.me.job, share->rank},
                               .peer_home = home_of(share)};
    return *link;
}

struct shm_link *shm_region_connect(int rank)
{
    return link_to(share_of(rank));
}

static bool make_ring(struct shm_link *link, struct reason *why)
{
    if (rings_made == own->plan.rings)
        return refuse(why, "this rank's share of the region has no ring left");
    struct shm_range range = ring_of(own, rings_made++);
    shm_ring_write_to(link, address_of(range.offset), range);
    return true;
}

static bool has_ring(const struct shm_share *share, struct shm_range range)
{
    uint64_t number = (range.offset - ring_of(share, 0).offset) / ring_stride(&share->plan);
    return number < share->plan.rings && ring_of(share, number).offset == range.offset &&
           share->plan.ring_bytes == range.bytes;
}

/* The writer is told by the share that the ring lies in, and not by its label. */
static struct shm_link *adopt_ring(struct shm_range range, struct reason *why)
{
    (void)why;
    const struct shm_share *share = region.shares, *end = share + region.share_count;
    while (share < end && (share == own || !has_ring(share, range)))
        share++;
    if (share == end)
        shm_region_damaged("a notice names no ring");
    struct shm_link *link = link_to(share);
    if (link && link->in_label)
        shm_region_damaged("a ring is announced twice");
    if (link)
        shm_ring_read_from(link, address_of(range.offset), range);
    return link;
}

bool shm_region_start(const struct shm_region_setup *setup)
{
    region = *setup;
    own = share_of((int)setup->me.rank);
    region_side = (struct shm_side){.mailbox = address_of(own->offset),
                                    .events = setup->events,
                                    .member = setup->member,
                                    .me = setup->me,
                                    .home = home_of(own),
                                    .block_count = own->plan.blocks,
                                    .make_ring = make_ring,
                                    .adopt_ring = adopt_ring};
    doorbell_shorten_sleeps();
    return (links = calloc((size_t)setup->share_count, sizeof(struct shm_link *)));
}

void shm_region_stop(void)
{
    shm_read_stop(&region_side);
    for (int i = 0; links && i < region.share_count; i++)
        free(links[i]);
    free(links);
}
