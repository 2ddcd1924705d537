/* Receives: blocking, nonblocking and persistent. */
#include "calls/p2p.h"
#include "gpu/order.h"
#include "p2p/p2p.h"
#include "stuck/wait.h"

struct persistent_receive {
    struct data data;
    int source, tag;
};

void receive_from_nobody(struct transfer *transfer)
{
    transfer->done = true;
    transfer->cancelled = false;
    transfer->outcome = outcome_of_nobody();
    if (transfer->finished)
        transfer->finished(transfer);
}

__attribute__((noinline)) static int receive_and_wait(struct data data, int source, int tag,
                                                      const struct comm *comm, MPI_Status *status)
{
    struct transfer transfer;
    transfer.finished = NULL;
    gpu_order(data);
    data_hold(data);
    receive_start(&transfer, data, source, tag, comm);
    int error = wait_for_message(&transfer);
    data_release(data);
    return error ? error : status_set_received(status, &transfer.outcome);
}

ALWAYS_INLINE int kith_recv(void *buf, MPI_Count count, struct datatype *datatype, int source,
                            int tag, struct comm *comm, MPI_Status *status)
{
    struct data data = data_of(buf, count, datatype);
    struct outcome outcome;
    if (source >= 0 && transfer_receive_now(comm->peers[source], envelope_wanted(source, tag, comm),
                                            data, &outcome))
        return status_set_received(status, &outcome);
    return receive_and_wait(data, source, tag, comm, status);
}

int receive_report(struct request *request, MPI_Status *status)
{
    if (likely(!request->transfer.cancelled))
        return status_set_received(status, &request->transfer.outcome);
    abi_status_set(status, 0, true);
    return MPI_SUCCESS;
}

const struct request_ops receive_ops = {.cancel = request_cancel_transfer,
                                        .report = receive_report,
                                        .list_needs = request_list_transfer};

ALWAYS_INLINE int kith_irecv(void *buf, MPI_Count count, struct datatype *datatype, int source,
                             int tag, struct comm *comm, struct request **request)
{
    struct data data = data_of(buf, count, datatype);
    gpu_order(data);
    int error = request_new(&receive_ops, comm, request);
    if (error)
        return error;
    request_hold_type(*request, data);
    receive_start(request_transfer(*request), data, source, tag, comm);
    return MPI_SUCCESS;
}

static int start_receive(struct request *request)
{
    const struct persistent_receive *receive = request->state;
    receive_start(request_transfer(request), receive->data, receive->source, receive->tag,
                  request->comm);
    return MPI_SUCCESS;
}

static void order_receive(struct request *request)
{
    const struct persistent_receive *receive = request->state;
    gpu_order(receive->data);
}

int kith_recv_init(void *buf, MPI_Count count, struct datatype *datatype, int source, int tag,
                   struct comm *comm, struct request **request)
{
    static const struct request_ops ops = {.start = start_receive,
                                           .order = order_receive,
                                           .cancel = request_cancel_transfer,
                                           .report = receive_report,
                                           .destroy = request_free_state,
                                           .list_needs = request_list_transfer};
    int error = request_new_with_state(&ops, comm, sizeof(struct persistent_receive), request);
    if (error)
        return error;
    struct data data = data_of(buf, count, datatype);
    request_hold_type(*request, data);
    *(struct persistent_receive *)(*request)->state =
        (struct persistent_receive){data, source, tag};
    return MPI_SUCCESS;
}
