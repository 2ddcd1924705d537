/* Neighbours whose buffers are all on GPUs reduce directly: on each GPU one rank runs one kernel,
 * which reads its slice of every input and writes that of every output. Where ranks share a GPU,
 * that spares it the switches between them, each of which costs more than most kernels.
 *
 * Ranks cannot see each other's kinds of memory, so a ballot comes first. To spare programs that
 * use no GPU, small calls hold one only now and then, until one finds that every member does. */
#include "gpu/allreduce.h"

#include "coll/algorithms.h"
#include "gpu/copy.h"
#include "gpu/loan.h"
#include "gpu/move.h"
#include "locality/clock.h"
#include "runtime/error.h"

enum {
    ALWAYS_POLLED_BYTES = 1 << 20,
    CALLS_PER_BALLOT = 256,
    MOST_BYTES_THROUGH_HOST = 256 << 10, /* unless all buffers are lent where they lie */
    SLICE_GRAIN = 4096,
};

/* comm->gpu_standing */
enum { STANDING_UNKNOWN, STANDING_UNFIT, STANDING_FIT, STANDING_IN_USE };

/* Fixed-width, because ranks exchange it. */
struct ballot {
    uint64_t uses_gpu;
    uint64_t bytes; /* 0 unless both buffers are lent */
    int64_t arrival;
    struct loan in, out;
};

struct direct {
    struct station *station;
    struct piece copy;     /* stands for both buffers, if they cannot be lent where they lie */
    struct reduce_job job; /* empty unless this rank works */
    struct import *imports[2 * REDUCE_MOST_OPERANDS];
    char ready[REDUCE_MOST_OPERANDS]; /* by rank: it has mapped all that it needs */
    struct ballot ballots[];
};

static bool allreduce_on_copy(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    BEGIN_STEPS;
    struct reduction *copy = run_allocate(run, sizeof *copy);
    if (!copy || !operand_allocate_on_host(run, reduction, &frame->buffer))
        return false;
    *copy = *reduction;
    copy->in = copy->out = frame->buffer;
    frame->spare = (char *)copy;
    operand_copy(reduction, frame->buffer, reduction->in);
    CALL(allreduce_group, frame->spare);
    operand_copy(reduction, reduction->out, frame->buffer);
    END_STEPS;
}

static bool is_better_on_host(const struct reduction *reduction)
{
    struct data in = operand_data(reduction, reduction->in);
    struct data out = operand_data(reduction, reduction->out);
    return (data_is_on_gpu(&in) || data_is_on_gpu(&out)) &&
           (reduction->bytes <= MOST_BYTES_THROUGH_HOST || !gpu_has_kernel(reduction->kernel));
}

/* Either way its messages are those of allreduce_group, so each rank chooses for itself. */
static run_steps *choose_alone(const struct reduction *reduction)
{
    return is_better_on_host(reduction) ? allreduce_on_copy : allreduce_group;
}

static bool all_take_handles(const struct comm *comm)
{
    for (int rank = 1; rank < comm->size; rank++)
        for (int other = 0; other < rank; other++)
            if (!peers_take_handles(comm->peers[rank], comm->peers[other]))
                return false;
    return true;
}

static bool lend(const struct comm *comm, const struct reduction *reduction, struct direct *direct,
                 struct ballot *ballot)
{
    struct data in = data_of_bytes(reduction->in, reduction->bytes);
    struct data out = data_of_bytes(reduction->out, reduction->bytes);
    struct station *station = direct->station = data_is_on_gpu(&out) ? station_of(&out) : NULL;
    if (!station || station_of(&in) != station || !gpu_has_kernel(reduction->kernel) ||
        !device_can_reduce(station->device))
        return false;
    bool takes_handles = all_take_handles(comm);
    if (takes_handles && loan_in_place(&in, &ballot->in) && loan_in_place(&out, &ballot->out))
        return true;
    if (in.bytes <= MOST_BYTES_THROUGH_HOST ||
        !loan_copy(station, &in, takes_handles, &direct->copy, &ballot->in))
        return false;
    ballot->out = ballot->in;
    return true;
}

static void vote(const struct comm *comm, const struct reduction *reduction, struct direct *direct)
{
    struct ballot *ballot = &direct->ballots[comm->rank];
    *ballot = (struct ballot){0};
    ballot->bytes = lend(comm, reduction, direct, ballot) ? reduction->bytes : 0;
    ballot->uses_gpu = stations != NULL;
    ballot->arrival = clock_now();
}

/* Returns whether to reduce directly. */
static bool count_ballots(struct run *run, const struct ballot *ballots)
{
    bool in_use = true, lent = true;
    for (int rank = 0; rank < run->comm->size; rank++) {
        in_use &= ballots[rank].uses_gpu != 0;
        lent &= ballots[rank].bytes && ballots[rank].bytes == ballots[0].bytes;
    }
    /* Only blocking calls end in the same order on all ranks. */
    if (in_use && run->blocking)
        run->comm->gpu_standing = STANDING_IN_USE;
    return lent;
}

/* The last to come probably still has the GPU. */
static bool works(const struct ballot *ballots, int size, int rank)
{
    const struct ballot *own = &ballots[rank];
    for (const struct ballot *other = ballots; other < ballots + size; other++)
        if (device_uuid_equal(&other->out.gpu, &own->out.gpu) &&
            (other->arrival > own->arrival || (other->arrival == own->arrival && other > own)))
            return false;
    return true;
}

/* Its bytes are 0 for a rank that has nothing to do. */
static struct data slice_of(const struct ballot *ballots, int size, int rank)
{
    if (!works(ballots, size, rank))
        return no_data();
    int workers = 1, before = 0;
    for (int other = 0; other < size; other++) {
        workers += other != rank && works(ballots, size, other);
        before += other < rank && works(ballots, size, other);
    }
    struct pieces slices = {.bytes = ballots->bytes};
    slices.step = (slices.bytes / (size_t)workers / SLICE_GRAIN + 1) * SLICE_GRAIN;
    return pieces_range(&slices, before, 1);
}

static bool prepare(const struct comm *comm, const struct reduction *reduction,
                    struct direct *direct)
{
    struct data slice = slice_of(direct->ballots, comm->size, comm->rank);
    struct reduce_job *job = &direct->job;
    for (int rank = 0; slice.bytes && rank < comm->size; rank++) {
        const struct ballot *ballot = &direct->ballots[rank];
        struct import **imports = &direct->imports[2 * rank];
        const char *in = direct->copy.base ? direct->copy.base : reduction->in;
        char *out = direct->copy.base ? direct->copy.base : reduction->out;
        if (rank != comm->rank &&
            (!(in = import_borrow(direct->station, comm->peers[rank], &ballot->in, imports)) ||
             !(out = import_borrow(direct->station, comm->peers[rank], &ballot->out, imports + 1))))
            return false;
        job->in[job->inputs++] = in + (uintptr_t)slice.base;
        job->out[job->outputs++] = out + (uintptr_t)slice.base;
    }
    job->bytes = slice.bytes;
    return true;
}

static bool all_are_ready(const struct direct *direct, int size)
{
    return !memchr(direct->ready, false, (size_t)size);
}

static void carry_out(const struct reduction *reduction, struct direct *direct, int size)
{
    if (direct->job.bytes && all_are_ready(direct, size)) {
        if (!combine_queue(direct->station, reduction->kernel, &direct->job))
            error_fatal("the GPU refused to start the kernel of a reduction");
        device_wait(direct->station->device);
        path_bytes[loan_path(&direct->ballots->in)] += direct->job.bytes * (size_t)(size - 1);
    }
    for (int i = 0; i < 2 * size; i++)
        import_return(direct->station, direct->imports[i]);
}

static void take_result(const struct reduction *reduction, struct direct *direct)
{
    if (!direct->copy.base)
        return;
    struct data out = data_of_bytes(reduction->out, reduction->bytes);
    move_queue_unpack(direct->station, &out, direct->copy.base, out.bytes);
    device_wait(direct->station->device);
    pool_give(&direct->copy);
}

static struct pieces one_each(void *base, size_t bytes_each, int size)
{
    return (struct pieces){base, bytes_each * (size_t)size, bytes_each, NULL};
}

static bool allreduce_polled(struct run *run, struct frame *frame, const void *arguments)
{
    const struct reduction *reduction = arguments;
    const struct team *all = &run->hierarchy->all;
    struct direct *direct = frame->resume ? (struct direct *)(void *)frame->buffer : NULL;
    BEGIN_STEPS;
    if (!(direct = run_allocate(run, sizeof *direct + (size_t)all->size * sizeof(struct ballot))))
        return false;
    frame->buffer = memset(direct, 0, sizeof *direct);
    vote(run->comm, reduction, direct);
    CALL(allgather_pieces, all, one_each(direct->ballots, sizeof(struct ballot), all->size),
         NOBODY);
    if (count_ballots(run, direct->ballots)) {
        direct->ready[all->index] = prepare(run->comm, reduction, direct);
        CALL(allgather_pieces, all, one_each(direct->ready, 1, all->size), NOBODY);
        carry_out(reduction, direct, all->size);
    }
    if (all_are_ready(direct, all->size)) {
        /* The same exchange again tells everyone that the kernels have ended. */
        CALL(allgather_pieces, all, one_each(direct->ready, 1, all->size), NOBODY);
        take_result(reduction, direct);
    } else {
        pool_give(&direct->copy);
        CALL(choose_alone(reduction), reduction);
    }
    END_STEPS;
}

static bool is_fit(const struct comm *comm)
{
    if (comm->size < 2 || comm->size > REDUCE_MOST_OPERANDS)
        return false;
    for (int rank = 0; rank < comm->size; rank++)
        if (!comm->peers[rank]->card.gpu_pid || !peer_is_neighbour(comm->peers[rank]))
            return false;
    return true;
}

static bool is_polled(const struct reduction *reduction, struct comm *comm, bool blocking)
{
    if (comm->gpu_standing == STANDING_UNKNOWN)
        comm->gpu_standing = is_fit(comm) ? STANDING_FIT : STANDING_UNFIT;
    if (comm->gpu_standing == STANDING_UNFIT || !reduction->bytes)
        return false;
    if (reduction->bytes >= ALWAYS_POLLED_BYTES)
        return true;
    return blocking && (comm->gpu_standing == STANDING_IN_USE ||
                        comm->gpu_allreduces++ % CALLS_PER_BALLOT == 0);
}

run_steps *gpu_allreduce_choose(const struct reduction *reduction, struct comm *comm, bool blocking)
{
    return is_polled(reduction, comm, blocking) ? allreduce_polled : choose_alone(reduction);
}
