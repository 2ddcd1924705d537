/* Passing the arena's descriptor over a Unix socket, to callers that hold the job's secret.
 *
 * The host sends a nonce; the caller sends its own and a proof; the host sends its proof with the
 * descriptor. The sockets are SOCK_SEQPACKET, so each of the three arrives whole or not at all. */
#ifndef KITH_HANDOVER_H
#define KITH_HANDOVER_H

#include "locality/proof.h"

enum handover_result {
    HANDOVER_DONE,
    HANDOVER_DROPPED,  /* the host hung up, as a busy one may: call again */
    HANDOVER_STRANGER, /* the listener is silent, or cannot prove itself */
};

/* A silent host is most likely a stopped rank, since only the secret gives the name of its socket.
 * But another user could have seen that name on another machine, and gets only so long. */
enum { HANDOVER_PATIENCE_SECONDS = 15 * 60 };

/* The caller's side, on a connected socket. */
enum handover_result handover_receive(int socket, const struct secret *secret, int *arena);

enum { HANDOVER_MOST_LISTENERS = 4 };

struct handover_host {
    struct secret secret;
    int listeners[HANDOVER_MOST_LISTENERS]; /* nonblocking */
    int listener_count;
    int arena;
    int stop; /* turns readable when serving is to end */
};

/* The host's side. It never waits for any one caller. */
void handover_serve(const struct handover_host *host);

#endif
