/* Sends in every mode: blocking, nonblocking and persistent. */
#include <stdlib.h>

#include "calls/p2p.h"
#include "gpu/order.h"
#include "p2p/bsend.h"
#include "p2p/p2p.h"
#include "stuck/wait.h"

enum mode { STANDARD, SYNCHRONOUS, BUFFERED };

/* The state of a persistent or buffered send. */
struct prepared_send {
    struct outgoing message;
    enum mode mode;
    struct parcel *parcel; /* of a buffered one; may be NULL */
};

__attribute__((noinline)) static int send_and_wait(const struct outgoing *message, unsigned flags)
{
    struct transfer transfer;
    transfer.finished = NULL;
    gpu_order(message->data);
    data_hold(message->data);
    transfer_send(&transfer, message->to, message->envelope, message->data, flags | SEND_ATTENDED);
    int error = wait_for_message(&transfer);
    data_release(message->data);
    return error;
}

ALWAYS_INLINE int kith_send(const void *buf, MPI_Count count, struct datatype *datatype, int dest,
                            int tag, struct comm *comm)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, tag, comm);
    return outgoing_send_now(&message) ? MPI_SUCCESS : send_and_wait(&message, 0);
}

int kith_ssend(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
               struct comm *comm)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, tag, comm);
    return message.to ? send_and_wait(&message, SEND_SYNCHRONOUS) : MPI_SUCCESS;
}

int kith_bsend(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
               struct comm *comm)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, tag, comm);
    gpu_order(message.data);
    return bsend_message(comm, &message, NULL);
}

static int report_send(struct request *request, MPI_Status *status)
{
    abi_status_set(status, 0, request->transfer.cancelled);
    return MPI_SUCCESS;
}

static int cancel_send(struct request *request)
{
    if (request->active && !request->complete)
        transfer_cancel(&request->transfer);
    else if (request->active && transfer_recall(request_transfer(request)))
        request->complete = false;
    return MPI_SUCCESS;
}

const struct request_ops send_ops = {
    .cancel = cancel_send, .report = report_send, .list_needs = request_list_transfer};

static void complete_as_sent(struct request *request, const struct outgoing *message)
{
    request->complete = true;
    transfer_note_sent(&request->transfer, message->to, message->envelope);
}

__attribute__((noinline)) static int send_with_request(const struct outgoing *message,
                                                       unsigned flags, struct comm *comm,
                                                       struct request **request)
{
    gpu_order(message->data);
    int error = request_new(&send_ops, comm, request);
    if (error)
        return error;
    request_hold_type(*request, message->data);
    transfer_send(request_transfer(*request), message->to, message->envelope, message->data, flags);
    return MPI_SUCCESS;
}

ALWAYS_INLINE int kith_isend(const void *buf, MPI_Count count, struct datatype *datatype, int dest,
                             int tag, struct comm *comm, struct request **request)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, tag, comm);
    if (!outgoing_send_now(&message))
        return send_with_request(&message, 0, comm, request);
    int error = request_new(&send_ops, NULL, request);
    if (likely(!error))
        complete_as_sent(*request, &message);
    return error;
}

int kith_issend(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
                struct comm *comm, struct request **request)
{
    struct outgoing message = outgoing_of(data_of(buf, count, datatype), dest, tag, comm);
    if (!message.to)
        return request_new_complete(request);
    return send_with_request(&message, SEND_SYNCHRONOUS, comm, request);
}

static int start_buffered(struct request *request)
{
    struct prepared_send *send = request->state;
    bsend_release(send->parcel);
    int error = bsend_message(request->comm, &send->message, &send->parcel);
    if (!error)
        complete_as_sent(request, &send->message);
    return error;
}

static int start_send(struct request *request)
{
    const struct prepared_send *send = request->state;
    const struct outgoing *message = &send->message;
    if (send->mode == BUFFERED)
        return start_buffered(request);
    if (send->mode == SYNCHRONOUS ? !message->to : outgoing_send_now(message))
        complete_as_sent(request, message);
    else
        transfer_send(request_transfer(request), message->to, message->envelope, message->data,
                      send->mode == SYNCHRONOUS ? SEND_SYNCHRONOUS : 0);
    return MPI_SUCCESS;
}

static void order_send(struct request *request)
{
    const struct prepared_send *send = request->state;
    gpu_order(send->message.data);
}

static int cancel_prepared(struct request *request)
{
    const struct prepared_send *send = request->state;
    if (!send->parcel)
        return cancel_send(request);
    if (request->active)
        bsend_cancel(send->parcel, request);
    return MPI_SUCCESS;
}

static void destroy_prepared(struct request *request)
{
    struct prepared_send *send = request->state;
    bsend_release(send->parcel);
    free(send);
}

int kith_ibsend(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
                struct comm *comm, struct request **request)
{
    static const struct request_ops ops = {
        .cancel = cancel_prepared, .report = report_send, .destroy = destroy_prepared};
    struct data data = data_of(buf, count, datatype);
    gpu_order(data);
    struct request *made;
    int error = request_new_with_state(&ops, comm, sizeof(struct prepared_send), &made);
    if (error)
        return error;
    *(struct prepared_send *)made->state =
        (struct prepared_send){outgoing_of(data, dest, tag, comm), BUFFERED, NULL};
    error = start_buffered(made);
    if (error)
        request_destroy(made);
    else
        *request = made;
    return error;
}

static void list_prepared(struct needs *needs, struct request *request)
{
    const struct prepared_send *send = request->state;
    if (!send->parcel)
        request_list_transfer(needs, request);
}

static int prepare_send(enum mode mode, struct data data, int dest, int tag, struct comm *comm,
                        struct request **request)
{
    static const struct request_ops ops = {.start = start_send,
                                           .order = order_send,
                                           .cancel = cancel_prepared,
                                           .report = report_send,
                                           .destroy = destroy_prepared,
                                           .list_needs = list_prepared};
    int error = request_new_with_state(&ops, comm, sizeof(struct prepared_send), request);
    if (error)
        return error;
    request_hold_type(*request, data);
    *(struct prepared_send *)(*request)->state =
        (struct prepared_send){outgoing_of(data, dest, tag, comm), mode, NULL};
    return MPI_SUCCESS;
}

int kith_send_init(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
                   struct comm *comm, struct request **request)
{
    return prepare_send(STANDARD, data_of(buf, count, datatype), dest, tag, comm, request);
}

int kith_ssend_init(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
                    struct comm *comm, struct request **request)
{
    return prepare_send(SYNCHRONOUS, data_of(buf, count, datatype), dest, tag, comm, request);
}

int kith_bsend_init(const void *buf, MPI_Count count, struct datatype *datatype, int dest, int tag,
                    struct comm *comm, struct request **request)
{
    return prepare_send(BUFFERED, data_of(buf, count, datatype), dest, tag, comm, request);
}
