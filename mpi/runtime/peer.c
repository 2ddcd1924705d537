#include "runtime/peer.h"

#include <search.h>
#include <stdlib.h>

#include "p2p/route.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"

/* A process of another job. */
struct foreigner {
    struct peer peer;
    struct secret key;
    bool described; /* by a whole record */
    int connections;
};

static void *foreigners; /* a tsearch tree */

/* A spawned job is not bound, so it competes with all that its launcher runs. */
static bool outnumbered(const struct cpu_budget *budget)
{
    const int64_t milli = 1000;
    int64_t ranks = (int64_t)job.company + job.size;
    return job.company > 0 &&
           (ranks > budget->count || (budget->quota_milli && ranks * milli > budget->quota_milli));
}

int peers_start(const struct card *cards, const struct cpu_budget *budgets)
{
    size_t count = (size_t)job.size, each = sizeof(struct peer *) + sizeof(struct peer);
    bool *crowded = malloc(count);
    bool judged = crowded && cpu_budgets_judge(budgets, job.size, crowded);
    job.peers = judged ? calloc(count, each) : NULL;
    if (!job.peers) {
        free(crowded);
        return error_no_memory(count * each);
    }
    struct peer *peers = (struct peer *)(job.peers + count);
    for (int rank = 0; rank < job.size; rank++) {
        job.peers[rank] = &peers[rank];
        peers[rank].id = (struct process_id){job.id, rank};
        peers[rank].card = cards[rank];
        job.local_rank += rank < job.rank && budgets[rank].kernel == budgets[job.rank].kernel;
        peers[rank].card.crowded = crowded[rank] || outnumbered(&budgets[rank]);
    }
    free(crowded);
    return MPI_SUCCESS;
}

struct peer *peer_find(struct process_id id)
{
    if (id.job == job.id)
        return id.rank >= 0 && id.rank < job.size ? job.peers[id.rank] : NULL;
    struct peer **found = tfind(&id, &foreigners, process_id_order);
    return found ? *found : NULL;
}

struct peer *peer_of_caller(struct process_id id)
{
    struct peer *known = peer_find(id);
    if (known)
        return known;
    struct foreigner *foreigner = allocate_or_abort(sizeof *foreigner);
    *foreigner = (struct foreigner){.peer.id = id};
    if (id.job == job.id || !tsearch(foreigner, &foreigners, process_id_order))
        error_fatal("cannot keep a record of rank %lld of another job", (long long)id.rank);
    return &foreigner->peer;
}

bool peer_is_foreign(const struct peer *peer)
{
    return peer->id.job != job.id;
}

bool peer_is_watched(const struct peer *peer)
{
    return job.resumed ? peer == job.peers[job.rank] : !peer_is_foreign(peer);
}

bool peer_is_neighbour(const struct peer *peer)
{
    return peer_neighbourhood(peer) == peer_neighbourhood(job.peers[job.rank]);
}

const struct secret *peer_key(const struct peer *peer)
{
    return peer_is_foreign(peer) ? &((const struct foreigner *)peer)->key : &job.key;
}

/* Masking twice gives the key back. */
static struct secret masked(struct secret key, uint64_t its_job, const struct peer *witness)
{
    if (!witness)
        return key;
    struct nonce none = {{0}};
    struct proof pad = proof_answer(peer_key(witness), &its_job, sizeof its_job, &none, &none);
    for (size_t i = 0; i < sizeof key.bytes; i++)
        key.bytes[i] ^= pad.bytes[i];
    return key;
}

struct peer_record peer_describe(const struct peer *peer, const struct peer *witness)
{
    return (struct peer_record){peer->id, peer->card,
                                masked(*peer_key(peer), peer->id.job, witness)};
}

static int learn(const struct peer_record *record, const struct peer *witness, bool whole,
                 struct peer **peer)
{
    if (record->id.job == job.id) {
        *peer = peer_find(record->id);
        return *peer ? MPI_SUCCESS
                     : error_raise(MPI_ERR_RANK, "this job has no rank %lld",
                                   (long long)record->id.rank);
    }
    struct foreigner *foreigner = (struct foreigner *)peer_of_caller(record->id);
    *peer = &foreigner->peer;
    if (!foreigner->described) {
        (*peer)->card = record->card;
        foreigner->key = masked(record->key, record->id.job, witness);
        foreigner->described = whole;
        if (whole)
            route_revise(*peer);
    }
    return route_prepare(*peer);
}

int peer_learn(const struct peer_record *record, const struct peer *witness, struct peer **peer)
{
    return learn(record, witness, true, peer);
}

int peer_learn_outline(const struct peer_record *record, struct peer **peer)
{
    return learn(record, NULL, false, peer);
}

void peer_count_connection(struct peer *peer, int change)
{
    if (peer_is_foreign(peer))
        ((struct foreigner *)peer)->connections += change;
}

void peers_count_connections(struct peer *const *peers, int count, int change)
{
    for (int i = 0; foreigners && i < count; i++)
        peer_count_connection(peers[i], change);
}

bool peer_is_connected(const struct peer *peer)
{
    return !peer_is_foreign(peer) || ((const struct foreigner *)peer)->connections > 0;
}

static void release_peers(void)
{
    tdestroy(foreigners, free);
    foreigners = NULL;
    free(job.peers);
    job.peers = NULL;
}
RELEASE_AT_EXIT(release_peers)
