/* Copying between any two buffers, of which at least one is a GPU's. */
#include "gpu/copy.h"

#include <stdlib.h>

#include "gpu/flow.h"
#include "gpu/move.h"
#include "gpu/order.h"
#include "gpu/pool.h"
#include "runtime/error.h"

enum { BOUNCE_BYTES = 256 << 10 };

static void read_range(struct station *station, const struct data *from, size_t offset,
                       const struct data *to)
{
    struct flow flow = flow_begin(station, *from, offset, to->bytes);
    flow_read(&flow, to, 0, to->bytes);
    flow_end(&flow);
}

static void write_range(struct station *station, const struct data *to, size_t offset,
                        const struct data *from)
{
    struct flow flow = flow_begin(station, *to, offset, from->bytes);
    flow_write(&flow, from, 0, from->bytes);
    flow_end(&flow);
}

void gpu_pack(struct data data, size_t offset, size_t bytes, void *packed)
{
    struct data to = data_of_bytes(packed, bytes);
    read_range(station_of(&data), &data, offset, &to);
}

void gpu_unpack(struct data data, size_t offset, size_t bytes, const void *packed)
{
    struct data from = data_of_bytes(packed, bytes);
    write_range(station_of(&data), &data, offset, &from);
}

static void copy_plainly(struct station *station, char *to, const char *from, size_t bytes)
{
    device_copy(station->device, to, from, bytes);
    device_wait(station->device);
}

void copy_to_host(struct station *station, const struct data *to, const struct data *from)
{
    struct data room = {to->base, to->type, from->bytes};
    if (to->type || from->type) {
        read_range(station, from, 0, &room);
        return;
    }
    copy_plainly(station, to->base, from->base, from->bytes);
    path_bytes[PATH_HOST] += from->bytes;
}

static void copy_from_host(struct station *station, const struct data *to, const struct data *from)
{
    if (to->type || from->type) {
        write_range(station, to, 0, from);
        return;
    }
    copy_plainly(station, to->base, from->base, from->bytes);
    path_bytes[PATH_HOST] += from->bytes;
}

static bool copy_within(struct station *station, const struct data *to, const struct data *from)
{
    struct piece between = {0};
    if (!to->type) {
        move_queue_pack(station, from, to->base);
    } else if (!from->type) {
        move_queue_unpack(station, to, from->base, from->bytes);
    } else if (pool_take(station, from->bytes, false, &between)) {
        move_queue_pack(station, from, between.base);
        move_queue_unpack(station, to, between.base, from->bytes);
    } else {
        return false;
    }
    device_wait(station->device);
    pool_give(&between);
    return true;
}

static void copy_through_host(struct station *target, const struct data *to, struct station *source,
                              const struct data *from)
{
    struct data bounce = data_of_bytes(allocate_or_abort(BOUNCE_BYTES), BOUNCE_BYTES);
    struct flow out = flow_begin(source, *from, 0, from->bytes);
    struct flow in = flow_begin(target, *to, 0, from->bytes);
    for (size_t done = 0; done < from->bytes; done += BOUNCE_BYTES) {
        size_t step = size_min(BOUNCE_BYTES, from->bytes - done);
        flow_read(&out, &bounce, 0, step);
        flow_write(&in, &bounce, 0, step);
    }
    flow_end(&out);
    flow_end(&in);
    free(bounce.base);
}

void gpu_copy(const struct data *to, const struct data *whole)
{
    struct data from = {whole->base, whole->type, size_min(to->bytes, whole->bytes)};
    if (!from.bytes)
        return;
    struct station *target = station_of(to), *source = station_of(&from);
    if (!target)
        copy_to_host(source, to, &from);
    else if (!source)
        copy_from_host(target, to, &from);
    else if (!to->type && !from.type)
        copy_plainly(target, to->base, from.base, from.bytes);
    else if (target != source || !copy_within(target, to, &from))
        copy_through_host(target, to, source, &from);
}

int mirror_open(const void *buffer, MPI_Count count, struct datatype *type, bool fetch,
                struct gpu_mirror *mirror)
{
    *mirror = (struct gpu_mirror){(void *)buffer, .original = data_of(buffer, count, type)};
    if (!data_is_on_gpu(&mirror->original))
        return MPI_SUCCESS;
    size_t room = datatype_room(type, count);
    if (!(mirror->memory = malloc(room)))
        return error_no_memory(room);
    mirror->buffer = datatype_origin(type, count, mirror->memory);
    mirror->copy = data_of(mirror->buffer, count, type);
    if (fetch)
        gpu_copy(&mirror->copy, &mirror->original);
    return MPI_SUCCESS;
}

int gpu_mirror_open(const void *buffer, MPI_Count count, struct datatype *type, bool fetch,
                    struct gpu_mirror *mirror)
{
    gpu_order(data_of(buffer, count, type));
    return mirror_open(buffer, count, type, fetch, mirror);
}

void gpu_mirror_close(struct gpu_mirror *mirror, size_t changed)
{
    if (!mirror->memory)
        return;
    mirror->copy.bytes = changed;
    gpu_copy(&mirror->original, &mirror->copy);
    free(mirror->memory);
}
