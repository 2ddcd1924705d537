#include "gpu/order.h"

#include <stdlib.h>

#include "gpu/station.h"
#include "gpu/transfer.h"
#include "runtime/error.h"
#include "runtime/progress.h"

struct stream_wait {
    struct gpu_order *order;
    struct device_mark *mark;
    struct stream_wait *next;
};

static void await_default_stream(struct station *station, struct gpu_order *order)
{
    struct device_mark *mark = device_mark_default_stream(station->device);
    if (device_has_passed(station->device, mark))
        return;
    struct stream_wait *wait = allocate_or_abort(sizeof *wait);
    *wait = (struct stream_wait){order, mark, station->waits};
    station->waits = wait;
    order->pending++;
    gpu_transfers_pending = true;
}

/* Each context has a default stream. The calling thread's may work on another's memory too, and
 * memory that belongs to no context may be used in any on its GPU. */
bool gpu_order_begin(struct gpu_order *order, const struct data *data, struct task *then)
{
    *order = (struct gpu_order){.then = then};
    struct device_allocation allocation, current;
    if (!settings.gpu_sync || !data_is_on_gpu(data) ||
        !station_at(data_first_byte(data), &allocation))
        return true;
    const struct station *own = device_locate_current(&current) ? station_for(&current) : NULL;
    for (struct station *station = stations; station; station = station->next)
        if (station == own ||
            (device_serves(station->device, &allocation) && !device_is_lost(station->device)))
            await_default_stream(station, order);
    return !order->pending;
}

void gpu_order_wait(char *base, struct datatype *type, size_t bytes)
{
    struct gpu_order order;
    gpu_order_begin(&order, &(struct data){base, type, bytes}, NULL);
    for (struct waiter waiter = {0}; order.pending;)
        progress_wait(&waiter);
}

bool stream_waits_poll(struct station *station)
{
    if (!station->waits)
        return false;
    /* A thread's context that holds none of the buffers may be destroyed meanwhile. */
    device_is_lost(station->device);
    for (struct stream_wait **place = &station->waits, *wait; (wait = *place);) {
        if (!device_has_passed(station->device, wait->mark)) {
            place = &wait->next;
            continue;
        }
        *place = wait->next;
        if (--wait->order->pending == 0 && wait->order->then)
            progress_schedule(wait->order->then);
        free(wait);
    }
    return station->waits != NULL;
}
