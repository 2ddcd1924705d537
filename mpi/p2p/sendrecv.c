/* A send and a receive in one call. The request's own transfer is the receive. */
#include <stdlib.h>

#include "calls/p2p.h"
#include "gpu/order.h"
#include "p2p/p2p.h"
#include "stuck/needs.h"

struct exchange {
    struct transfer send;
    struct data sent; /* holds its datatype */
    int unfinished;
    char copy[]; /* of a buffer that the receive replaces */
};

static void half_finished(struct transfer *transfer)
{
    struct request *request = transfer->owner;
    struct exchange *exchange = request->state;
    if (--exchange->unfinished == 0)
        request_complete(request, MPI_SUCCESS);
}

static void destroy_exchange(struct request *request)
{
    struct exchange *exchange = request->state;
    data_release(exchange->sent);
    free(exchange);
}

static void give_up_exchange(void *owner)
{
    struct request *request = owner;
    struct exchange *exchange = request->state;
    request->forsaken = true;
    transfer_cancel(&request->transfer);
    transfer_cancel(&exchange->send);
}

static void list_exchange(struct needs *needs, struct request *request)
{
    struct exchange *exchange = request->state;
    struct need need = {&request->transfer, .comm = request->comm, .give_up = give_up_exchange,
                        .owner = request};
    needs_add(needs, need);
    need.transfer = &exchange->send;
    needs_add(needs, need);
}

/* `message` has a destination. */
static int start_exchange(const struct outgoing *message, unsigned flags, bool replace,
                          struct data into, int source, int tag, struct comm *comm,
                          struct request **request)
{
    /* Only the receive is cancelled, as when the send has left at once. */
    static const struct request_ops ops = {.cancel = request_cancel_transfer,
                                           .report = receive_report,
                                           .destroy = destroy_exchange,
                                           .list_needs = list_exchange};
    gpu_order(message->data);
    gpu_order(into);
    size_t bytes = sizeof(struct exchange) + (replace ? into.bytes : 0);
    struct exchange *exchange = malloc(bytes);
    if (!exchange)
        return error_no_memory(bytes);
    int error = request_new(&ops, comm, request);
    if (error) {
        free(exchange);
        return error;
    }
    if (replace)
        data_pack(&into, 0, into.bytes, exchange->copy);
    exchange->sent = replace ? data_of_bytes(exchange->copy, into.bytes) : message->data;
    exchange->unfinished = 2;
    data_hold(exchange->sent);
    request_hold_type(*request, into);
    (*request)->state = exchange;

    struct transfer *receive = &(*request)->transfer;
    receive->finished = exchange->send.finished = half_finished;
    receive->owner = exchange->send.owner = *request;
    receive_start(receive, into, source, tag, comm);
    transfer_send(&exchange->send, message->to, message->envelope, exchange->sent, flags);
    return MPI_SUCCESS;
}

static int exchange_and_wait(const struct outgoing *message, bool replace, struct data into,
                             int source, int tag, struct comm *comm, MPI_Status *status)
{
    struct request *request;
    int error = start_exchange(message, SEND_ATTENDED | SEND_CROSSING, replace, into, source, tag,
                               comm, &request);
    return error ? error : request_wait(request, status);
}

int kith_sendrecv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, int dest,
                  int sendtag, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int source, int recvtag, struct comm *comm, MPI_Status *status)
{
    struct outgoing message =
        outgoing_of(data_of(sendbuf, sendcount, sendtype), dest, sendtag, comm);
    if (outgoing_send_now(&message))
        return kith_recv(recvbuf, recvcount, recvtype, source, recvtag, comm, status);
    return exchange_and_wait(&message, false, data_of(recvbuf, recvcount, recvtype), source,
                             recvtag, comm, status);
}

int kith_sendrecv_replace(void *buf, MPI_Count count, struct datatype *datatype, int dest,
                          int sendtag, int source, int recvtag, struct comm *comm,
                          MPI_Status *status)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, sendtag, comm);
    if (outgoing_send_now(&message))
        return kith_recv(buf, count, datatype, source, recvtag, comm, status);
    return exchange_and_wait(&message, true, message.data, source, recvtag, comm, status);
}

int kith_isendrecv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, int dest,
                   int sendtag, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                   int source, int recvtag, struct comm *comm, struct request **request)
{
    struct outgoing message =
        outgoing_of(data_of(sendbuf, sendcount, sendtype), dest, sendtag, comm);
    if (outgoing_send_now(&message))
        return kith_irecv(recvbuf, recvcount, recvtype, source, recvtag, comm, request);
    return start_exchange(&message, 0, false, data_of(recvbuf, recvcount, recvtype), source,
                          recvtag, comm, request);
}

int kith_isendrecv_replace(void *buf, MPI_Count count, struct datatype *datatype, int dest,
                           int sendtag, int source, int recvtag, struct comm *comm,
                           struct request **request)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, sendtag, comm);
    if (outgoing_send_now(&message))
        return kith_irecv(buf, count, datatype, source, recvtag, comm, request);
    return start_exchange(&message, 0, true, message.data, source, recvtag, comm, request);
}
