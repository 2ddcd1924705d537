/* All that Kith asks of a GPU vendor's driver. The cuda_*.c files provide it for NVIDIA's; another
 * vendor needs this and the two kernels of kernels.h. Nothing here knows of MPI.
 *
 * The driver is opened at run time, and only device_survey initialises it. A `struct device` is one
 * of the program's own contexts with a queue of Kith's, whose work runs in order, apart from the
 * program's streams. No call disturbs a thread that captures a graph, be it the caller or another.
 * A shortage is reported by the result; any other failure goes to device_fault.
 */
#ifndef KITH_DEVICE_H
#define KITH_DEVICE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "gpu/device/kernels.h"
#include "locality/reason.h"

/* Set by the caller before it opens a device. Does not return. */
extern void (*device_fault)(const char *why);

/* Whether a library of this path is the driver, and whether the kernel shows a GPU. Neither opens
 * anything. */
bool device_is_driver(const char *path);
bool device_is_installed(void);

/* Everything below needs this to have succeeded. Any thread may call it, and call it again. */
bool device_driver_open(struct reason *why);

/* Whether the address is in device or managed memory. Pinned memory is the host's. */
bool device_holds(const void *address);
bool device_has_pinned(const void *address);

struct device_uuid {
    uint8_t bytes[16];
};

static inline bool device_uuid_equal(const struct device_uuid *a, const struct device_uuid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

enum { DEVICE_PCI_BYTES = 16 };

struct device_facts {
    struct device_uuid uuid;
    char pci[DEVICE_PCI_BYTES];
    bool rdma, dmabuf; /* whether adapters can reach its memory, and through a dma-buf */
};

struct device_allocation {
    char *base;
    size_t bytes;
    uint64_t id; /* never used again in this process */
    bool exportable, managed;
    void *context; /* NULL for memory that belongs to none */
    int ordinal;
};

/* False unless device_holds. */
bool device_locate(const void *address, struct device_allocation *allocation);

/* The same for the calling thread's context: only `context` and `ordinal` are set. */
bool device_locate_current(struct device_allocation *where);

/* The facts of the GPU with this ordinal. */
bool device_describe(int ordinal, struct device_facts *facts);

struct device;

/* Works in where->context, or if there is none, in a context of that GPU. NULL without memory. */
struct device *device_open(const struct device_allocation *where);
bool device_serves(const struct device *device, const struct device_allocation *where);

/* The program has destroyed or reset the context, and all that was made in it. Such a device takes
 * only the calls that free, and device_has_passed, for which all its marks have passed. */
bool device_is_lost(struct device *device);
void device_close(struct device *device);

/* The queue. Either side of a copy may be any memory. */
void device_copy(struct device *device, void *to, const void *from, size_t bytes);
void device_wait(struct device *device);

/* These return false, having queued nothing, if the kernel cannot be loaded. */
bool device_move(struct device *device, const struct move_job *job);
bool device_reduce(struct device *device, const struct reduce_job *job);
bool device_can_reduce(struct device *device);

/* A place in the queue. NULL is one that has been passed. A mark ends when it is seen passed. */
struct device_mark;
struct device_mark *device_mark(struct device *device);
bool device_has_passed(struct device *device, struct device_mark *mark);
void device_await(struct device *device, struct device_mark *mark);

/* A place after all that is now in the context's legacy default stream, and in the calling thread's
 * per-thread default stream. The program's other streams do not delay it. */
struct device_mark *device_mark_default_stream(struct device *device);

/* Host memory that the GPU reaches at the same address, or NULL. */
void *device_pin(struct device *device, size_t bytes);
void device_unpin(struct device *device, void *memory);

/* Memory that was allocated or mapped. */
struct device_memory {
    char *base;
    size_t bytes;
    bool by_descriptor;
};

/* What is allocated by descriptor must be a multiple of this. */
enum { DEVICE_PAGE = 2 << 20 };

/* With `descriptor`, which the caller closes, others can map the memory through that. */
bool device_allocate(struct device *device, size_t bytes, int *descriptor,
                     struct device_memory *memory);
void device_free(struct device *device, const struct device_memory *memory);

/* Names an exportable allocation to processes on this kernel that have another PID. */
struct device_handle {
    uint8_t bytes[64];
};

bool device_export(struct device *device, void *base, struct device_handle *handle);
bool device_map_handle(struct device *device, const struct device_handle *handle, size_t bytes,
                       struct device_memory *memory);
bool device_map_descriptor(struct device *device, int descriptor, size_t bytes,
                           struct device_memory *memory);
void device_unmap(struct device *device, const struct device_memory *memory);

/* Before an adapter is given an allocation: makes the program's blocking copies to it end before
 * they return, as an adapter waits for no stream. */
void device_prepare_rdma(struct device *device, void *base);

/* A dma-buf of whole pages, or -1. */
int device_export_dmabuf(struct device *device, void *base, size_t bytes);

/* After an adapter has written: makes that visible to whatever the GPU does next. */
void device_flush_rdma(struct device *device);

enum { DEVICE_NAME_BYTES = 96, DEVICE_MOST_SURVEYED = 64 };

struct device_survey {
    int driver_version; /* 12040 for 12.4; 0 without a driver */
    bool kernels;       /* this build has them */
    int count;
    struct device_entry {
        char name[DEVICE_NAME_BYTES];
        size_t memory;
        struct device_facts facts;
    } entries[DEVICE_MOST_SURVEYED];
};

/* Opens and initialises the driver, but makes no context. Refuses if it finds no GPU. */
bool device_survey(struct device_survey *survey, struct reason *why);

#endif
