#include "gpu/transfer.h"

#include <sched.h>
#include <stdlib.h>

#include "gpu/copy.h"
#include "gpu/direct.h"
#include "gpu/flow.h"
#include "gpu/loan.h"
#include "gpu/move.h"
#include "p2p/channel.h"
#include "p2p/ticket.h"
#include "runtime/error.h"
#include "runtime/job.h"

struct gpu_transfer {
    struct station *station;
    struct flow flow;     /* begun with the first piece */
    enum gpu_path direct; /* how an adapter was given the buffer, or PATHS */

    /* Of a send. */
    struct loan loan;
    struct piece copy;

    /* Of a receive that borrows. */
    struct import *import;
    struct device_mark *mark;
    transfer_callback *finish;
};

struct lending_offer {
    struct offer offer;
    struct loan loan;
};

_Static_assert(sizeof(struct lending_offer) <= LINK_WHOLE_BYTES, "an offer is one packet");

bool gpu_transfers_pending;
static struct transfer_queue borrowing;

static struct gpu_transfer *begin(struct station *station)
{
    struct gpu_transfer *gpu = allocate_or_abort(sizeof *gpu);
    *gpu = (struct gpu_transfer){.station = station, .direct = PATHS};
    return gpu;
}

static bool lend(struct transfer *send)
{
    struct gpu_transfer *gpu = send->gpu;
    const struct peer *to = send->channel->peer;
    if (to == job.peers[job.rank]) {
        gpu->loan = (struct loan){.way = LOAN_OWN, .address = (uintptr_t)&send->data};
        return true;
    }
    if (!peer_is_neighbour(to) || !to->card.gpu_pid || !gpu_is_present)
        return false;
    bool takes_handles = peers_take_handles(to, job.peers[job.rank]);
    return (takes_handles && loan_in_place(&send->data, &gpu->loan)) ||
           loan_copy(gpu->station, &send->data, takes_handles, &gpu->copy, &gpu->loan);
}

bool gpu_send_begin(struct transfer *send, bool eager)
{
    send->gpu = begin(station_of(&send->data));
    if (eager && send->data.bytes <= (size_t)settings.gpu_eager_limit)
        return true;
    return !lend(send) && eager;
}

bool gpu_send_lends(const struct transfer *send)
{
    return send->gpu->loan.way != LOAN_NONE;
}

bool gpu_send_offer(struct transfer *send)
{
    struct link *link = send->channel->link;
    struct room room;
    if (!link->ops->reserve(link, sizeof(struct lending_offer), &room))
        return false;
    send->ticket = ticket_issue(send);
    send->region = NULL;
    struct packet_head head = {.envelope = send->match.link.key, .kind = PACKET_OFFER};
    struct lending_offer offer = {
        {.bytes = send->data.bytes, .ticket = send->ticket, .loan_bytes = sizeof(struct loan)},
        send->gpu->loan};
    link->ops->commit(link, &head, &room, &offer);
    return true;
}

void gpu_send_read(struct transfer *send, size_t bytes, void *piece)
{
    struct gpu_transfer *gpu = send->gpu;
    if (!gpu->flow.station)
        gpu->flow = flow_begin(gpu->station, send->data, 0, send->expected);
    struct data to = data_of_bytes(piece, bytes);
    flow_read(&gpu->flow, &to, 0, bytes);
}

void gpu_receive_begin(struct transfer *receive)
{
    const struct data *data = &receive->data;
    if (data_is_on_gpu(data))
        receive->gpu = begin(station_of(data));
    else if (receive->kernel && gpu_holds(receive->operand, NULL, data->bytes))
        receive->gpu = begin(station_at(receive->operand, NULL));
}

void gpu_receive_write(struct transfer *receive, const void *piece, size_t bytes)
{
    struct gpu_transfer *gpu = receive->gpu;
    if (!gpu->flow.station) {
        gpu->flow = flow_begin(gpu->station, receive->data, 0, receive->outcome.bytes);
        gpu->flow.kernel = receive->kernel;
        gpu->flow.operand = receive->operand;
    }
    struct data from = data_of_bytes(piece, bytes);
    flow_write(&gpu->flow, &from, 0, bytes);
}

static bool borrow_to_host(struct transfer *receive, const struct loan *loan)
{
    struct station *station = receive->kernel ? NULL : station_any();
    struct import *import = NULL;
    char *lent = station ? import_borrow(station, receive->channel->peer, loan, &import) : NULL;
    if (!lent)
        return false;
    struct data from = data_of_bytes(lent, receive->outcome.bytes);
    copy_to_host(station, &receive->data, &from);
    import_return(station, import);
    path_bytes[loan_path(loan)] += from.bytes;
    return true;
}

static bool queue_reduced(struct transfer *receive, const char *lent)
{
    struct station *station = receive->gpu->station;
    struct reduce_job work = {{lent, receive->operand},
                              {receive->data.base},
                              receive->outcome.bytes,
                              .inputs = 2,
                              .outputs = 1};
    return station_at(work.in[1], NULL) == station && station_at(work.out[0], NULL) == station &&
           combine_queue(station, receive->kernel, &work);
}

static bool borrow_to_gpu(struct transfer *receive, const struct loan *loan)
{
    struct gpu_transfer *gpu = receive->gpu;
    struct station *station = gpu->station;
    char *lent = import_borrow(station, receive->channel->peer, loan, &gpu->import);
    if (!lent || (receive->kernel && !queue_reduced(receive, lent)))
        return false;
    bool same_gpu = device_uuid_equal(&loan->gpu, &station->facts.uuid);
    if (!receive->kernel)
        move_queue(station, (struct move){&receive->data, 0, receive->outcome.bytes, lent,
                                          same_gpu ? PACKED_ON_GPU : PACKED_REACHABLE, false});
    path_bytes[loan_path(loan)] += receive->outcome.bytes;
    gpu->mark = device_mark(station->device);
    /* No packet names the ticket, but it keeps the job from ending before the copy has. */
    receive->ticket = ticket_issue(receive);
    queue_append(&borrowing, receive);
    gpu_transfers_pending = true;
    return true;
}

bool gpu_receive_borrow(struct transfer *receive, const void *raw_loan, transfer_callback *finish)
{
    struct loan loan;
    memcpy(&loan, raw_loan, sizeof loan);
    if (loan.way == LOAN_OWN) {
        if (receive->kernel)
            return false;
        gpu_copy(&receive->data, (const struct data *)(uintptr_t)loan.address);
    } else if (receive->gpu) {
        receive->gpu->finish = finish;
        return borrow_to_gpu(receive, &loan);
    } else if (!borrow_to_host(receive, &loan)) {
        return false;
    }
    finish(receive);
    return true;
}

void gpu_transfers_poll(void)
{
    struct transfer *receive;
    while ((receive = borrowing.first) &&
           device_has_passed(receive->gpu->station->device, receive->gpu->mark)) {
        queue_remove(&borrowing, receive);
        ticket_end(receive->ticket);
        /* First, so that a sender that then frees its buffer gets the memory back. */
        import_return(receive->gpu->station, receive->gpu->import);
        receive->gpu->import = NULL;
        receive->gpu->finish(receive);
    }
    gpu_transfers_pending = borrowing.first != NULL;
    for (struct station *station = stations; station; station = station->next)
        gpu_transfers_pending |= stream_waits_poll(station);
    if (gpu_transfers_pending && job.crowded)
        sched_yield();
}

struct region *gpu_transfer_region(const struct transfer *transfer, size_t bytes)
{
    const struct data *data = &transfer->data;
    return data->type ? NULL : direct_region(data->base, bytes, &transfer->gpu->direct);
}

void gpu_transfer_end(struct transfer *transfer)
{
    struct gpu_transfer *gpu = transfer->gpu;
    if (gpu->direct != PATHS && !gpu->flow.station && transfer->outcome.bytes) {
        device_flush_rdma(gpu->station->device);
        path_bytes[gpu->direct] += transfer->outcome.bytes;
    }
    flow_end(&gpu->flow);
    pool_give(&gpu->copy);
    import_return(gpu->station, gpu->import);
    free(gpu);
    transfer->gpu = NULL;
}
