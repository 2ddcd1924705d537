/* What Kith keeps in each of the program's GPU contexts that it has been handed memory of. Private
 * to gpu/. There is none before that, so a rank that passes no such memory has no context. */
#ifndef KITH_GPU_STATION_H
#define KITH_GPU_STATION_H

#include "gpu/device/device.h"
#include "gpu/gpu.h"
#include "runtime/settings.h"

struct station {
    struct device *device;
    struct device_facts facts;
    struct block *blocks;       /* pool.c's */
    struct chunk *spare_chunks; /* flow.c's */
    struct program *programs;   /* move.c's */
    struct import *imports;     /* borrow.c's */
    struct stream_wait *waits;  /* order.c's */
    struct station *next;
};

/* The newest first. */
extern struct station *stations;

/* Opens one if need be. */
struct station *station_for(const struct device_allocation *where);

/* NULL for host memory. `allocation` may be NULL. */
struct station *station_at(const void *address, struct device_allocation *allocation);

static inline char *data_first_byte(const struct data *data)
{
    return (char *)((intptr_t)data->base + (data->type ? data->type->shape.displacement : 0));
}

static inline struct station *station_of(const struct data *data)
{
    return data->bytes ? station_at(data_first_byte(data), NULL) : NULL;
}

/* One for copying to host memory, if the process has a context anyway; else NULL. */
struct station *station_any(void);

/* In order.c. Returns whether any of the station's waits go on. */
bool stream_waits_poll(struct station *station);

/* In the order of the words of KITH_GPU_PATHS, and then what needs no leave. */
enum gpu_path { PATH_IPC, PATH_SHARED, PATH_KERNELS, PATH_DMABUF, PATH_PEERMEM, PATH_HOST, PATHS };

static inline bool path_is_allowed(enum gpu_path path)
{
    return settings.gpu_paths >> path & 1;
}

/* The bytes that this rank has moved by each, for KITH_REPORT=gpu. */
extern uint64_t path_bytes[PATHS];

#endif
