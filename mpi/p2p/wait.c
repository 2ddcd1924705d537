/* The calls that wait for requests, test them, or only look at them.
 *
 * Each of any, all and some is written once. The three ways of asking differ in whether they block,
 * and in whether a request that is reported is also ended. */
#include "stuck/wait.h"
#include "calls/request.h"
#include "p2p/p2p.h"
#include "runtime/check.h"

enum asking { WAIT, TEST, LOOK };

enum { NONE_COMPLETE = -1, NONE_ACTIVE = -2 };

enum { REQUESTS_PER_PASS = 16 }; /* to look at so many takes about as long as a pass of progress */

/* The statuses of a call that reports several requests. Their MPI_ERROR fields are written only
 * once one has failed. */
struct tally {
    MPI_Status *statuses; /* NULL if ignored */
    int count;
    bool failed;
};

static inline struct request *find_active(MPI_Request handle)
{
    struct request *request = request_find(handle);
    return request && request->active ? request : NULL;
}

/* The requests that a call waits for. */
struct awaited {
    const MPI_Request *handles;
    int count;
};

static void list_one(struct needs *needs, void *request)
{
    request_list_needs(needs, request);
}

/* They are awaited in turn, so only the first can fail yet. */
static void list_all(struct needs *needs, void *subject)
{
    const struct awaited *awaited = subject;
    for (int i = 0; i < (needs->for_report ? awaited->count : 1); i++) {
        struct request *request = find_active(awaited->handles[i]);
        if (request && !request->complete)
            request_list_needs(needs, request);
    }
}

static void list_any(struct needs *needs, void *subject)
{
    const struct awaited *awaited = subject;
    for (int i = 0; i < awaited->count; i++) {
        struct request *request = find_active(awaited->handles[i]);
        if (request) {
            needs_begin_choice(needs);
            request_list_needs(needs, request);
        }
    }
}

static void await(const struct request *request, needs_lister *list, void *subject)
{
    for (struct wait wait = {0}; !request->complete;)
        wait_turn(&wait, list, subject);
}

/* Reports a complete request, and ends it unless the caller only looks. */
static int report_any(struct request *request, enum asking asking, MPI_Request *handle,
                      MPI_Status *status)
{
    MPI_Status own = {0};
    status_set_empty(&own);
    int error = request->ops->report ? request->ops->report(request, &own) : request->error;
    status_set(status, own.MPI_SOURCE, own.MPI_TAG, (size_t)abi_status_bytes(&own),
               abi_status_cancelled(&own));
    if (unlikely(request->forsaken))
        error = MPI_ERR_OTHER;
    if (unlikely(error))
        request_blame(request, error);
    if (asking == LOOK)
        return error;
    request->active = false;
    if (request->ops->start)
        return error;
    *handle = MPI_REQUEST_NULL;
    int last_error = request_retire(request);
    return last_error ? last_error : error;
}

/* The same, with a short cut for a send or a receive that has gone well. */
static ALWAYS_INLINE int report(struct request *request, enum asking asking, MPI_Request *handle,
                                MPI_Status *status)
{
    const struct transfer *transfer = &request->transfer;
    bool received = request->ops == &receive_ops;
    if (unlikely((!received && request->ops != &send_ops) || asking == LOOK || request->forsaken ||
                 transfer->cancelled ||
                 (received && transfer->outcome.sent_bytes > transfer->outcome.bytes)))
        return report_any(request, asking, handle, status);
    if (received)
        status_set_received(status, &transfer->outcome);
    else
        status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    *handle = MPI_REQUEST_NULL;
    request_release(request);
    return MPI_SUCCESS;
}

int request_wait(struct request *request, MPI_Status *status)
{
    MPI_Request unused;
    await(request, list_one, request);
    return report(request, WAIT, &unused, status);
}

static inline int ask_one(enum asking asking, MPI_Request *handle, int *flag, MPI_Status *status)
{
    struct request *request = request_find(*handle);
    if (unlikely(!request) && *handle != MPI_REQUEST_NULL)
        return check_handle(NULL, KIND_REQUEST, (intptr_t)*handle, "request");
    bool active = request && request->active;
    if (asking != WAIT && !(active && request->complete))
        progress_test();
    if (!active) {
        *flag = true;
        status_set_empty(status);
        return MPI_SUCCESS;
    }
    if (asking == WAIT && !request->complete)
        await(request, list_one, request);
    *flag = request->complete;
    return request->complete ? report(request, asking, handle, status) : MPI_SUCCESS;
}

int kith_wait(MPI_Request *request, MPI_Status *status)
{
    int flag;
    return ask_one(WAIT, request, &flag, status);
}

int kith_test(MPI_Request *request, int *flag, MPI_Status *status)
{
    return ask_one(TEST, request, flag, status);
}

int kith_request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    return ask_one(LOOK, &request, flag, status);
}

static int first_complete(int count, const MPI_Request handles[])
{
    int none = NONE_ACTIVE;
    for (int i = 0; i < count; i++) {
        const struct request *request = find_active(handles[i]);
        if (request && request->complete)
            return i;
        if (request)
            none = NONE_COMPLETE;
    }
    return none;
}

/* A pass may complete just one request, or move one piece of a message. Reading a long array after
 * each would take quadratic time, so the passes that follow one get as much time as the reading. */
static void keep_moving(int count)
{
    for (int passes = count / REQUESTS_PER_PASS; passes > 0 && progress_pass(); passes--)
        ;
}

static bool progress_for(int count)
{
    bool moved = progress_test();
    if (moved)
        keep_moving(count);
    return moved;
}

/* first_complete, after as much progress as this way of asking allows. */
static int seek_complete(enum asking asking, int count, const MPI_Request handles[])
{
    int index = first_complete(count, handles);
    if (asking != WAIT && index < 0)
        return progress_for(count) ? first_complete(count, handles) : index;
    for (struct wait wait = {0}; index == NONE_COMPLETE;) {
        wait_turn(&wait, list_any, &(struct awaited){handles, count});
        if (waiter_has_moved(&wait.waiter))
            keep_moving(count);
        else if (!wait.error && !wait.waiter.naps && !engine_is_threaded())
            continue;
        index = first_complete(count, handles);
    }
    return index;
}

static int ask_any(enum asking asking, int count, MPI_Request handles[], int *index, int *flag,
                   MPI_Status *status)
{
    int error = request_check_array(count, handles);
    if (error)
        return error;
    int found = seek_complete(asking, count, handles);
    *flag = found != NONE_COMPLETE;
    *index = found < 0 ? MPI_UNDEFINED : found;
    if (found == NONE_ACTIVE)
        status_set_empty(status);
    if (found < 0)
        return MPI_SUCCESS;
    return report(request_find(handles[found]), asking, &handles[found], status);
}

int kith_waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status)
{
    int flag;
    return ask_any(WAIT, count, array_of_requests, indx, &flag, status);
}

int kith_testany(int count, MPI_Request array_of_requests[], int *indx, int *flag,
                 MPI_Status *status)
{
    return ask_any(TEST, count, array_of_requests, indx, flag, status);
}

int kith_request_get_status_any(int count, const MPI_Request array_of_requests[], int *indx,
                                int *flag, MPI_Status *status)
{
    return ask_any(LOOK, count, (MPI_Request *)array_of_requests, indx, flag, status);
}

static struct tally tally_begin(MPI_Status *statuses)
{
    return (struct tally){.statuses = statuses == MPI_STATUSES_IGNORE ? NULL : statuses};
}

static MPI_Status *tally_next_status(const struct tally *tally)
{
    return tally->statuses ? &tally->statuses[tally->count] : MPI_STATUS_IGNORE;
}

static inline void tally_add(struct tally *tally, int error)
{
    if (unlikely(error) && !tally->failed) {
        tally->failed = true;
        for (int i = 0; tally->statuses && i < tally->count; i++)
            tally->statuses[i].MPI_ERROR = MPI_SUCCESS;
    }
    if (unlikely(tally->failed) && tally->statuses)
        tally->statuses[tally->count].MPI_ERROR = error;
    tally->count++;
}

static int tally_result(const struct tally *tally)
{
    return tally->failed ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

/* Stops waiting once a request has failed, since the others may never complete. */
static int report_all(enum asking asking, int count, MPI_Request handles[], MPI_Status *statuses)
{
    struct tally tally = tally_begin(statuses);
    for (int i = 0; i < count; i++) {
        struct request *request = find_active(handles[i]);
        MPI_Status *status = tally_next_status(&tally);
        if (!request) {
            status_set_empty(status);
            tally_add(&tally, MPI_SUCCESS);
            continue;
        }
        if (!tally.failed && !request->complete)
            await(request, list_all, &(struct awaited){handles + i, count - i});
        tally_add(&tally, request->complete ? report(request, asking, &handles[i], status)
                                            : MPI_ERR_PENDING);
    }
    return tally_result(&tally);
}

int kith_waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses)
{
    int error = request_check_array(count, array_of_requests);
    return error ? error : report_all(WAIT, count, array_of_requests, array_of_statuses);
}

static bool all_complete(int count, const MPI_Request handles[])
{
    for (int i = 0; i < count; i++) {
        const struct request *request = find_active(handles[i]);
        if (request && !request->complete)
            return false;
    }
    return true;
}

static int poll_all(enum asking asking, int count, MPI_Request handles[], int *flag,
                    MPI_Status *statuses)
{
    int error = request_check_array(count, handles);
    if (error)
        return error;
    progress_for(count);
    *flag = all_complete(count, handles);
    return *flag ? report_all(asking, count, handles, statuses) : MPI_SUCCESS;
}

int kith_testall(int count, MPI_Request array_of_requests[], int *flag,
                 MPI_Status *array_of_statuses)
{
    return poll_all(TEST, count, array_of_requests, flag, array_of_statuses);
}

int kith_request_get_status_all(int count, const MPI_Request array_of_requests[], int *flag,
                                MPI_Status *array_of_statuses)
{
    return poll_all(LOOK, count, (MPI_Request *)array_of_requests, flag, array_of_statuses);
}

static int ask_some(enum asking asking, int count, MPI_Request handles[], int *outcount,
                    int indices[], MPI_Status *statuses)
{
    int error = request_check_array(count, handles);
    if (error || (error = check_present(indices || count == 0, "array_of_indices")))
        return error;
    /* Always make progress: a request that is complete at once must not starve the others. */
    progress_for(count);
    int first =
        asking == WAIT ? seek_complete(WAIT, count, handles) : first_complete(count, handles);
    struct tally tally = tally_begin(statuses);
    for (int i = first; first >= 0 && i < count; i++) {
        struct request *request = find_active(handles[i]);
        if (!request || !request->complete)
            continue;
        indices[tally.count] = i;
        tally_add(&tally, report(request, asking, &handles[i], tally_next_status(&tally)));
    }
    *outcount = first == NONE_ACTIVE ? MPI_UNDEFINED : tally.count;
    return tally_result(&tally);
}

int kith_waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                  int array_of_indices[], MPI_Status *array_of_statuses)
{
    return ask_some(WAIT, incount, array_of_requests, outcount, array_of_indices,
                    array_of_statuses);
}

int kith_testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                  int array_of_indices[], MPI_Status *array_of_statuses)
{
    return ask_some(TEST, incount, array_of_requests, outcount, array_of_indices,
                    array_of_statuses);
}

int kith_request_get_status_some(int incount, const MPI_Request array_of_requests[], int *outcount,
                                 int array_of_indices[], MPI_Status *array_of_statuses)
{
    return ask_some(LOOK, incount, (MPI_Request *)array_of_requests, outcount, array_of_indices,
                    array_of_statuses);
}
