/* Probes, and the receives of messages that a matching probe has claimed. */
#include "calls/p2p.h"
#include "gpu/order.h"
#include "p2p/p2p.h"
#include "runtime/check.h"
#include "stuck/wait.h"

struct message {
    struct object object;
    struct comm *comm; /* holds a reference */
    struct arrival *arrival;
};

static int claim(struct arrival *arrival, struct comm *comm, MPI_Message *handle)
{
    struct message *message = object_new_raw(KIND_MESSAGE, sizeof *message);
    if (!message)
        return error_no_memory(sizeof *message);
    arrival_claim(arrival);
    comm_hold(comm);
    message->comm = comm;
    message->arrival = arrival;
    *handle = (MPI_Message)message->object.handle;
    return MPI_SUCCESS;
}

/* Stores NULL if there is none. */
static int seek(bool block, struct envelope wanted, const struct comm *comm,
                struct outcome *outcome, struct arrival **arrival)
{
    *arrival = arrival_find(wanted, outcome);
    if (!*arrival && !block) {
        progress_test();
        *arrival = arrival_find(wanted, outcome);
    }
    if (*arrival || !block)
        return MPI_SUCCESS;
    struct wait wait = {0};
    for (; !*arrival && !wait.error; *arrival = arrival_find(wanted, outcome))
        wait_turn(&wait, needs_of_one, &(struct need){.wanted = &wanted, .comm = comm});
    return wait.error;
}

/* Claims what it finds, unless `message` is NULL. */
static int probe(bool block, int source, int tag, struct comm *comm, int *flag,
                 MPI_Message *message, MPI_Status *status)
{
    bool nobody = source == MPI_PROC_NULL;
    struct outcome outcome = outcome_of_nobody();
    struct arrival *arrival = NULL;
    int error = nobody ? MPI_SUCCESS
                       : seek(block, envelope_wanted(source, tag, comm), comm, &outcome, &arrival);
    if (error)
        return error;
    *flag = nobody || arrival;
    if (*flag)
        status_set(status, outcome.source, outcome.tag, outcome.sent_bytes, false);
    if (message && arrival)
        return claim(arrival, comm, message);
    if (message)
        *message = nobody ? MPI_MESSAGE_NO_PROC : MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
}

int kith_probe(int source, int tag, struct comm *comm, MPI_Status *status)
{
    int flag;
    return probe(true, source, tag, comm, &flag, NULL, status);
}

int kith_iprobe(int source, int tag, struct comm *comm, int *flag, MPI_Status *status)
{
    return probe(false, source, tag, comm, flag, NULL, status);
}

int kith_mprobe(int source, int tag, struct comm *comm, MPI_Message *message, MPI_Status *status)
{
    int flag;
    return probe(true, source, tag, comm, &flag, message, status);
}

int kith_improbe(int source, int tag, struct comm *comm, int *flag, MPI_Message *message,
                 MPI_Status *status)
{
    return probe(false, source, tag, comm, flag, message, status);
}

int kith_imrecv(void *buf, MPI_Count count, struct datatype *datatype, MPI_Message *message,
                struct request **request)
{
    struct message *claimed = object_find(KIND_MESSAGE, (intptr_t)*message);
    if (!claimed && *message != MPI_MESSAGE_NO_PROC)
        return check_handle(NULL, KIND_MESSAGE, (intptr_t)*message, "message");
    struct data data = data_of(buf, count, datatype);
    gpu_order(data);
    int error = request_new(&receive_ops, claimed ? claimed->comm : NULL, request);
    if (error)
        return error;
    *message = MPI_MESSAGE_NULL;
    if (!claimed) {
        receive_from_nobody(request_transfer(*request));
        return MPI_SUCCESS;
    }
    request_hold_type(*request, data);
    transfer_receive_arrival(request_transfer(*request), claimed->arrival, data);
    comm_release(claimed->comm);
    object_free(KIND_MESSAGE, &claimed->object);
    return MPI_SUCCESS;
}

int kith_mrecv(void *buf, MPI_Count count, struct datatype *datatype, MPI_Message *message,
               MPI_Status *status)
{
    struct request *request;
    int error = kith_imrecv(buf, count, datatype, message, &request);
    return error ? error : request_wait(request, status);
}
