#include "io/buffering.h"

#include "io/aggregator.h"
#include "io/batch.h"

struct exchange {
    const struct passage *passage;
    struct plan plan;
    int error; /* after one, messages still move, so that no rank hangs */

    /* As a client of the aggregators. */
    size_t moved;         /* in earlier rounds */
    struct buffer packed; /* for memory that is not in one piece */
    struct batch as_client;

    /* As an aggregator. */
    struct aggregator aggregator;
    char *own_stream;
    struct buffer streams; /* of the other ranks */
    struct batch as_aggregator;
};

/* Some of a stage's shares. */
struct range {
    struct share *first, *end;
};

static struct range range_of(const struct shares *shares)
{
    return (struct range){shares->items,
                          shares->count ? shares->items + shares->count : shares->items};
}

static MPI_Offset first_round(const struct exchange *exchange, struct range range)
{
    return range.first == range.end ? INT64_MAX
                                    : range.first->window / exchange->plan.schedule.aggregators;
}

static struct range take_round(const struct exchange *exchange, struct range *rest,
                               MPI_Offset round)
{
    struct share *first = rest->first;
    while (first_round(exchange, *rest) == round)
        rest->first++;
    return (struct range){first, rest->first};
}

static size_t bytes_in(struct range range)
{
    size_t bytes = 0;
    for (const struct share *share = range.first; share != range.end; share++)
        bytes += share->bytes;
    return bytes;
}

/* Starts the messages of all shares but this rank's own. */
static void start_messages(struct batch *batch, struct range range, bool sending)
{
    for (const struct share *share = range.first; share != range.end; share++) {
        if (share->rank == batch->comm->rank)
            continue;
        if (sending)
            batch_send(batch, share->rank, share->stream, share->bytes, 0);
        else
            batch_receive(batch, share->rank, share->stream, share->bytes);
    }
}

static void start_as_client(struct exchange *exchange, struct range range, size_t bytes)
{
    const struct passage *passage = exchange->passage;
    char *stream = passage->data.type ? buffer_reserve(&exchange->packed, bytes)
                                      : passage->data.base + exchange->moved;
    if (passage->data.type && passage->writing)
        data_pack(&passage->data, exchange->moved, bytes, stream);
    for (struct share *share = range.first; share != range.end; share++) {
        share->stream = stream;
        if (share->rank == exchange->plan.comm->rank)
            exchange->own_stream = stream;
        stream += share->bytes;
    }
    start_messages(&exchange->as_client, range, passage->writing);
}

static void serve(struct exchange *exchange, struct range range)
{
    bool writing = exchange->passage->writing;
    size_t bytes = bytes_in(range);
    char *stream = buffer_reserve(&exchange->streams, bytes);
    for (struct share *share = range.first; share != range.end; share++) {
        bool own = share->rank == exchange->plan.comm->rank;
        share->stream = own ? exchange->own_stream : stream;
        stream += own ? 0 : share->bytes;
    }
    if (writing) {
        start_messages(&exchange->as_aggregator, range, false);
        batch_wait(&exchange->as_aggregator);
        batch_wait(&exchange->as_client); /* or the other aggregators would wait for this write */
    }
    if (!exchange->error)
        exchange->error = aggregator_access(&exchange->aggregator, range.first,
                                            (size_t)(range.end - range.first));
    if (writing)
        return;
    for (struct share *share = range.first; exchange->error && share != range.end; share++)
        memset(share->stream, 0, share->bytes);
    start_messages(&exchange->as_aggregator, range, true);
    batch_wait(&exchange->as_aggregator);
}

static void run_round(struct exchange *exchange, struct range own, struct range served)
{
    const struct passage *passage = exchange->passage;
    size_t bytes = bytes_in(own);
    if (bytes)
        start_as_client(exchange, own, bytes);
    if (served.first != served.end)
        serve(exchange, served);
    batch_wait(&exchange->as_client);
    if (bytes && passage->data.type && !passage->writing)
        data_unpack(&passage->data, exchange->moved, bytes, exchange->packed.bytes);
    exchange->moved += bytes;
}

static void run_stage(struct exchange *exchange)
{
    const struct plan *plan = &exchange->plan;
    exchange->as_client = batch_new(
        plan->comm, TAG_DATA, size_min(plan->as_client.count, (size_t)plan->schedule.aggregators));
    exchange->as_aggregator = batch_new(
        plan->comm, TAG_DATA, size_min(plan->as_aggregator.count, (size_t)plan->comm->size));
    struct range own = range_of(&plan->as_client), served = range_of(&plan->as_aggregator);
    while (own.first != own.end || served.first != served.end) {
        MPI_Offset round = first_round(exchange, own);
        if (first_round(exchange, served) < round)
            round = first_round(exchange, served);
        run_round(exchange, take_round(exchange, &own, round),
                  take_round(exchange, &served, round));
    }
    batch_free(&exchange->as_client);
    batch_free(&exchange->as_aggregator);
}

int buffering_run(const struct passage *passage, struct schedule schedule)
{
    struct exchange exchange = {
        .passage = passage,
        .plan = {.comm = passage->file->comm, .schedule = schedule, .rest = passage->region},
        .aggregator = {.file = passage->file, .writing = passage->writing}};
    int error = MPI_SUCCESS;
    while (!exchange.plan.last && !(error = plan_next_stage(&exchange.plan)))
        run_stage(&exchange);
    plan_free(&exchange.plan);
    aggregator_free(&exchange.aggregator);
    free(exchange.packed.bytes);
    free(exchange.streams.bytes);
    return error ? error : exchange.error;
}
