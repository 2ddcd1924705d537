/* Telling the user which routes were taken, and why. */
#include <stdio.h>
#include <string.h>

#include "abi/kith.h"
#include "p2p/carrier.h"
#include "runtime/engine.h"
#include "runtime/job.h"

/* MPI_T reads the counters from any thread, while another may be sending with no lock. It holds the
 * threadsafe lock, so the list stands still, and each word that it reads is either old or new. */
#define RACY __attribute__((no_sanitize("thread")))

/* The receiver does the reading, so its verdict decides what this rank's messages get. */
RACY static int peers_cma_verdict(const struct channel *channel)
{
    return shm_peers_note(channel->shm);
}

RACY static enum route route_taken(const struct channel *channel)
{
    bool with_cma =
        channel->route == ROUTE_SHM && channel->shm && peers_cma_verdict(channel) == CMA_PROVED;
    return with_cma ? ROUTE_CMA : channel->route;
}

RACY struct traffic route_traffic(enum route route)
{
    struct traffic total = {0};
    for (const struct channel *channel = channels; channel; channel = channel->next) {
        if (route_taken(channel) == route) {
            total.messages += channel->sent.messages;
            total.bytes += channel->sent.bytes;
        }
    }
    return total;
}

static const char *why_no_cma(int verdict)
{
    if (verdict == CMA_NOT_ALLOWED)
        return "KITH_ROUTES does not allow it";
    return verdict == CMA_UNTRIED ? "the peer never looked at the ring" : cma_explain(verdict);
}

static const char *why_no_shm(const struct card *mine, const struct card *theirs)
{
    if (!mine->arena || !theirs->arena)
        return "KITH_ROUTES does not allow it";
    if (mine->shm_group != theirs->shm_group)
        return "the ranks have different values of KITH_SHM_GROUP";
    return "the ranks found no meeting place; if they are on one machine, mount one folder at "
           "/run/kith for both, or name it in KITH_DIR";
}

/* Nobody needs to hear of each route that KITH_ROUTES leaves out, unless none is left. */
void routes_objections(const struct peer *peer, char text[OBJECTIONS_BYTES])
{
    const struct carrier *taken = carrier_of(peer);
    const char *tried = peer->channel ? peer->channel->given_up : NULL;
    snprintf(text, OBJECTIONS_BYTES, "%s%s", tried ? "; " : "", tried ? tried : "");
    for (const struct carrier *const *each = carriers; *each != taken; each++) {
        struct reason why;
        bool news = settings_allow((*each)->route) || (!taken && *each == &tcp_carrier);
        size_t used = strlen(text);
        if (news && !carrier_serves(*each, peer, &why) && why.text[0])
            snprintf(text + used, OBJECTIONS_BYTES - used, "; no %s: %s", (*each)->name, why.text);
    }
}

/* A route in words. */
struct verdict {
    const char *name;
    struct reason proof;
    char lacks[2 * OBJECTIONS_BYTES]; /* what is faster, and why it is not used; or empty */
};

static void explain_neighbour(const struct channel *channel, int cma, struct verdict *verdict)
{
    if (channel->route == ROUTE_SELF) {
        *verdict = (struct verdict){"self", {"the same process"}, ""};
    } else if (cma == CMA_PROVED) {
        *verdict = (struct verdict){
            "shm+cma", {"both ranks hold one memfd, and the receiver read the sender's token"}, ""};
    } else {
        *verdict = (struct verdict){"shm", {"both ranks hold one memfd"}, ""};
        snprintf(verdict->lacks, sizeof verdict->lacks, "no CMA: %s", why_no_cma(cma));
    }
}

static void explain_carrier(const struct peer *peer, struct verdict *verdict)
{
    const struct carrier *carrier = carrier_of(peer);
    char objections[OBJECTIONS_BYTES];
    routes_objections(peer, objections);
    verdict->name = carrier->name;
    carrier->describe(peer, &verdict->proof);
    snprintf(verdict->lacks, sizeof verdict->lacks, "no shared memory: %s%s",
             why_no_shm(&job.peers[job.rank]->card, &peer->card), objections);
}

static void report(const struct channel *channel)
{
    if (!channel->sent.messages)
        return;
    struct verdict verdict;
    if (channel->carrier)
        explain_carrier(channel->peer, &verdict);
    else
        explain_neighbour(channel, peers_cma_verdict(channel), &verdict);
    fprintf(stderr, "kith: route %d -> %d %s (%s%s%s%s)\n", job.rank, (int)channel->peer->id.rank,
            verdict.name, peer_is_foreign(channel->peer) ? "a rank of another job; " : "",
            verdict.proof.text, *verdict.lacks ? "; " : "", verdict.lacks);
}

void routes_report(void)
{
    for (int rank = 0; rank < job.size; rank++)
        if (job.peers[rank]->channel)
            report(job.peers[rank]->channel);
    for (const struct channel *channel = channels; channel; channel = channel->next)
        if (peer_is_foreign(channel->peer))
            report(channel);
}

/* Opens no connection, so that asking about every rank of a large job is cheap. */
static void explain_incoming(struct peer *peer, struct verdict *verdict)
{
    if (!peer_is_neighbour(peer)) {
        explain_carrier(peer, verdict);
        return;
    }
    channel_cma(peer);
    explain_neighbour(peer->channel, peer->channel->cma, verdict);
}

static int route_from(int source, char *name, char *reason)
{
    if (!job.peers || job.leaving)
        return MPI_ERR_OTHER;
    if (source < 0 || source >= job.size)
        return MPI_ERR_RANK;
    if (!name || !reason)
        return MPI_ERR_ARG;
    struct verdict verdict;
    explain_incoming(job.peers[source], &verdict);
    snprintf(name, MPIX_MAX_ROUTE_NAME, "%s", verdict.name);
    snprintf(reason, MPIX_MAX_ROUTE_REASON, "%.*s", MPIX_MAX_ROUTE_REASON - 1, verdict.lacks);
    return MPI_SUCCESS;
}

int MPIX_Route_from(int source, char name[MPIX_MAX_ROUTE_NAME], char reason[MPIX_MAX_ROUTE_REASON])
{
    engine_enter();
    int error = route_from(source, name, reason);
    engine_leave();
    return error;
}
