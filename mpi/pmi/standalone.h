/* A job with no launcher: rank 0 serves the others from a thread, at KITH_SERVER.
 *
 * The server greets each caller, who answers with an application that proves the secret. The
 * server's answer proves it in turn. From then on the stream carries messages: a header, then
 * `bytes` of payload. The greeting is the same in every version. */
#ifndef KITH_PMI_STANDALONE_H
#define KITH_PMI_STANDALONE_H

#include <stdint.h>

#include "pmi/pmi.h"

#define STANDALONE_MAGIC "kith-job"

enum {
    STANDALONE_PROTOCOL = 1,
    STANDALONE_PAYLOAD_MOST = 1 << 20,
    STANDALONE_ANSWER_SECONDS = 10, /* for a listener that is not known to be Kith */
    STANDALONE_NOTICE_SECONDS = 10, /* after this long, a rank says what it is waiting for */
};

struct standalone_greeting {
    char magic[sizeof STANDALONE_MAGIC - 1];
    uint32_t protocol;
    char version[PMI_VERSION_BYTES];
    struct nonce nonce;
};

struct standalone_claim {
    int32_t rank, size;
    uint32_t by_server;
};

struct standalone_application {
    struct standalone_claim claim;
    struct nonce nonce;
    struct proof proof;
};

enum standalone_type {
    STANDALONE_WRONG_SECRET, /* answers an application */
    STANDALONE_PROOF,        /* its other answer: struct proof */
    STANDALONE_START,        /* all ranks are there: a nonce, from which the job's secret comes */
    STANDALONE_EXCHANGE,     /* a rank's bytes; answered with those of all ranks */
    STANDALONE_LEAVE,        /* answered once all ranks have sent it */
    STANDALONE_END,          /* either way, at any time: struct standalone_end */
};

struct standalone_header {
    uint32_t type, bytes;
};

struct standalone_end {
    int32_t status;
    struct reason why;
};

static inline struct proof standalone_prove(const struct secret *key,
                                            const struct standalone_application *application,
                                            const struct nonce *servers, bool by_server)
{
    struct standalone_claim claim = application->claim;
    claim.by_server = by_server;
    return proof_answer(key, &claim, sizeof claim, &application->nonce, servers);
}

/* standalone_address.c */

bool standalone_check_address(const char *server, struct reason *why);

/* The folder of a socket path, to be freed; NULL for host:port. */
char *standalone_folder(const char *server);

/* One attempt. Reading from the stream times out, until standalone_settle. From then on the stream
 * fails only if the other host is silent for `patience` seconds. */
bool standalone_call(const char *server, int *stream, struct reason *why);
void standalone_settle(int stream, int patience);

/* For a call that has been taken but not answered: whether the listener may be a stopped rank 0,
 * rather than another program. `probe` is -1 at first, and the caller closes it if it is not. */
bool standalone_may_be_stopped(const char *server, int stream, int *probe);

/* Gives a nonblocking listener. Replaces a socket file on which nobody listens. */
bool standalone_listen(const char *server, int *listener, struct reason *why);
void standalone_stop_listening(const char *server, int listener);

/* These remove the socket file of a rank 0 that was killed: long ago, or just now. */
void standalone_remove_dead(const char *server);
void standalone_remove_dying(const char *server);

bool standalone_send(int stream, enum standalone_type type, const void *payload, size_t bytes);

/* For a settled stream, and a payload that may be more than a stopped rank's kernel takes. */
void standalone_send_long(int stream, int patience, enum standalone_type type, const void *payload,
                          size_t bytes);

/* standalone_secret.c */

/* Refuses a secret that is short, is open to all users, or lies in a folder that ranks share. */
bool standalone_read_key(const struct pmi_standalone_job *job, struct secret *key,
                         struct reason *why);

/* standalone_server.c */

/* `stream` is rank 0's own, on which STANDALONE_START will come. */
bool standalone_serve(const struct pmi_standalone_job *job, const struct secret *key, int *stream,
                      struct reason *why);

/* Waits until every rank has closed its stream. */
void standalone_await_server(void);

#endif
