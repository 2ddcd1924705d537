#include "p2p/request.h"

#include <stdio.h>
#include <stdlib.h>

#include "calls/request.h"
#include "runtime/check.h"
#include "stuck/needs.h"

int request_new_with_state(const struct request_ops *ops, struct comm *comm, size_t bytes,
                           struct request **request)
{
    void *state = calloc(1, bytes);
    if (!state)
        return error_no_memory(bytes);
    int error = request_new(ops, comm, request);
    if (error) {
        free(state);
        return error;
    }
    (*request)->state = state;
    return MPI_SUCCESS;
}

void request_free_state(struct request *request)
{
    free(request->state);
}

int request_new_complete(struct request **request)
{
    static const struct request_ops ops = {.cancel = request_cancel_transfer};
    int error = request_new(&ops, NULL, request);
    if (likely(!error))
        (*request)->complete = true;
    return error;
}

static void make_orphan(struct request *request)
{
    request->orphan = true;
    if (!request->comm)
        return;
    request->orphan_link = &request->comm->orphans;
    if ((request->next_orphan = request->comm->orphans))
        request->next_orphan->orphan_link = &request->next_orphan;
    request->comm->orphans = request;
}

void request_destroy(struct request *request)
{
    if (unlikely(request->orphan) && request->comm) {
        *request->orphan_link = request->next_orphan;
        if (request->next_orphan)
            request->next_orphan->orphan_link = request->orphan_link;
    }
    if (request->ops->destroy)
        request->ops->destroy(request);
    request_release(request);
}

int request_retire(struct request *request)
{
    int error = request->ops->retire ? request->ops->retire(request) : MPI_SUCCESS;
    request_destroy(request);
    return error;
}

void request_complete(struct request *request, int error)
{
    request->error = error;
    request->complete = true;
    if (unlikely(request->orphan))
        request_destroy(request);
}

static void complete_with_transfer(struct transfer *transfer)
{
    request_complete(container_of(transfer, struct request, transfer), MPI_SUCCESS);
}

struct transfer *request_transfer(struct request *request)
{
    request->transfer.finished = complete_with_transfer;
    return &request->transfer;
}

int request_cancel_transfer(struct request *request)
{
    if (request->active && !request->complete)
        transfer_cancel(&request->transfer);
    return MPI_SUCCESS;
}

static void forsake(void *request)
{
    ((struct request *)request)->forsaken = true;
}

void request_list_transfer(struct needs *needs, struct request *request)
{
    needs_add(needs, (struct need){.transfer = &request->transfer,
                                   .comm = request->comm,
                                   .cancellable = !request->orphan,
                                   .give_up = forsake,
                                   .owner = request});
}

int request_blame(const struct request *request, int error)
{
    if (request->comm)
        error_blame(KIND_COMM, &request->comm->scope);
    return error;
}

COLD static int raise_bad_element(MPI_Request handle, int index)
{
    char name[sizeof "array_of_requests[2147483647]"];
    snprintf(name, sizeof name, "array_of_requests[%d]", index);
    return check_handle(NULL, KIND_REQUEST, (intptr_t)handle, name);
}

int request_check_array(int count, const MPI_Request handles[])
{
    int error = check_count(count, "count");
    if (error || (error = check_present(handles || count == 0, "array_of_requests")))
        return error;
    for (int i = 0; i < count; i++)
        if (unlikely(!request_find(handles[i])) && handles[i] != MPI_REQUEST_NULL)
            return raise_bad_element(handles[i], i);
    return MPI_SUCCESS;
}

static int look_up(MPI_Request handle, struct request **request)
{
    *request = request_find(handle);
    return check_handle(*request, KIND_REQUEST, (intptr_t)handle, "request");
}

static int start(struct request *request)
{
    if (!request->ops->start)
        return error_raise(MPI_ERR_REQUEST, "the request is not persistent");
    if (request->active)
        return error_raise(MPI_ERR_REQUEST, "the request is still active; wait for it first");
    if (gpu_is_possible() && request->ops->order)
        request->ops->order(request);
    request->active = true;
    request->complete = request->forsaken = false;
    request->error = MPI_SUCCESS;
    int error = request->ops->start(request);
    if (error)
        request->active = false;
    return error;
}

int kith_start(MPI_Request *request)
{
    struct request *found;
    int error = look_up(*request, &found);
    if (error)
        return error;
    error = start(found);
    return error ? request_blame(found, error) : MPI_SUCCESS;
}

int kith_startall(int count, MPI_Request array_of_requests[])
{
    int error = request_check_array(count, array_of_requests);
    for (int i = 0; i < count && !error; i++)
        error = array_of_requests[i] == MPI_REQUEST_NULL ? raise_bad_element(MPI_REQUEST_NULL, i)
                                                         : kith_start(&array_of_requests[i]);
    return error;
}

int kith_cancel(MPI_Request *request)
{
    struct request *found;
    int error = look_up(*request, &found);
    if (error)
        return error;
    if (!found->ops->cancel)
        return request_blame(
            found, error_raise(MPI_ERR_REQUEST, "this sort of request cannot be cancelled"));
    return found->ops->cancel(found);
}

int kith_request_free(MPI_Request *request)
{
    struct request *found;
    int error = look_up(*request, &found);
    if (error)
        return error;
    *request = MPI_REQUEST_NULL;
    if (!found->active || found->complete)
        return request_retire(found);
    make_orphan(found);
    return MPI_SUCCESS;
}
