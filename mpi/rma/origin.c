#include "rma/origin.h"

#include <stdlib.h>

#include "rma/errand.h"
#include "rma/exposure.h"
#include "rma/order.h"

enum {
    ACCESS_COST = 1024,       /* the records of an access, on the side that has more */
    LEAST_BACKLOG = 64 << 10, /* below this, round trips would take most of the time */
    MOST_BACKLOG = 64 << 20,
    PENDING_WITHOUT_HELP = 64, /* with more transfers waiting, each access helps them along */
};

static struct errand_terms terms_for(struct win *win, int rank, enum win_tag tag)
{
    win_unsettle(win, rank);
    return (struct errand_terms){.rank = rank, .tag = tag, .pending = &win->targets[rank].pending};
}

static void expect_answer(struct win *win, int rank, struct data into, struct request *request)
{
    struct errand_terms terms = terms_for(win, rank, TAG_ANSWER);
    terms.request = request;
    terms.cut_short = &win->targets[rank].refused;
    errand_receive(win, terms, into);
}

static void send_packet(struct win *win, int rank, const struct order *order,
                        const void *description, const struct data *sent)
{
    struct order_packet packet;
    size_t used = 0;
    packet.order = *order;
    if (description && order_holds_description(order)) {
        used = order->description_bytes;
        memcpy(packet.rest, description, used);
    }
    if (order_holds_data(order)) {
        data_pack(sent, 0, sent->bytes, packet.rest + used);
        used += sent->bytes;
    }
    errand_send_copy(win, terms_for(win, rank, TAG_PACKET), &packet, sizeof *order + used);
}

/* What either side copies. Other data stays in the program's buffers, or is bounded by credit. */
static size_t copied_bytes(const struct order *order)
{
    return order->description_bytes + (order_holds_data(order) ? order->sent_bytes : 0) +
           (order->fetches && order->action != ACTION_GET ? order->bytes : 0);
}

static int send_by_packets(struct win *win, int rank, const struct access *access,
                           struct request *request)
{
    void *description = NULL;
    size_t description_bytes = 0;
    int error = access->there.type
                    ? datatype_export(access->there.type, &description, &description_bytes)
                    : MPI_SUCCESS;
    if (error)
        return error;
    struct order order = {.action = (uint8_t)access->action,
                          .operation = (uint8_t)access->operation,
                          .basic = (uint8_t)datatype_number(access->basic),
                          .fetches = access->fetched.bytes > 0,
                          .offset =
                              (uintptr_t)access->there.base - (uintptr_t)win->targets[rank].base,
                          .bytes = access->there.bytes,
                          .description_bytes = description_bytes,
                          .sent_bytes = access->sent.bytes};
    if (order.fetches) {
        /* The answer shows that the target has all that was sent. */
        expect_answer(win, rank, access->fetched, request);
        request = NULL;
    } else {
        win->targets[rank].unconfirmed = true;
    }
    send_packet(win, rank, &order, description, &access->sent);

    struct errand_terms body = terms_for(win, rank, TAG_BODY);
    if (!order_holds_description(&order))
        errand_send_copy(win, body, description, description_bytes);
    free(description);
    body.request = request;
    if (!order_holds_data(&order))
        errand_send(win, body, access->sent);
    else if (request)
        request_complete(request, MPI_SUCCESS);
    win->targets[rank].backlog += copied_bytes(&order);
    return MPI_SUCCESS;
}

static void await_transfers(struct target *target)
{
    errands_await(&target->pending);
    if (!target->unconfirmed)
        target->backlog = 0;
}

/* Only an answer shows that the target no longer holds the earlier orders either. The access that
 * crosses the limit does not wait, so one large access never does. */
int origin_send_access(struct win *win, int rank, const struct access *access,
                       struct request *request)
{
    struct target *target = &win->targets[rank];
    bool must_wait =
        target->backlog >
        size_min(size_max(win->comm->peers[rank]->card.window, LEAST_BACKLOG), MOST_BACKLOG);
    win_unsettle(win, rank);
    int error = exposure_access(win, rank, access, request)
                    ? MPI_SUCCESS
                    : send_by_packets(win, rank, access, request);
    if (error)
        return error;
    target->backlog += ACCESS_COST;
    if (must_wait && target->unconfirmed)
        origin_send_order(win, rank, ACTION_FLUSH);
    if (must_wait)
        await_transfers(target);
    else if (target->pending >= PENDING_WITHOUT_HELP)
        progress_test();
    return MPI_SUCCESS;
}

static void send_bare(struct win *win, int rank, enum action action)
{
    struct order order = {.action = (uint8_t)action};
    errand_send_copy(win, terms_for(win, rank, TAG_PACKET), &order, sizeof order);
}

void origin_send_order(struct win *win, int rank, enum action action)
{
    static char unread;
    win->targets[rank].unconfirmed = false;
    expect_answer(win, rank, data_of_bytes(&unread, sizeof unread), NULL);
    send_bare(win, rank, action);
}

void origin_lock(struct win *win, int rank, bool exclusive)
{
    errand_receive(win, terms_for(win, rank, TAG_GRANT), data_of_bytes(NULL, 0));
    send_bare(win, rank, exclusive ? ACTION_LOCK_EXCLUSIVE : ACTION_LOCK_SHARED);
    errands_await(&win->targets[rank].pending);
}

int raise_unattached(int rank)
{
    return error_raise(MPI_ERR_RMA_RANGE,
                       "an access lay outside the memory that rank %d has attached", rank);
}

static void ask_confirmation(struct win *win, int rank, enum flush_reach reach)
{
    if (reach == FLUSH_REMOTE && win->targets[rank].unconfirmed)
        origin_send_order(win, rank, ACTION_FLUSH);
    if (reach == FLUSH_REMOTE)
        exposure_confirm(win, rank);
}

int origin_await(struct win *win, int rank, enum flush_reach reach)
{
    struct target *target = &win->targets[rank];
    ask_confirmation(win, rank, reach);
    await_transfers(target);
    if (!target->refused)
        return MPI_SUCCESS;
    target->refused = false;
    return raise_unattached(rank);
}

/* From `rank` on; the window's size if there is none. A flush of a large window must not take
 * time for each rank that it has left alone. */
static int next_unsettled(const struct win *win, int rank)
{
    uint64_t wanted = UINT64_MAX << rank % TARGETS_PER_WORD;
    for (int word = rank / TARGETS_PER_WORD; word < win_unsettled_words(win); word++) {
        if (win->unsettled[word] & wanted)
            return word * TARGETS_PER_WORD + __builtin_ctzll(win->unsettled[word] & wanted);
        wanted = UINT64_MAX;
    }
    return win->size;
}

static void settle_if_idle(struct win *win, int rank)
{
    const struct target *target = &win->targets[rank];
    if (!target->pending && !target->unconfirmed && !target->rails_written && !target->refused)
        win->unsettled[rank / TARGETS_PER_WORD] &= ~(UINT64_C(1) << rank % TARGETS_PER_WORD);
}

int origin_flush_all(struct win *win, enum flush_reach reach)
{
    if (reach == FLUSH_REMOTE)
        origin_order_memory(win);
    win_poll(win);
    if (!win->server)
        return MPI_SUCCESS;
    for (int rank = 0; (rank = next_unsettled(win, rank)) < win->size; rank++)
        ask_confirmation(win, rank, reach);
    int error = MPI_SUCCESS;
    for (int rank = 0; (rank = next_unsettled(win, rank)) < win->size; rank++) {
        if (origin_await(win, rank, reach))
            error = MPI_ERR_RMA_RANGE;
        settle_if_idle(win, rank);
    }
    return error;
}
