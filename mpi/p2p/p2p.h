/* What the point-to-point calls share: their arguments, in the protocol's terms. */
#ifndef KITH_P2P_H
#define KITH_P2P_H

#include "p2p/request.h"
#include "p2p/status.h"

struct outgoing {
    struct peer *to; /* NULL for MPI_PROC_NULL */
    struct envelope envelope;
    struct data data;
};

static inline struct outgoing outgoing_of(struct data data, int dest, int tag,
                                          const struct comm *comm)
{
    struct peer *to = dest == MPI_PROC_NULL ? NULL : comm->peers[dest];
    return (struct outgoing){to, {comm->context, comm->rank, tag}, data};
}

/* Returns false, having done nothing, if the message needs a transfer. */
static inline bool outgoing_send_now(const struct outgoing *message)
{
    return !message->to || transfer_send_now(message->to, message->envelope, message->data);
}

/* `source` is not MPI_PROC_NULL. */
static inline struct envelope envelope_wanted(int source, int tag, const struct comm *comm)
{
    return (struct envelope){comm->context, source == MPI_ANY_SOURCE ? MATCH_ANY : source,
                             tag == MPI_ANY_TAG ? MATCH_ANY : tag};
}

/* Another thread may free the datatype of a call that waits. */
static inline void data_hold(struct data data)
{
    if (data.type)
        object_hold(&data.type->object);
}

static inline void data_release(struct data data)
{
    if (data.type)
        datatype_release(data.type);
}

/* For a receive from MPI_PROC_NULL: ends `transfer` as the protocol would, callback included. */
void receive_from_nobody(struct transfer *transfer);

/* Starts a receive from any source, MPI_PROC_NULL included. */
static inline void receive_start(struct transfer *transfer, struct data data, int source, int tag,
                                 const struct comm *comm)
{
    if (unlikely(source == MPI_PROC_NULL))
        receive_from_nobody(transfer);
    else
        transfer_receive(transfer, envelope_wanted(source, tag, comm), data);
}

/* The `report` of a request whose own transfer is a receive. */
int receive_report(struct request *request, MPI_Status *status);

extern const struct request_ops receive_ops, send_ops;

#endif
