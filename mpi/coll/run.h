/* One rank's part in one collective, and the means to write its algorithm once for all three forms.
 *
 * An algorithm is a step function with parameters named `run` and `frame`. It returns true when it
 * has ended. Otherwise it is called again later with the same arguments, and goes on from the AWAIT
 * or CALL where it stopped. So:
 *
 *   - what stands before BEGIN_STEPS runs at every call, and only works things out from the
 *     arguments; it may hand the whole job, frame and all, to another step function;
 *   - whatever else must outlive an AWAIT or a CALL lives in the frame;
 *   - no transfer is left running at the end.
 *
 * In a blocking call the waits really wait, and a step function runs straight through. All of a
 * run's messages have one tag, so two ranks send and receive theirs in the same order. */
#ifndef KITH_RUN_H
#define KITH_RUN_H

#include <stdalign.h>

#include "abi/arguments.h"
#include "coll/team.h"
#include "p2p/transfer.h"
#include "runtime/progress.h"

enum {
    RUN_DEPTH = 11,      /* more than the longest chain of CALLs */
    RUN_TRANSFERS = 16,  /* in flight at once, unless more are reserved */
    RUN_SCRATCH = 2048,  /* bytes to be had without malloc */
    SHORT_MESSAGE = 4096 /* bytes up to which the transfers' short cuts are tried */
};

struct frame {
    int resume;
    int index;
    size_t bytes;
    char *buffer, *spare;
    const char *partial;
    size_t *offsets;
};

#define BEGIN_STEPS          \
    switch (frame->resume) { \
    default:

#define AWAIT(condition)              \
    do {                              \
        frame->resume = __LINE__;     \
        __attribute__((fallthrough)); \
    case __LINE__:                    \
        if (!(condition))             \
            return false;             \
    } while (0)

#define CALL(step, ...)                           \
    do {                                          \
        frame[1].resume = 0;                      \
        AWAIT(step(run, frame + 1, __VA_ARGS__)); \
    } while (0)

#define END_STEPS \
    }             \
    return true

struct run {
    struct comm *comm;
    const struct hierarchy *hierarchy; /* of the local group */
    struct envelope envelope;          /* of what this rank sends within its group */
    bool blocking;
    bool suspended;
    bool exact;         /* set by an algorithm that a short message would leave with wrong data */
    int pending;        /* transfers that have not finished */
    int used, capacity; /* of `transfers` */
    struct transfer *transfers;
    size_t received; /* the length, as it was sent, of the latest message to arrive */

    int error;                /* the run goes on after a truncation, so that no rank hangs */
    size_t needed, available; /* the sizes behind the error */

    size_t scratch_used;
    struct allocation *allocations;
    struct gpu_scratch *gpu_scratch;
    struct task task;
    struct frame frames[RUN_DEPTH];
    alignas(max_align_t) char scratch[RUN_SCRATCH];
    struct transfer own_transfers[RUN_TRANSFERS];
};

typedef bool run_steps(struct run *run, struct frame *frame, const void *arguments);

/* How a run that outlives its call keeps its arguments. */
struct run_keeper {
    size_t size;
    int (*keep)(void *arguments); /* takes references, and copies the user's arrays */
    void (*drop)(void *arguments);
    void (*order)(const void *arguments); /* calls gpu_order for the buffers */
};

int run_blocking(struct comm *comm, run_steps *steps, const void *arguments);

/* The same for coll.h's calls, which on an intercommunicator concern one group alone. */
int run_internal(struct comm *comm, run_steps *steps, const void *arguments);

/* Any form. `keeper` is NULL if there are no arguments. */
int run_collective(struct comm *comm, struct coll_form form, run_steps *steps,
                   const struct run_keeper *keeper, void *arguments);

/* Memory that lasts until the run ends, asked for while no transfer is running. After a failure
 * the step function returns false, and is not called again. */
void *run_allocate(struct run *run, size_t bytes);

/* The same on the GPU that holds `beside`, if one does and has room. Only the GPU-aware copies and
 * transfers may touch it. */
void *run_allocate_beside(struct run *run, struct data beside, size_t bytes);

/* Makes room for so many transfers at once, on the same terms. */
bool run_reserve(struct run *run, size_t transfers);

/* Each of these starts transfers with members of a team, named by index. run_receive may spin for
 * its message, so what that depends on is sent first; run_post_receive never does. */
void run_send(struct run *run, const struct team *team, int to, struct data data);
void run_receive(struct run *run, const struct team *team, int from, struct data data);
void run_post_receive(struct run *run, const struct team *team, int from, struct data data);
void run_exchange(struct run *run, const struct team *team, int to, struct data sent, int from,
                  struct data received);
void run_receive_reduced(struct run *run, const struct team *team, int from, struct data into,
                         op_kernel *kernel, const void *operand);

/* The same as run_receive, for a message whose length the algorithm leaves open. */
void run_receive_up_to(struct run *run, const struct team *team, int from, struct data data);

/* Fails the run, which still goes on, because the ranks disagree on a length. */
void run_note_mismatch(struct run *run, size_t sent, size_t expected);

/* A message from this rank to itself. Does nothing if it is in its place already. */
void run_copy(struct run *run, struct data to, struct data from);

bool run_wait(struct run *run);

/* For AWAIT: every transfer has finished. */
static inline bool run_settled(struct run *run)
{
    if (run->pending && !run_wait(run))
        return false;
    run->used = 0;
    return true;
}

/* For AWAIT: two more transfers may start. */
static inline bool run_has_room(struct run *run)
{
    return run->used + 2 <= run->capacity || run_settled(run);
}

static inline struct data no_data(void)
{
    return data_of_bytes(NULL, 0);
}

/* Pointer arithmetic that may start from MPI_BOTTOM. */
static inline char *address_plus(const void *address, MPI_Count bytes)
{
    return (char *)((uintptr_t)address + (uintptr_t)bytes);
}

#endif
