/* Requests: the handles of operations that go on after their call returns.
 *
 * Whoever makes a request calls request_complete when its operation ends. The wait and test calls
 * then report it, and free it or, if it is persistent, make it inactive. */
#ifndef KITH_REQUEST_H
#define KITH_REQUEST_H

#include "comm/comm.h"
#include "p2p/transfer.h"
#include "runtime/error.h"

struct needs;
struct request;

/* What differs between sorts of request. Any member may be NULL. */
struct request_ops {
    /* Starts the operation again; having this makes a request persistent. */
    int (*start)(struct request *request);
    /* Calls gpu_order for its buffers. Runs before each start, while the request is inactive. */
    void (*order)(struct request *request);
    /* Without this, MPI_Cancel is an error. */
    int (*cancel)(struct request *request);
    /* Fills a status (never MPI_STATUS_IGNORE) that is empty so far, and returns the operation's
     * result, raising it if it is a failure. Without this, the result is `error`. */
    int (*report)(struct request *request, MPI_Status *status);
    /* Runs before `destroy` where a call of the user's frees the request, so it may leave the
     * engine, and may fail that call. */
    int (*retire)(struct request *request);
    /* Frees what `state` holds. May be called from a transfer_callback, and keeps to its rules. */
    void (*destroy)(struct request *request);
    /* Adds what the operation, which is not complete, needs from other processes. */
    void (*list_needs)(struct needs *needs, struct request *request);
};

struct request {
    struct object object;
    const struct request_ops *ops;
    struct comm *comm;     /* holds a reference; may be NULL */
    struct datatype *type; /* likewise */
    bool active;           /* started, and not yet reported */
    bool complete;
    bool orphan;   /* the user freed it while it ran */
    bool forsaken; /* a wait gave up on it, and has raised the error */
    int error;
    void *state;              /* the maker's; NULL at first */
    struct transfer transfer; /* likewise, but not set at first */
    /* Of an orphan that has a communicator: the next in that one's list, and what leads here. */
    struct request *next_orphan, **orphan_link;
};

/* A request that is active unless it is persistent. Holds `comm`. */
static inline int request_new(const struct request_ops *ops, struct comm *comm,
                              struct request **request)
{
    struct request *made = object_new_raw(KIND_REQUEST, sizeof *made);
    if (unlikely(!made))
        return error_raise(MPI_ERR_NO_MEM, "cannot allocate another request");
    made->ops = ops;
    made->comm = comm;
    made->type = NULL;
    made->active = !ops->start;
    made->complete = false;
    made->orphan = false;
    made->forsaken = false;
    made->error = MPI_SUCCESS;
    made->state = NULL;
    if (comm)
        comm_hold(comm);
    *request = made;
    return MPI_SUCCESS;
}

/* The same with `bytes` of zeroed state, which ops->destroy must free. */
int request_new_with_state(const struct request_ops *ops, struct comm *comm, size_t bytes,
                           struct request **request);

/* The `destroy` of a request whose state holds nothing else. */
void request_free_state(struct request *request);

/* A request for an operation that has already succeeded. */
int request_new_complete(struct request **request);

/* Keeps the datatype of `data` alive for as long as the request is. At most once. */
static inline void request_hold_type(struct request *request, struct data data)
{
    request->type = data.type;
    if (data.type)
        object_hold(&data.type->object);
}

/* The request's own transfer, set to complete the request when it ends. */
struct transfer *request_transfer(struct request *request);

/* The `cancel` of a request whose whole operation is that transfer. */
int request_cancel_transfer(struct request *request);

/* Its `list_needs`. */
void request_list_transfer(struct needs *needs, struct request *request);

static inline void request_list_needs(struct needs *needs, struct request *request)
{
    if (request->ops->list_needs)
        request->ops->list_needs(needs, request);
}

/* Keeps to the rules of a transfer_callback. The request may be gone afterwards. */
void request_complete(struct request *request, int error);

/* Frees a request that is not running. */
void request_destroy(struct request *request);

/* The same for one that has no `destroy`. */
static inline void request_release(struct request *request)
{
    if (unlikely(request->type))
        datatype_release(request->type);
    if (request->comm)
        comm_release(request->comm);
    object_free(KIND_REQUEST, &request->object);
}

/* request_destroy for a call of the user's. May leave the engine. */
int request_retire(struct request *request);

/* MPI_Wait for an active request that the user has not seen. */
int request_wait(struct request *request, MPI_Status *status);

/* Sends the failure of the current call to the handler of the request's communicator. */
COLD int request_blame(const struct request *request, int error);

/* The request that the user may still name by `handle`, or NULL. */
static inline struct request *request_find(MPI_Request handle)
{
    struct request *request = object_find(KIND_REQUEST, (intptr_t)handle);
    return likely(request && !request->orphan) ? request : NULL;
}

/* Raises an error unless each of the user's handles is a request or MPI_REQUEST_NULL. */
int request_check_array(int count, const MPI_Request handles[]);

#endif
