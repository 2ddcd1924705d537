#include "io/plan.h"

#include "calls/coll.h"
#include "coll/coll.h"
#include "io/batch.h"
#include "io/posix.h"
#include "p2p/request.h"

enum {
    STAGE_SERIES = 1 << 16, /* a rank that has listed so many stops at the end of that round */
    FIRST_CAPACITY = 64,
};

struct received_list {
    struct received_list *next;
    struct series series[];
};

/* Makes room for one more in an array of `count` items. */
static void *grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    *capacity = size_max(2 * count, FIRST_CAPACITY);
    void *larger = allocate_or_abort(*capacity * item_bytes);
    if (count)
        memcpy(larger, items, count * item_bytes);
    free(items);
    return larger;
}

static MPI_Offset round_at(const struct schedule *schedule, MPI_Offset position)
{
    return position / schedule->window / schedule->aggregators;
}

/* How many bytes of its window lie at and beyond a position. */
static MPI_Offset window_rest(const struct schedule *schedule, MPI_Offset position)
{
    return schedule->window - position % schedule->window;
}

struct lister {
    struct plan *plan;
    MPI_Offset round;    /* of the latest piece */
    uint64_t window_end; /* likewise */
    MPI_Offset end;      /* likewise */
};

static bool extend(struct series *series, MPI_Offset gap, size_t length)
{
    if (gap == 0 && series->count == 1) {
        series->length += (uint32_t)length;
        return true;
    }
    if (length != series->length || series->count == UINT16_MAX ||
        (series->count == 1 ? gap > CALL_WORTH_BYTES : gap != series->gap))
        return false;
    series->gap = (uint16_t)gap;
    series->count++;
    return true;
}

static bool list_piece(void *context, MPI_Count displacement, size_t bytes)
{
    struct lister *lister = context;
    struct plan *plan = lister->plan;
    MPI_Offset position = plan->rest.displacement + displacement;
    while (bytes) {
        bool new_window = (uint64_t)position >= lister->window_end;
        if (new_window) {
            MPI_Offset previous = lister->round;
            lister->round = round_at(&plan->schedule, position);
            if (lister->round != previous && plan->count >= STAGE_SERIES)
                return false;
            lister->window_end = (uint64_t)position + window_rest(&plan->schedule, position);
        }
        size_t length = size_min(bytes, lister->window_end - (uint64_t)position);
        if (new_window || !extend(&plan->listed[plan->count - 1], position - lister->end, length)) {
            plan->listed = grow(plan->listed, plan->count, &plan->capacity, sizeof *plan->listed);
            plan->listed[plan->count++] = (struct series){position, (uint32_t)length, 0, 1};
        }
        lister->end = position += (MPI_Offset)length;
        plan->rest.start += length;
        bytes -= length;
    }
    return true;
}

/* Once the latest series has their rhythm, it takes as many as its window holds. */
static bool list_stride(void *context, MPI_Count displacement, size_t bytes, MPI_Count stride,
                        size_t count)
{
    struct lister *lister = context;
    struct plan *plan = lister->plan;
    for (size_t done = 0; done < count;) {
        if (!list_piece(lister, displacement + (MPI_Count)done++ * stride, bytes))
            return false;
        struct series *series = &plan->listed[plan->count - 1];
        if (series->count == 1 || series->length != bytes ||
            (MPI_Count)series_stride(series) != stride)
            continue;
        size_t more = size_min(size_min(count - done, UINT16_MAX - series->count),
                               (lister->window_end - (uint64_t)lister->end) / (size_t)stride);
        series->count += (uint16_t)more;
        lister->end += (MPI_Offset)more * stride;
        plan->rest.start += more * bytes;
        done += more;
    }
    return true;
}

/* Returns the first round that is left unlisted, or INT64_MAX. */
static MPI_Offset list_more(struct plan *plan)
{
    struct lister lister = {plan, .round = -1};
    bool all = datatype_walk_strides(plan->rest.filetype, plan->rest.start,
                                     region_bytes(plan->rest), list_piece, list_stride, &lister);
    return all ? INT64_MAX : lister.round;
}

/* Cuts an ascending list at the ends of windows. */
static void add_shares(struct shares *shares, const struct schedule *schedule,
                       const struct series *series, size_t count, int rank)
{
    for (const struct series *end = series + count; series < end;) {
        MPI_Offset first = series->position, rest = window_rest(schedule, first);
        struct share share = {first / schedule->window, rank, .series = series};
        for (; series < end && series->position - first < rest; series++) {
            share.count++;
            share.bytes += series_bytes(series);
        }
        shares->items = grow(shares->items, shares->count, &shares->capacity, sizeof share);
        shares->items[shares->count++] = share;
    }
}

static int by_window(const void *a, const void *b)
{
    const struct share *first = a, *second = b;
    if (first->window != second->window)
        return first->window < second->window ? -1 : 1;
    return first->rank - second->rank;
}

static int by_rank(const void *a, const void *b)
{
    int difference = ((const struct share *)a)->rank - ((const struct share *)b)->rank;
    return difference ? difference : by_window(a, b);
}

static void sort(struct shares *shares, int (*order)(const void *, const void *))
{
    if (shares->count > 1)
        qsort(shares->items, shares->count, sizeof *shares->items, order);
}

/* Spreads the aggregators over the ranks, and so over the hosts. */
static int aggregator_of(const struct plan *plan, MPI_Offset window)
{
    int aggregators = plan->schedule.aggregators;
    return (int)(window % aggregators * plan->comm->size / aggregators);
}

/* Starts one message for each aggregator that this rank has bytes for, out of `lists`. */
static void send_lists(struct plan *plan, struct batch *batch, struct series *lists)
{
    struct shares *shares = &plan->as_client;
    for (size_t i = 0; i < shares->count; i++)
        shares->items[i].rank = aggregator_of(plan, shares->items[i].window);
    sort(shares, by_rank);
    for (size_t i = 0; i < shares->count;) {
        int rank = shares->items[i].rank;
        size_t count = 0;
        for (; i < shares->count && shares->items[i].rank == rank; i++) {
            memcpy(lists + count, shares->items[i].series, shares->items[i].count * sizeof *lists);
            count += shares->items[i].count;
        }
        if (rank == plan->comm->rank)
            add_shares(&plan->as_aggregator, &plan->schedule, lists, count, rank);
        else
            batch_send(batch, rank, lists, count * sizeof *lists, SEND_SYNCHRONOUS);
        lists += count;
    }
    sort(shares, by_window);
}

/* Returns whether there was one. */
static bool receive_list(struct plan *plan)
{
    struct outcome outcome;
    if (!arrival_find((struct envelope){plan->comm->context, MATCH_ANY, TAG_LIST}, &outcome))
        return false;
    struct received_list *list = allocate_or_abort(sizeof *list + outcome.sent_bytes);
    list->next = plan->received;
    plan->received = list;
    struct batch batch = {plan->comm, TAG_LIST, &(struct transfer){0}, 0};
    batch_receive(&batch, outcome.source, list->series, outcome.sent_bytes);
    batch_wait(&batch);
    add_shares(&plan->as_aggregator, &plan->schedule, list->series,
               outcome.sent_bytes / sizeof *list->series, outcome.source);
    return true;
}

/* An aggregator does not know who will send to it. So each rank enters a barrier once its own lists
 * have been taken, and takes lists until that barrier ends. */
static int receive_lists(struct plan *plan, struct batch *sends)
{
    struct wait wait = {0};
    while (!batch_test(sends))
        if (!receive_list(plan))
            wait_turn(&wait, NULL, NULL);
    struct request *barrier;
    int error = kith_barrier(plan->comm, (struct coll_form){COLL_NONBLOCKING, &barrier});
    if (error)
        return error;
    while (!barrier->complete)
        if (!receive_list(plan))
            wait_turn(&wait, NULL, NULL);
    sort(&plan->as_aggregator, by_window);
    return request_wait(barrier, MPI_STATUS_IGNORE);
}

static void drop_stage(struct plan *plan)
{
    while (plan->received) {
        struct received_list *list = plan->received;
        plan->received = list->next;
        free(list);
    }
    plan->as_client.count = plan->as_aggregator.count = 0;
    plan->count -= plan->staged;
    if (plan->staged)
        memmove(plan->listed, plan->listed + plan->staged, plan->count * sizeof *plan->listed);
    plan->staged = 0;
}

int plan_next_stage(struct plan *plan)
{
    drop_stage(plan);
    int64_t end = list_more(plan);
    int error = coll_allreduce_int64(plan->comm, &end, 1, MPI_MIN);
    if (error)
        return error;
    plan->last = end == INT64_MAX;
    plan->staged = plan->count;
    while (plan->staged &&
           round_at(&plan->schedule, plan->listed[plan->staged - 1].position) >= end)
        plan->staged--;
    if (plan->staged)
        add_shares(&plan->as_client, &plan->schedule, plan->listed, plan->staged, 0);

    /* The lists are kept like received ones, since this rank may be among their aggregators. */
    plan->received =
        allocate_or_abort(sizeof *plan->received + plan->staged * sizeof *plan->listed);
    plan->received->next = NULL;
    struct batch sends = batch_new(
        plan->comm, TAG_LIST, size_min(plan->as_client.count, (size_t)plan->schedule.aggregators));
    send_lists(plan, &sends, plan->received->series);
    error = receive_lists(plan, &sends);
    batch_free(&sends);
    return error;
}

void plan_free(struct plan *plan)
{
    drop_stage(plan);
    free(plan->listed);
    free(plan->as_client.items);
    free(plan->as_aggregator.items);
}
