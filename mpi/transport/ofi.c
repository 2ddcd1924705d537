/* Making links, and waiting for them. */
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/gid.h"
#include "locality/proof.h"
#include "locality/stdio_guard.h"
#include "transport/ofi_endpoint.h"
#include "transport/region_cache.h"
#include "transport/wakeup.h"

enum {
    LARGEST_PIECE = 16 << 20, /* of a large message, so that a slow link still shows life */
    SHORTEST_POLL_INTERVAL = MILLISECOND, /* of a sleeper whose provider cannot wake it */
    POLL_INTERVAL_STEP = MILLISECOND / 16,
    LONGEST_POLL_INTERVAL = 16 * MILLISECOND,
    MOST_PAIRS = OFI_MOST_CHOICES * OFI_MOST_CHOICES,
};

/* Fixed-width, to be sent. */
struct offer {
    uint64_t token; /* 0 if the endpoint would not open */
    uint64_t largest_message, may_go_direct;
    char address[OFI_ADDRESS_BYTES];
};

_Static_assert(sizeof(struct offer) <= FABRIC_NOTE_BYTES, "an offer fits a note");

static struct {
    struct ofi_setup setup;
    bool searched, leaving;
    struct reason why; /* there is no choice */
    struct ofi_choices choices;
    struct ofi_endpoint *endpoints[OFI_MOST_CHOICES]; /* each is opened when first tried */
    struct reason failures[OFI_MOST_CHOICES];
    /* A token ends in its link's index. Links outlive their loss, as operations point to them. */
    struct ofi_link **links;
    uint32_t link_count;
    int timer;
    long slowing; /* what the poll interval has grown by since something last moved */
} ofi = {.timer = -1};

void ofi_configure(const struct ofi_setup *setup)
{
    ofi.setup = *setup;
}

struct ofi_link *ofi_link_find(uint64_t token)
{
    struct ofi_link *link = (uint32_t)token < ofi.link_count ? ofi.links[(uint32_t)token] : NULL;
    return link && link->token == token && !link->dead ? link : NULL;
}

static void drop(struct link *base)
{
    struct ofi_link *link = (struct ofi_link *)base;
    link->dead = true;
    ofi_discard_held(link);
}

void ofi_link_lose(struct ofi_link *link, const char *why)
{
    if (link->dead)
        return;
    drop(&link->link);
    link->events->lost(link->link.owner, why);
}

static bool describe(struct fabric_note *description, struct reason *why)
{
    struct reason remedy;
    if (!ofi.searched)
        ofi_choices_find(&ofi.setup, &ofi.choices, &ofi.why, &remedy);
    ofi.searched = true;
    if (!ofi.choices.count)
        return refuse(why, "%s", ofi.why.text);
    for (int i = 0; i < ofi.choices.count; i++)
        memcpy(description->bytes + i * sizeof(struct ofi_kind), &ofi.choices.all[i].kind,
               sizeof(struct ofi_kind));
    description->length = ofi.choices.count * sizeof(struct ofi_kind);
    return true;
}

/* Less is better, and -1 means that the two cannot talk. Both sides give the same marks. */
static int pair_mark(const struct ofi_kind *mine, const struct ofi_kind *theirs, int leaders,
                     int followers)
{
    if (memcmp(mine, theirs, offsetof(struct ofi_kind, ip)) != 0)
        return -1;
    int penalty = gid_on_one_link(mine->ip, theirs->ip) && !gid_is_loopback(mine->ip)
                      ? 0
                      : 2 * OFI_MOST_CHOICES;
    return (penalty + leaders + followers) * OFI_MOST_CHOICES + leaders;
}

static int by_mark(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* This side's choice in the attempt's pair; -1 if the pairs have run out. */
static int choice_for(const struct fabric_attempt *attempt)
{
    struct {
        int mark, mine;
    } pairs[MOST_PAIRS];
    int count = 0, their_count = (int)(attempt->theirs->length / sizeof(struct ofi_kind));
    bool leads = process_id_compare(attempt->me, attempt->peer) < 0;
    for (int j = 0; j < their_count && j < OFI_MOST_CHOICES; j++) {
        struct ofi_kind theirs;
        memcpy(&theirs, attempt->theirs->bytes + j * sizeof theirs, sizeof theirs);
        for (int i = 0; i < ofi.choices.count; i++) {
            pairs[count].mine = i;
            pairs[count].mark =
                pair_mark(&ofi.choices.all[i].kind, &theirs, leads ? i : j, leads ? j : i);
            count += pairs[count].mark >= 0;
        }
    }
    qsort(pairs, (size_t)count, sizeof *pairs, by_mark);
    return attempt->number < count ? pairs[attempt->number].mine : -1;
}

static struct ofi_link *new_link(int choice, const struct link_events *events)
{
    struct ofi_link **more = reallocarray(ofi.links, ofi.link_count + 1, sizeof *more);
    if (more)
        ofi.links = more;
    struct ofi_link *link = more ? malloc(sizeof *link) : NULL;
    if (!link)
        return NULL;
    if (!ofi.endpoints[choice] && !ofi.failures[choice].text[0])
        ofi.endpoints[choice] = ofi_endpoint_open(&ofi.choices.all[choice], &ofi.failures[choice]);
    uint32_t secret;
    proof_random(&secret, sizeof secret);
    *link = (struct ofi_link){.link.ops = &ofi_packet_ops,
                              .endpoint = ofi.endpoints[choice],
                              .choice = &ofi.choices.all[choice],
                              .events = events,
                              .token = (uint64_t)(secret | 1) << 32 | ofi.link_count};
    return ofi.links[ofi.link_count++] = link;
}

/* An endpoint that would not open still makes a link, whose `join` leads on to the next pair. */
static bool begin(const struct fabric_attempt *attempt, struct link **made,
                  struct fabric_note *note, struct reason *why)
{
    int choice = choice_for(attempt);
    if (choice < 0)
        return attempt->number == 0 &&
               refuse(why, "%.150s has no like on the other rank, or they differ in job key",
                      ofi.choices.all[0].name.text);
    struct ofi_link *link = new_link(choice, attempt->events);
    if (!link)
        return refuse(why, "out of memory");
    link->foreign = attempt->peer.job != attempt->me.job;
    link->drains = ofi.leaving && link->foreign;
    struct offer offer = {0};
    if (link->endpoint) {
        offer = (struct offer){link->token, link->choice->info->ep_attr->max_msg_size,
                               link->endpoint->may_go_direct, ""};
        memcpy(offer.address, link->endpoint->address, sizeof offer.address);
    }
    memcpy(note->bytes, &offer, sizeof offer);
    note->length = sizeof offer;
    *made = &link->link;
    return true;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool join(struct link *base, const struct fabric_note *note, struct reason *why)
{
    struct ofi_link *link = (struct ofi_link *)base;
    struct offer offer;
    memcpy(&offer, note->bytes, sizeof offer);
    if (!link->endpoint)
        return refuse(why, "%.120s: %.120s", link->choice->name.text,
                      ofi.failures[link->choice - ofi.choices.all].text);
    if (!offer.token)
        return false;
    size_t largest = least(offer.largest_message, link->choice->info->ep_attr->max_msg_size);
    if (largest < sizeof(struct ofi_frame) + PACKET_GRAIN)
        return refuse(why, "%.120s takes only %zu bytes at a time", link->choice->name.text,
                      largest);
    if (fi_av_insert(link->endpoint->addresses, offer.address, 1, &link->address, 0, NULL) != 1)
        return refuse(why, "%.120s does not accept the peer's address", link->choice->name.text);
    link->their_token = offer.token;
    link->most_piece = least(largest, LARGEST_PIECE);
    link->most_payload =
        (least(largest, OFI_FRAME_BYTES) - sizeof(struct ofi_frame)) / PACKET_GRAIN * PACKET_GRAIN;
    link->link.direct =
        link->endpoint->may_go_direct && offer.may_go_direct ? &ofi_direct_ops : NULL;
    link->joined = true;
    return true;
}

static const char *device(const struct link *link)
{
    return ((const struct ofi_link *)link)->choice->name.text;
}

const struct fabric ofi_fabric = {describe, begin, join, drop, device, .may_fail_silently = true};

bool ofi_poll(void)
{
    bool moved = false;
    for (int i = 0; i < ofi.choices.count; i++)
        if (ofi.endpoints[i])
            moved |= ofi_endpoint_poll(ofi.endpoints[i]);
    if (moved)
        ofi.slowing = 0;
    else
        region_cache_review();
    return moved;
}

static void wake_soon(void)
{
    if (ofi.timer < 0)
        ofi.timer = ABOVE_STDIO(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    long interval = SHORTEST_POLL_INTERVAL + ofi.slowing;
    if (interval < LONGEST_POLL_INTERVAL)
        ofi.slowing += POLL_INTERVAL_STEP;
    timerfd_settime(ofi.timer, 0, &(struct itimerspec){.it_value.tv_nsec = interval}, NULL);
    wakeup_arm(ofi.timer);
}

/* A provider may have timers of its own while it sends, and no descriptor tells of those. */
void ofi_arm(void)
{
    bool needs_polls = false;
    for (int i = 0; i < ofi.choices.count; i++) {
        struct ofi_endpoint *endpoint = ofi.endpoints[i];
        if (!endpoint)
            continue;
        struct fid *queue = &endpoint->completions->fid;
        bool quiet = endpoint->wait_fd >= 0 && fi_trywait(endpoint->fabric, &queue, 1) == 0;
        if (quiet)
            wakeup_arm(endpoint->wait_fd);
        needs_polls |= !quiet || endpoint->sending || endpoint->delayed;
    }
    if (needs_polls)
        wake_soon();
}

/* The job's last barrier shows that its own packets have arrived, but not those to another job. */
void ofi_leave(void)
{
    ofi.leaving = true;
    region_cache_start_no_thread();
    for (uint32_t i = 0; i < ofi.link_count; i++) {
        ofi.links[i]->drains = ofi.links[i]->foreign;
        ofi_update_backlog(ofi.links[i]);
    }
}

void ofi_stop(void)
{
    if (!ofi.searched)
        return;
    region_cache_stop();
    for (int i = 0; i < ofi.choices.count; i++)
        if (ofi.endpoints[i])
            ofi_endpoint_close(ofi.endpoints[i]);
    for (uint32_t i = 0; i < ofi.link_count; i++) {
        ofi_discard_held(ofi.links[i]);
        free(ofi.links[i]);
    }
    free(ofi.links);
    ofi_choices_free(&ofi.choices);
    if (ofi.timer >= 0)
        close(ofi.timer);
}

bool ofi_try(const struct ofi_setup *setup, struct reason *what, struct reason *remedy)
{
    struct ofi_choices choices;
    if (!ofi_choices_find(setup, &choices, what, remedy))
        return false;
    struct ofi_endpoint *endpoint = NULL;
    for (int i = 0; !endpoint && i < choices.count; i++) {
        struct reason why;
        endpoint = ofi_endpoint_open(&choices.all[i], &why);
        if (endpoint)
            reason_write(what, "libfabric %u.%u opened %.200s", FI_MAJOR(libfabric.version()),
                         FI_MINOR(libfabric.version()), choices.all[i].name.text);
        else if (i == 0)
            reason_write(what, "%.120s: %.120s", choices.all[i].name.text, why.text);
    }
    bool opened = endpoint;
    if (opened)
        ofi_endpoint_close(endpoint);
    ofi_choices_free(&choices);
    return opened || refuse(remedy, "give the container the adapter's device files and "
                                    "--ulimit memlock=-1; FI_LOG_LEVEL=warn shows more");
}
