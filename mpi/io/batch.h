/* Messages among a file's ranks that are started together and awaited together. */
#ifndef KITH_BATCH_H
#define KITH_BATCH_H

#include <stdlib.h>

#include "comm/comm.h"
#include "p2p/transfer.h"
#include "stuck/wait.h"

enum batch_tag { TAG_LIST, TAG_DATA };

struct batch {
    struct comm *comm;
    enum batch_tag tag;
    struct transfer *transfers;
    size_t count;
};

static inline struct batch batch_new(struct comm *comm, enum batch_tag tag, size_t capacity)
{
    return (struct batch){comm, tag, allocate_or_abort(capacity * sizeof(struct transfer)), 0};
}

static inline struct transfer *batch_next(struct batch *batch)
{
    batch->transfers[batch->count].finished = NULL;
    return &batch->transfers[batch->count++];
}

static inline void batch_send(struct batch *batch, int to, const void *buffer, size_t bytes,
                              unsigned flags)
{
    const struct comm *comm = batch->comm;
    transfer_send(batch_next(batch), comm->peers[to],
                  (struct envelope){comm->context, comm->rank, batch->tag},
                  data_of_bytes(buffer, bytes), flags);
}

static inline void batch_receive(struct batch *batch, int from, void *buffer, size_t bytes)
{
    transfer_receive(batch_next(batch), (struct envelope){batch->comm->context, from, batch->tag},
                     data_of_bytes(buffer, bytes));
}

/* Whether all messages are done, which leaves the batch empty. Makes no progress. */
static inline bool batch_test(struct batch *batch)
{
    while (batch->count && batch->transfers[batch->count - 1].done)
        batch->count--;
    return batch->count == 0;
}

/* Leaves the batch empty. */
static inline void batch_wait(struct batch *batch)
{
    while (batch->count)
        wait_for_need((struct need){&batch->transfers[--batch->count], .comm = batch->comm,
                                    .purpose = FOR_FILE});
}

static inline void batch_free(struct batch *batch)
{
    free(batch->transfers);
}

#endif
