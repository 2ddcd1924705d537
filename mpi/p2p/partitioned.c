/* Partitioned communication.
 *
 * When it is made, a send introduces itself in a context of its own, so sends and receives pair in
 * the order of their making and never meet ordinary messages. The introduction names a stream. In
 * each round, the stream carries the buffer from start to end, one message at a time, each holding
 * as many of the next partitions as are ready. The receiver only counts bytes, so its partitions
 * may have any other size. Once all are ready, the rest follows at once, since a sender that then
 * finalizes says that it will start no more messages. An empty buffer is one empty message, sent
 * when all of it is ready. */
#include <stdlib.h>

#include "calls/p2p.h"
#include "gpu/order.h"
#include "p2p/p2p.h"
#include "p2p/protocol.h"
#include "runtime/check.h"
#include "runtime/progress.h"
#include "stuck/needs.h"

#define INTRODUCTIONS(comm) ((comm)->context ^ UINT64_C(1) << 63)
#define STREAMS(comm) (INTRODUCTIONS(comm) + 1)

struct terms {
    uint64_t bytes;
    int64_t stream; /* the tag of its messages */
};

/* Outlives a request that is freed early, so that later ones still pair in order. */
struct introduction {
    struct transfer transfer; /* its owner is the request, or NULL */
    struct terms terms;
};

struct partitioned {
    struct request *request;
    struct introduction *introduction; /* NULL if the other rank is MPI_PROC_NULL */
    struct task step;
    bool moving; /* a message is under way, or the step is scheduled */
    bool begun;  /* this round has had a message */
    int rank, tag, partitions;
    struct data data;
    size_t partition_bytes;
    size_t moved;

    char *staging; /* of a receive that cannot take the stream in place */

    MPI_Aint partition_extent; /* of a send, as are the rest */
    int sent;                  /* how many partitions have been given to the protocol */
    int ready_count;
    struct transfer rest; /* the last message, if it starts while another is under way */
    bool ready[];
};

static void schedule_step(struct partitioned *state)
{
    state->moving = true;
    progress_schedule(&state->step);
}

/* Takes the next partitions that are ready. */
static struct data next_run(struct partitioned *state)
{
    int first = state->sent;
    while (state->sent < state->partitions && state->ready[state->sent])
        state->sent++;
    return (struct data){state->data.base + first * state->partition_extent, state->data.type,
                         (size_t)(state->sent - first) * state->partition_bytes};
}

static void send_run(const struct partitioned *state, struct transfer *transfer, struct data run)
{
    const struct comm *comm = state->request->comm;
    struct envelope envelope = {STREAMS(comm), comm->rank,
                                (int32_t)state->introduction->terms.stream};
    transfer_send(transfer, comm->peers[state->rank], envelope, run, 0);
}

static void send_ready(struct task *step)
{
    struct partitioned *state = container_of(step, struct partitioned, step);
    struct data run = next_run(state);
    bool ends_empty = !state->begun && state->sent == state->partitions;
    state->moving = (run.bytes > 0 || ends_empty) && state->introduction;
    if (state->moving) {
        state->begun = true;
        send_run(state, &state->request->transfer, run);
    } else if (state->sent == state->partitions && state->rest.done) {
        request_complete(state->request, MPI_SUCCESS);
    }
}

static void run_sent(struct transfer *transfer)
{
    schedule_step(transfer->owner);
}

static void rest_sent(struct transfer *transfer)
{
    struct partitioned *state = container_of(transfer, struct partitioned, rest);
    if (!state->moving)
        schedule_step(state);
}

static int start_send(struct request *request)
{
    struct partitioned *state = request->state;
    memset(state->ready, 0, (size_t)state->partitions * sizeof *state->ready);
    state->sent = state->ready_count = 0;
    state->begun = false;
    send_ready(&state->step);
    return MPI_SUCCESS;
}

static void receive_next(struct task *step)
{
    struct partitioned *state = container_of(step, struct partitioned, step);
    struct request *request = state->request;
    const struct terms *terms = &state->introduction->terms;
    state->moving = state->moved < terms->bytes || !state->begun;
    state->begun = true;
    if (!state->moving) {
        request_complete(request, MPI_SUCCESS);
        return;
    }
    if (!state->staging && (state->data.type || terms->bytes > state->data.bytes))
        state->staging = allocate_or_abort(terms->bytes);
    char *base = state->staging ? state->staging : state->data.base;
    struct envelope wanted = {STREAMS(request->comm), state->rank, (int32_t)terms->stream};
    transfer_receive(&request->transfer, wanted,
                     data_of_bytes(base + state->moved, terms->bytes - state->moved));
}

static void run_received(struct transfer *transfer)
{
    struct partitioned *state = transfer->owner;
    size_t bytes = transfer->outcome.bytes;
    if (state->staging && state->moved < state->data.bytes)
        data_unpack(&state->data, state->moved, size_min(bytes, state->data.bytes - state->moved),
                    state->staging + state->moved);
    state->moved += bytes;
    schedule_step(state);
}

/* Spares other programs the search in partitioned_will_take. */
static bool has_received;

static int start_receive(struct request *request)
{
    struct partitioned *state = request->state;
    has_received = true;
    state->moved = 0;
    state->begun = false;
    if (!state->introduction)
        request_complete(request, MPI_SUCCESS);
    else if (state->introduction->transfer.done)
        receive_next(&state->step);
    return MPI_SUCCESS;
}

static void order_receive(struct request *request)
{
    const struct partitioned *state = request->state;
    gpu_order(state->data);
}

static int report_receive(struct request *request, MPI_Status *status)
{
    const struct partitioned *state = request->state;
    struct outcome outcome = outcome_of_nobody();
    if (state->introduction)
        outcome = (struct outcome){state->rank, state->tag,
                                   size_min(state->moved, state->data.bytes), state->moved};
    return status_set_received(status, &outcome);
}

static void destroy_partitioned(struct request *request)
{
    struct partitioned *state = request->state;
    if (state->introduction && !state->introduction->transfer.done)
        state->introduction->transfer.owner = NULL;
    else
        free(state->introduction);
    free(state->staging);
    free(state);
}

static void list_partitioned(struct needs *needs, struct request *request)
{
    struct partitioned *state = request->state;
    if (!state->introduction)
        return;
    needs_add(needs,
              (struct need){&state->introduction->transfer, .comm = request->comm, .fatal = true});
    /* The receiver cannot say whether it wants a stream before it has the introduction. */
    if (!state->introduction->transfer.done && !needs->for_report)
        return;
    needs_add(needs, (struct need){&request->transfer, .comm = request->comm, .purpose = FOR_STREAM,
                                   .fatal = true});
    needs_add(needs, (struct need){&state->rest, .comm = request->comm, .purpose = FOR_STREAM,
                                   .fatal = true});
}

static const struct request_ops partitioned_send_ops = {
    .start = start_send, .destroy = destroy_partitioned, .list_needs = list_partitioned};
static const struct request_ops partitioned_receive_ops = {.start = start_receive,
                                                           .order = order_receive,
                                                           .report = report_receive,
                                                           .destroy = destroy_partitioned,
                                                           .list_needs = list_partitioned};

bool partitioned_will_take(struct envelope message)
{
    for (uint32_t i = 0; has_received && i < object_pools[KIND_REQUEST].used; i++) {
        const struct request *request =
            object_find(KIND_REQUEST, object_at(KIND_REQUEST, i)->handle);
        if (!request || request->ops != &partitioned_receive_ops || !request->active ||
            request->complete)
            continue;
        const struct partitioned *state = request->state;
        if (state->introduction && state->introduction->transfer.done &&
            message.context == STREAMS(request->comm) && message.source == state->rank &&
            message.tag == (int32_t)state->introduction->terms.stream)
            return true;
    }
    return false;
}

static void introduced(struct transfer *transfer)
{
    struct request *request = transfer->owner;
    if (!request)
        free(container_of(transfer, struct introduction, transfer));
    else if (request->active && request->ops == &partitioned_receive_ops)
        schedule_step(request->state);
}

static int introduce(struct partitioned *state)
{
    static uint32_t streams_made;
    struct introduction *introduction = malloc(sizeof *introduction);
    if (!introduction)
        return error_no_memory(sizeof *introduction);
    state->introduction = introduction;
    introduction->transfer.finished = introduced;
    introduction->transfer.owner = state->request;
    const struct comm *comm = state->request->comm;
    struct data terms = data_of_bytes(&introduction->terms, sizeof introduction->terms);
    if (state->request->ops == &partitioned_receive_ops) {
        transfer_receive(&introduction->transfer,
                         (struct envelope){INTRODUCTIONS(comm), state->rank, state->tag}, terms);
        return MPI_SUCCESS;
    }
    introduction->terms = (struct terms){state->data.bytes, streams_made++ & INT_MAX};
    transfer_send(&introduction->transfer, comm->peers[state->rank],
                  (struct envelope){INTRODUCTIONS(comm), comm->rank, state->tag}, terms, 0);
    return MPI_SUCCESS;
}

static int check_partitioned_buffer(const void *buf, int partitions, MPI_Count count,
                                    const struct datatype *datatype)
{
    MPI_Count total;
    int error = check_count(count, "count");
    if (error)
        return error;
    if (__builtin_mul_overflow(count, partitions, &total))
        return error_raise(MPI_ERR_COUNT, "partitions times count overflows");
    return check_buffer(buf, total, datatype, "buf");
}

static int prepare(bool sending, const void *buf, int partitions, MPI_Count count,
                   struct datatype *datatype, int rank, int tag, struct comm *comm,
                   struct request **made)
{
    struct request *request;
    size_t bytes = sizeof(struct partitioned) + (sending ? (size_t)partitions * sizeof(bool) : 0);
    const struct request_ops *ops = sending ? &partitioned_send_ops : &partitioned_receive_ops;
    int error = check_partitioned_buffer(buf, partitions, count, datatype);
    if (error || (error = request_new_with_state(ops, comm, bytes, &request)))
        return error;
    struct partitioned *state = request->state;
    state->request = request;
    state->step.run = sending ? send_ready : receive_next;
    state->rank = rank;
    state->tag = tag;
    state->partitions = partitions;
    state->data = data_of(buf, partitions * count, datatype);
    state->partition_bytes = (size_t)count * (size_t)datatype->size;
    state->partition_extent = (MPI_Aint)(count * datatype->extent);
    request_hold_type(request, state->data);
    request->transfer.finished = sending ? run_sent : run_received;
    request->transfer.owner = state;
    request->transfer.done = state->rest.done = true;
    state->rest.finished = rest_sent;
    if (rank != MPI_PROC_NULL && (error = introduce(state))) {
        request_destroy(request);
        return error;
    }
    *made = request;
    return MPI_SUCCESS;
}

int kith_psend_init(const void *buf, int partitions, MPI_Count count, struct datatype *datatype,
                    int dest, int tag, struct comm *comm, struct info *info,
                    struct request **request)
{
    (void)info;
    return prepare(true, buf, partitions, count, datatype, dest, tag, comm, request);
}

int kith_precv_init(void *buf, int partitions, MPI_Count count, struct datatype *datatype, int dest,
                    int tag, struct comm *comm, struct info *info, struct request **request)
{
    (void)info;
    return prepare(false, buf, partitions, count, datatype, dest, tag, comm, request);
}

static int check_partition(const struct partitioned *state, int partition)
{
    if (partition < 0 || partition >= state->partitions)
        return error_raise(MPI_ERR_ARG, "partition is %d, but the partitions are 0 to %d",
                           partition, state->partitions - 1);
    return MPI_SUCCESS;
}

static int mark_ready(struct partitioned *state, int partition)
{
    int error = check_partition(state, partition);
    if (error)
        return error;
    if (state->ready[partition])
        return error_raise(MPI_ERR_REQUEST, "partition %d is already ready", partition);
    state->ready[partition] = true;
    return MPI_SUCCESS;
}

/* Marks list[low] to list[high], or without a list low to high: all of them, or none. */
static int make_ready(struct request *request, const int *list, int low, int high)
{
    if (request->ops != &partitioned_send_ops || !request->active)
        return request_blame(
            request, error_raise(MPI_ERR_REQUEST, "request is not an active partitioned send"));
    struct partitioned *state = request->state;
    gpu_order(state->data);
    for (int i = low; i <= high; i++) {
        int error = mark_ready(state, list ? list[i] : i);
        if (!error)
            continue;
        while (i-- > low)
            state->ready[list ? list[i] : i] = false;
        return request_blame(request, error);
    }
    state->ready_count += high - low + 1;
    if (!state->moving)
        send_ready(&state->step);
    else if (state->ready_count == state->partitions && state->sent < state->partitions)
        send_run(state, &state->rest, next_run(state));
    /* The earlier run may have left by now, and the caller may not be back for long. */
    progress_test();
    return MPI_SUCCESS;
}

int kith_pready(int partition, struct request *request)
{
    return make_ready(request, NULL, partition, partition);
}

int kith_pready_range(int partition_low, int partition_high, struct request *request)
{
    if (partition_low > partition_high)
        return request_blame(request,
                             error_raise(MPI_ERR_ARG, "partition_low is above partition_high"));
    return make_ready(request, NULL, partition_low, partition_high);
}

int kith_pready_list(int length, const int array_of_partitions[], struct request *request)
{
    int error = check_length(length, "length");
    if (error || (error = check_present(array_of_partitions || !length, "array_of_partitions")))
        return request_blame(request, error);
    return make_ready(request, array_of_partitions, 0, length - 1);
}

static bool has_arrived(const struct request *request, int partition)
{
    const struct partitioned *state = request->state;
    size_t end = ((size_t)partition + 1) * state->partition_bytes;
    return !request->active || request->complete || (end > 0 && state->moved >= end);
}

int kith_parrived(MPI_Request request, int partition, int *flag)
{
    if (request == MPI_REQUEST_NULL) {
        *flag = true;
        return MPI_SUCCESS;
    }
    const struct request *found = request_find(request);
    int error = check_handle(found, KIND_REQUEST, (intptr_t)request, "request");
    if (error)
        return error;
    if (found->ops != &partitioned_receive_ops)
        error = error_raise(MPI_ERR_REQUEST, "request is not a partitioned receive");
    if (error || (error = check_partition(found->state, partition)))
        return request_blame(found, error);
    if (!has_arrived(found, partition))
        progress_test();
    *flag = has_arrived(found, partition);
    return MPI_SUCCESS;
}
