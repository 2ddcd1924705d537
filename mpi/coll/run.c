/* Drives step functions: on the stack for a blocking call, and from a request otherwise. */
#include "coll/run.h"

#include <stdlib.h>

#include "gpu/gpu.h"
#include "p2p/request.h"
#include "runtime/engine.h"
#include "stuck/wait.h"

/* A tag holds its range, a count, and in the lowest bit whether the message goes between the groups
 * of an intercommunicator, whose ranks would be confused otherwise. */
enum tag_range { TAGS_BEGUN, TAGS_PREPARED, TAGS_ONE_GROUP, TAGS_BLOCKING };
enum { TAG_COUNT_BITS = 28 };

/* The error of a run on which a wait gave up. That wait has raised it. */
enum { RUN_FORSAKEN = MPI_ERR_OTHER };

struct allocation {
    struct allocation *next;
    alignas(max_align_t) char bytes[];
};

/* The state of a collective's request. */
struct lasting_run {
    struct run run;
    struct request *request;
    run_steps *steps;
    const struct run_keeper *keeper;
    size_t room; /* for arguments */
    alignas(max_align_t) char arguments[];
};

/* The latest one to be freed. They are too large for malloc's fast path. */
static struct lasting_run *spare;

__attribute__((destructor)) static void free_spare(void)
{
    free(spare);
    spare = NULL;
}

static int tag_in(enum tag_range range, uint32_t count)
{
    return (int)(((uint32_t)range << TAG_COUNT_BITS | (count & ((1U << TAG_COUNT_BITS) - 1))) << 1);
}

static inline int run_prepare(struct run *run, struct comm *comm, int tag, bool blocking)
{
    int error;
    if (unlikely(!comm->group->hierarchy) && (error = hierarchy_build(comm->group)))
        return error;
    run->comm = comm;
    run->hierarchy = comm->group->hierarchy;
    run->envelope = (struct envelope){comm->context | 1, comm->rank, tag};
    run->blocking = blocking;
    return MPI_SUCCESS;
}

static inline void run_rewind(struct run *run)
{
    run->suspended = run->exact = false;
    run->pending = run->used = 0;
    run->capacity = RUN_TRANSFERS;
    run->transfers = run->own_transfers;
    run->error = MPI_SUCCESS;
    run->scratch_used = 0;
    run->allocations = NULL;
    run->gpu_scratch = NULL;
    run->frames[0].resume = 0;
}

static inline void run_free_memory(struct run *run)
{
    if (unlikely(run->gpu_scratch))
        gpu_scratch_free(&run->gpu_scratch);
    while (run->allocations) {
        struct allocation *allocation = run->allocations;
        run->allocations = allocation->next;
        free(allocation);
    }
}

static inline int run_result(const struct run *run)
{
    if (likely(!run->error))
        return MPI_SUCCESS;
    if (run->error == RUN_FORSAKEN)
        return MPI_ERR_OTHER;
    if (run->error == MPI_ERR_NO_MEM)
        return error_no_memory(run->needed);
    if (run->needed < run->available)
        return error_raise(MPI_ERR_TRUNCATE,
                           "%zu bytes arrived where %zu were expected; the ranks' counts and "
                           "datatypes must describe equal amounts",
                           run->needed, run->available);
    return error_raise(MPI_ERR_TRUNCATE,
                       "%zu bytes were sent where the receive buffer has room for %zu; the ranks' "
                       "counts and datatypes must describe equal amounts",
                       run->needed, run->available);
}

void *run_allocate(struct run *run, size_t bytes)
{
    if (bytes <= RUN_SCRATCH - run->scratch_used) {
        char *memory = run->scratch + run->scratch_used;
        run->scratch_used += (bytes + alignof(max_align_t) - 1) & -alignof(max_align_t);
        return memory;
    }
    struct allocation *allocation = bytes < PTRDIFF_MAX ? malloc(sizeof *allocation + bytes) : NULL;
    if (!allocation) {
        run->error = MPI_ERR_NO_MEM;
        run->needed = bytes;
        return NULL;
    }
    allocation->next = run->allocations;
    run->allocations = allocation;
    return allocation->bytes;
}

void *run_allocate_beside(struct run *run, struct data beside, size_t bytes)
{
    void *memory =
        data_is_on_gpu(&beside) ? gpu_scratch_add(&run->gpu_scratch, &beside, bytes) : NULL;
    return memory ? memory : run_allocate(run, bytes);
}

bool run_reserve(struct run *run, size_t transfers)
{
    if (transfers <= (size_t)run->capacity)
        return true;
    run->transfers = run_allocate(run, transfers * sizeof *run->transfers);
    run->capacity = (int)transfers;
    return run->transfers != NULL;
}

/* The run takes no further step, so no rank is sent a result that lacks a part. */
static void give_up(void *owner)
{
    struct run *run = owner;
    run->error = RUN_FORSAKEN;
    for (int i = 0; i < run->used; i++)
        transfer_cancel(&run->transfers[i]);
}

static void list_transfers(struct needs *needs, void *subject)
{
    struct run *run = subject;
    for (int i = 0; i < run->used; i++)
        needs_add(needs,
                  (struct need){&run->transfers[i], .comm = run->comm, .purpose = FOR_COLLECTIVE,
                                .give_up = give_up, .owner = run});
}

bool run_wait(struct run *run)
{
    if (!run->blocking) {
        run->suspended = true;
        return false;
    }
    struct wait wait = {0};
    while (run->pending)
        wait_turn(&wait, list_transfers, run);
    return !wait.error;
}

static int run_on_stack(struct comm *comm, int tag, run_steps *steps, const void *arguments)
{
    struct run run;
    int error = run_prepare(&run, comm, tag, true);
    if (error)
        return error;
    run_rewind(&run);
    steps(&run, run.frames, arguments);
    run_free_memory(&run);
    return run_result(&run);
}

/* These are counted apart, since some programs let them pass nonblocking ones on some ranks. */
int run_blocking(struct comm *comm, run_steps *steps, const void *arguments)
{
    int tag = tag_in(TAGS_BLOCKING, comm->collectives_blocking++);
    return run_on_stack(comm, tag, steps, arguments);
}

int run_internal(struct comm *comm, run_steps *steps, const void *arguments)
{
    if (comm->remote)
        return run_on_stack(comm, tag_in(TAGS_ONE_GROUP, 0), steps, arguments);
    return run_blocking(comm, steps, arguments);
}

static void lasting_resume(struct task *task)
{
    struct lasting_run *lasting = container_of(task, struct lasting_run, run.task);
    struct run *run = &lasting->run;
    if (run->error != RUN_FORSAKEN && !lasting->steps(run, run->frames, lasting->arguments) &&
        run->suspended)
        return;
    run_free_memory(run);
    request_complete(lasting->request, run->error);
}

static int lasting_start(struct request *request)
{
    struct lasting_run *lasting = request->state;
    run_rewind(&lasting->run);
    lasting_resume(&lasting->run.task);
    return MPI_SUCCESS;
}

static void lasting_order(struct request *request)
{
    const struct lasting_run *lasting = request->state;
    if (lasting->keeper)
        lasting->keeper->order(lasting->arguments);
}

static int lasting_report(struct request *request, MPI_Status *status)
{
    (void)status;
    const struct lasting_run *lasting = request->state;
    return run_result(&lasting->run);
}

static void lasting_free(struct lasting_run *lasting)
{
    if (lasting->keeper)
        lasting->keeper->drop(lasting->arguments);
    free(spare);
    spare = lasting;
}

static void lasting_destroy(struct request *request)
{
    lasting_free(request->state);
}

static void lasting_list_needs(struct needs *needs, struct request *request)
{
    struct lasting_run *lasting = request->state;
    list_transfers(needs, &lasting->run);
}

static const struct request_ops nonblocking_ops = {
    .report = lasting_report, .destroy = lasting_destroy, .list_needs = lasting_list_needs};
static const struct request_ops persistent_ops = {.start = lasting_start,
                                                  .order = lasting_order,
                                                  .report = lasting_report,
                                                  .destroy = lasting_destroy,
                                                  .list_needs = lasting_list_needs};

static struct lasting_run *lasting_allocate(size_t room)
{
    struct lasting_run *lasting = spare;
    if (lasting && lasting->room >= room)
        spare = NULL;
    else if ((lasting = malloc(sizeof *lasting + room)))
        lasting->room = room;
    return lasting;
}

static int lasting_new(run_steps *steps, const struct run_keeper *keeper, const void *arguments,
                       struct lasting_run **made)
{
    size_t room = keeper ? keeper->size : 0;
    struct lasting_run *lasting = lasting_allocate(room);
    if (!lasting)
        return error_no_memory(sizeof *lasting + room);
    int error = keeper ? keeper->keep(memcpy(lasting->arguments, arguments, keeper->size)) : 0;
    if (error) {
        free(lasting);
        return error;
    }
    lasting->steps = steps;
    lasting->keeper = keeper;
    lasting->run.task.run = lasting_resume;
    *made = lasting;
    return MPI_SUCCESS;
}

static int run_in_request(struct comm *comm, struct coll_form form, run_steps *steps,
                          const struct run_keeper *keeper, const void *arguments)
{
    /* Persistent collectives may be started in any order, so each has a tag for life. */
    bool persistent = form.mode == COLL_PERSISTENT;
    int tag = persistent ? tag_in(TAGS_PREPARED, comm->collectives_prepared++)
                         : tag_in(TAGS_BEGUN, comm->collectives_begun++);
    struct lasting_run *lasting;
    int error = lasting_new(steps, keeper, arguments, &lasting);
    if (error)
        return error;
    const struct request_ops *ops = persistent ? &persistent_ops : &nonblocking_ops;
    if ((error = run_prepare(&lasting->run, comm, tag, false)) ||
        (error = request_new(ops, comm, &lasting->request))) {
        lasting_free(lasting);
        return error;
    }
    lasting->request->state = lasting;
    *form.request = lasting->request;
    return persistent ? MPI_SUCCESS : lasting_start(lasting->request);
}

int run_collective(struct comm *comm, struct coll_form form, run_steps *steps,
                   const struct run_keeper *keeper, void *arguments)
{
    if (gpu_is_possible() && keeper && form.mode != COLL_PERSISTENT)
        keeper->order(arguments);
    if (form.mode != COLL_BLOCKING)
        return run_in_request(comm, form, steps, keeper, arguments);
    if (!engine_is_threaded() || !keeper)
        return run_blocking(comm, steps, arguments);
    /* Another thread may free a datatype or an operator while this one waits. */
    int error = keeper->keep(arguments);
    if (error)
        return error;
    error = run_blocking(comm, steps, arguments);
    keeper->drop(arguments);
    return error;
}
