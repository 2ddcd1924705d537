#include "p2p/host.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ivshmem/devices.h"
#include "locality/sha256.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "runtime/settings.h"
#include "transport/host_probe.h"

/* A claim is a page for the answer, and then the share. */
enum { ANSWER_BYTES = REGION_PAGE };

/* Fixed-width, because ranks exchange it. */
struct bid {
    struct nonce nonce;
    uint64_t regions[SEARCH_MOST_REGIONS];
};

/* Likewise. */
struct stake {
    uint64_t region; /* the id of the one that the rank chose, or 0 */
    uint64_t fault;
    struct shm_share share;
};

struct host host;
static struct stake *stakes;      /* by rank, during host_meet */
static struct host_probe *probes; /* by rank, once one has been silent; the keeper's */

static struct vm_region *own_region(void)
{
    return &host.search.found[0].region;
}

/* The ranks of a local job hardly ever get as far as a search, so they skip this glance. */
void host_offer(struct card *card)
{
    card->host = job.size > 1 && (job.is_local || search_is_promising(settings.ivshmem));
}

bool peer_shares_host(const struct peer *peer)
{
    return peer->card.host && peer->card.host == job.peers[job.rank]->card.host;
}

static bool offers_span_kernels(void)
{
    const struct peer *first = NULL;
    for (int rank = 0; rank < job.size; rank++) {
        const struct peer *peer = job.peers[rank];
        if (peer->card.host && first && peer_neighbourhood(peer) != peer_neighbourhood(first))
            return true;
        if (peer->card.host && !first)
            first = peer;
    }
    return false;
}

static int exchange(const void *mine, size_t bytes, void *all)
{
    struct reason why;
    return pmi_exchange(mine, bytes, all, &why) ? MPI_SUCCESS
                                                : error_raise(MPI_ERR_OTHER, "%s", why.text);
}

static struct bid make_bid(void)
{
    struct bid bid = {0};
    proof_random(&bid.nonce, sizeof bid.nonce);
    host.search.fault = REGION_ABSENT;
    if (job.peers[job.rank]->card.host)
        search_regions(settings.ivshmem, (uint32_t)settings.ivshmem_least_speed, true,
                       &host.search);
    for (int i = 0; i < host.search.count; i++)
        bid.regions[i] = host.search.found[i].region.id;
    return bid;
}

struct following {
    int ranks, strangers; /* those that have a region; and of them, those that are not neighbours */
};

static struct following following_of(const struct bid *bids, uint64_t region)
{
    struct following following = {0};
    for (int rank = 0; rank < job.size; rank++) {
        bool has_it = false;
        for (int i = 0; i < SEARCH_MOST_REGIONS; i++)
            has_it |= bids[rank].regions[i] == region;
        following.ranks += has_it;
        following.strangers += has_it && !peer_is_neighbour(job.peers[rank]);
    }
    return following;
}

/* Keeps the region that most ranks have, if it leads to another kernel. Ties go by the id, so that
 * ranks agree; of two mappings of one region, the first is the better. */
static struct following choose_region(const struct bid *bids)
{
    const uint64_t *ids = bids[job.rank].regions;
    struct following best = {0};
    int chosen = -1;
    for (int i = 0; i < host.search.count; i++) {
        struct following following = following_of(bids, ids[i]);
        if (following.strangers && (chosen < 0 || following.ranks > best.ranks ||
                                    (following.ranks == best.ranks && ids[i] < ids[chosen]))) {
            best = following;
            chosen = i;
        }
    }
    if (host.search.count)
        host.search.fault = REGION_SOUND;
    search_keep(&host.search, chosen);
    return best;
}

/* Fresh as long as any rank's nonce is. */
static struct nonce challenge_of(const struct bid *bids)
{
    struct nonce challenge = {{0}};
    for (int rank = 0; rank < job.size; rank++)
        for (size_t i = 0; i < sizeof challenge.bytes; i++)
            challenge.bytes[i] ^= bids[rank].nonce.bytes[i];
    return challenge;
}

static struct proof answer_of(int rank, const struct nonce *challenge)
{
    char claim[sizeof "ivshmem, rank -2147483648"];
    int length = snprintf(claim, sizeof claim, "ivshmem, rank %d", rank);
    return proof_answer(&job.key, claim, (size_t)length, challenge, challenge);
}

static void on_lost(const char *why)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&said))
        pause();
    error_fatal("ivshmem: %s", why);
}

static bool kernel_answers(int32_t rank)
{
    if (rank < 0 || rank >= job.size)
        return false;
    if (!probes && !(probes = calloc((size_t)job.size, sizeof *probes)))
        return true;
    return host_probe_is_answered(&probes[rank], &job.peers[job.rank]->card.tcp,
                                  &job.peers[rank]->card.tcp,
                                  (int)settings.ivshmem_timeout / 2 + 1);
}

/* A job leaves half of the region to windows and to other jobs, and makes do with less if it must.
 */
static bool claim_share(struct following following, struct shm_share *share, struct reason *why)
{
    struct shm_plan plan =
        shm_plan_make((size_t)settings.pool_size, (size_t)settings.ring_size, following.strangers);
    while (shm_plan_bytes(&plan) * (uint64_t)following.ranks > own_region()->bytes / 2 &&
           shm_plan_shrink(&plan))
        ;
    uint64_t offset;
    for (unsigned flags = CLAIM_PATIENT;
         !member_claim(&host.member, ANSWER_BYTES + shm_plan_bytes(&plan), flags, &offset, why);
         flags = 0)
        if (!shm_plan_shrink(&plan))
            return false;
    *share = (struct shm_share){job.rank, offset + ANSWER_BYTES, plan};
    return true;
}

static bool join(const struct nonce *challenge, struct reason *why)
{
    struct member_terms terms = {.rank = job.rank,
                                 .timeout = (uint32_t)settings.ivshmem_timeout,
                                 .machine = machine_identify(),
                                 .lost = on_lost,
                                 .kernel_answers = kernel_answers};
    memcpy(&terms.job, challenge, sizeof terms.job);
    terms.job |= 1;
    /* A child has no seat, and could go on storing to memory that has gone to another job. */
    madvise(own_region()->mapping.base, own_region()->mapping.bytes, MADV_DONTFORK);
    return host.joined = member_join(own_region(), &terms, &host.member, why);
}

static struct stake make_stake(const struct bid *bids, const struct nonce *challenge)
{
    struct following following = choose_region(bids);
    struct stake stake = {.fault = host.search.fault};
    if (!host.search.count)
        return stake;
    struct reason why;
    if (!join(challenge, &why) || !claim_share(following, &stake.share, &why)) {
        reason_write(&host.search.why, "%s is full: %s", host.search.found[0].path, why.text);
        stake.fault = host.search.fault = REGION_FULL;
        return stake;
    }
    stake.region = own_region()->id;
    uint64_t place = stake.share.offset - ANSWER_BYTES;
    struct proof answer = answer_of(job.rank, challenge);
    member_announce(&host.member, span_of(place, sizeof answer));
    memcpy(own_region()->base + place, &answer, sizeof answer);
    member_withdraw(&host.member);
    return stake;
}

static bool has_answered(int rank, const struct nonce *challenge)
{
    const struct shm_share *share = &stakes[rank].share;
    if (stakes[rank].region != own_region()->id)
        return false;
    const char *place =
        host_address(share->offset - ANSWER_BYTES, ANSWER_BYTES + shm_plan_bytes(&share->plan));
    struct proof expected = answer_of(rank, challenge);
    return place && proof_equal((const struct proof *)place, &expected);
}

/* Equal for ranks that each read the other's answer. One alone proves nothing: a guest whose memory
 * is a private copy of the file can see its peers without being seen. */
static uint64_t digest_answers(const struct nonce *challenge)
{
    if (!stakes[job.rank].region || !has_answered(job.rank, challenge))
        return 0;
    struct hmac mac;
    hmac_start(&mac, challenge->bytes, sizeof challenge->bytes);
    for (int32_t rank = 0; rank < job.size; rank++)
        if (has_answered(rank, challenge))
            hmac_add(&mac, &rank, sizeof rank);
    struct proof digest;
    hmac_finish(&mac, digest.bytes);
    uint64_t number;
    memcpy(&number, &digest, sizeof number);
    return number | 1;
}

/* One message in a job for each kind of fault. */
static void complain(void)
{
    if (host.search.fault <= REGION_ABSENT)
        return;
    for (int rank = 0; rank < job.rank; rank++)
        if (stakes[rank].fault == host.search.fault)
            return;
    fprintf(stderr, "kith: rank %d: not using ivshmem: %s\n", job.rank, host.search.why.text);
}

static int prove(struct bid *bids, uint64_t *hosts)
{
    struct bid bid = make_bid();
    int error = exchange(&bid, sizeof bid, bids);
    if (error)
        return error;
    struct nonce challenge = challenge_of(bids);
    struct stake stake = make_stake(bids, &challenge);
    if ((error = exchange(&stake, sizeof stake, stakes)))
        return error;
    complain();
    uint64_t digest = digest_answers(&challenge);
    return exchange(&digest, sizeof digest, hosts);
}

static void leave_region(void)
{
    if (host.joined)
        member_leave(&host.member);
    host.joined = false;
    for (int rank = 0; probes && rank < job.size; rank++)
        host_probe_close(&probes[rank]);
    free(probes);
    probes = NULL;
    search_keep(&host.search, -1);
}

static bool has_share_here(int rank)
{
    const struct peer *peer = job.peers[rank];
    return peer_shares_host(peer) && (rank == job.rank || !peer_is_neighbour(peer));
}

/* A large job has few ranks on each host, so little is kept of the others. */
static int keep_results(void)
{
    size_t count = 0;
    for (int rank = 0; rank < job.size; rank++)
        count += has_share_here(rank);
    host.shares = calloc(count + 1, sizeof *host.shares);
    host.outcomes = calloc((size_t)job.size, sizeof *host.outcomes);
    if (!host.shares || !host.outcomes)
        return error_no_memory(count * sizeof *host.shares);
    for (int rank = 0; rank < job.size; rank++) {
        const struct stake *stake = &stakes[rank];
        host.outcomes[rank] = (struct host_outcome){
            (uint8_t)stake->fault, stake->region && stake->region == stakes[job.rank].region};
        if (has_share_here(rank))
            host.shares[host.share_count++] = stake->share;
    }
    return MPI_SUCCESS;
}

int host_meet(void)
{
    size_t count = (size_t)job.size;
    struct bid *bids = NULL;
    uint64_t *hosts = NULL;
    int error = MPI_SUCCESS;
    if (offers_span_kernels()) {
        bids = calloc(count, sizeof *bids);
        hosts = calloc(count, sizeof *hosts);
        stakes = calloc(count, sizeof *stakes);
        error =
            bids && hosts && stakes ? prove(bids, hosts) : error_no_memory(count * sizeof *bids);
    }
    for (int rank = 0; rank < job.size; rank++)
        job.peers[rank]->card.host = hosts ? hosts[rank] : 0;
    if (stakes && !error)
        error = keep_results();
    free(bids);
    free(hosts);
    free(stakes);
    if (host.share_count < 2)
        leave_region();
    return error;
}

void host_leave(void)
{
    leave_region();
    free(host.shares);
    free(host.outcomes);
    host = (struct host){0};
}

uint64_t host_claim(size_t bytes)
{
    uint64_t offset;
    struct reason why;
    return member_claim(&host.member, bytes, CLAIM_EXPOSED | CLAIM_PATIENT, &offset, &why) ? offset
                                                                                           : 0;
}

void host_release(uint64_t offset, size_t bytes)
{
    member_release(&host.member, offset, bytes);
}

void host_check(void)
{
    member_check(&host.member);
}

char *host_address(uint64_t offset, size_t bytes)
{
    const struct vm_region *region = own_region();
    bool inside = offset >= (uint64_t)region->first_unit * REGION_UNIT && offset <= region->bytes &&
                  bytes <= region->bytes - offset;
    return inside ? region->base + offset : NULL;
}
