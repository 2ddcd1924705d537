/* What every rank knows of a process, its own included. All ranks see the same facts, so
 * collectives may choose algorithms by them. There is one struct peer for each process, so peers
 * compare by address. */
#ifndef KITH_PEER_H
#define KITH_PEER_H

#include "cma/cma.h"
#include "locality/cpus.h"
#include "locality/proof.h"
#include "transport/shm.h"
#include "transport/tcp_address.h"

/* What a rank publishes at start-up. Fixed-width, because ranks exchange it. */
struct card {
    uint64_t arena;     /* its id; 0 for a rank that shares no memory */
    uint16_t routes;    /* KITH_ROUTES */
    uint8_t crowded;    /* it shares its CPU with other ranks; set after the exchange */
    uint8_t summarizes; /* it has KITH_REPORT=summary */
    uint32_t shm_group; /* a hash of the label, only to explain a route */
    uint32_t window;    /* the credit that it gives to each rank of its job */
    uint32_t job_size;  /* 0 in an outline */
    uint32_t gpu_pid;   /* its PID in its own namespace if it may use a GPU; else 0 */
    uint64_t host;      /* equal for ranks that proved that they share an ivshmem region; or 0 */
    struct shm_range home;
    struct cma_offer cma;
    struct tcp_endpoint tcp;
    uint16_t spare_port; /* for TCP after MPI_Finalize, in network order; or 0 */
    uint8_t verbs_cm;    /* KITH_VERBS_CM */
    uint8_t fabrics;     /* a bit for each route whose adapters it may have: see p2p/parley.h */
    uint32_t verbs_lock_limit; /* if locked memory is too scarce for verbs: its bytes, plus 1 */
};

struct peer {
    struct process_id id;
    struct channel *channel; /* the protocol's state; NULL until first used */
    struct card card;
};

/* Equal for processes that proved that they share memory. */
static inline uint64_t peer_neighbourhood(const struct peer *peer)
{
    return peer->card.arena ? peer->card.arena : peer->id.job + 2 * (uint64_t)peer->id.rank;
}

/* All that a process of another job needs to know of a peer. Fixed-width, to be sent. */
struct peer_record {
    struct process_id id;
    struct card card;
    struct secret key; /* of the peer's job, masked */
};

/* Makes the peers of this job, from what its ranks published. */
int peers_start(const struct card *cards, const struct cpu_budget *budgets);

/* NULL for a process that is not known here. */
struct peer *peer_find(struct process_id id);

/* A record may cross the network, so its key is masked with that of `witness`, a peer that both the
 * writer and every reader know. NULL leaves the key readable. */
struct peer_record peer_describe(const struct peer *peer, const struct peer *witness);

/* The peer that a record describes, which can be sent to from then on. */
int peer_learn(const struct peer_record *record, const struct peer *witness, struct peer **peer);

/* The same for a record with a readable key, and only enough of its card to reach the process. It
 * replaces nothing that is known already. */
int peer_learn_outline(const struct peer_record *record, struct peer **peer);

/* The peer of a process that is calling, and may not have been described yet. */
struct peer *peer_of_caller(struct process_id id);

/* What a caller of this peer has to prove that it holds. */
const struct secret *peer_key(const struct peer *peer);

bool peer_is_foreign(const struct peer *peer);
bool peer_is_neighbour(const struct peer *peer);

/* Whether the launcher would end this process if that one died. */
bool peer_is_watched(const struct peer *peer);

/* Counts the connections to a foreign process. While there are none, its end does not end this
 * job. */
void peer_count_connection(struct peer *peer, int change);
void peers_count_connections(struct peer *const *peers, int count, int change);
bool peer_is_connected(const struct peer *peer);

#endif
