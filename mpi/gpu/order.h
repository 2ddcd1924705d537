/* Ordering MPI's use of a GPU buffer after the work that the program queued in its default stream.
 *
 * A cudaMemcpy or cudaMemset may return before it has run. Kith's own stream, a neighbour's GPU and
 * an adapter would all overtake it, so the host waits before any of them learns of the buffer. This
 * is done once, where a call of the program's hands a buffer over, and never by a later step, which
 * would wait for work that was queued after the call. Host memory, pinned too, is not ordered. */
#ifndef KITH_GPU_ORDER_H
#define KITH_GPU_ORDER_H

#include "datatype/datatype.h"

struct task;

/* The default streams that a buffer still waits for. */
struct gpu_order {
    int pending;
    struct task *then; /* scheduled when the last has been passed; may be NULL */
};

/* For a task, which must not wait. Returns true, and schedules nothing, if `data` is ready now.
 * Otherwise `order` must stay where it is until `pending` is 0. */
bool gpu_order_begin(struct gpu_order *order, const struct data *data, struct task *then);

void gpu_order_wait(char *base, struct datatype *type, size_t bytes);

/* May make progress and leave the engine, so it comes before the call has begun anything. */
static inline void gpu_order(struct data data)
{
    if (gpu_is_possible())
        gpu_order_wait(data.base, data.type, data.bytes);
}

#endif
