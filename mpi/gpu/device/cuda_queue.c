/* Kith's stream in one of the program's contexts: copies, kernels and events. */
#include <stdlib.h>

#include "gpu/device/cuda_api.h"

enum { WITNESS_BYTES = 64 };

struct device_mark {
    void *event;
    struct device_mark *next;
};

/* Memory from a pool or from cuMemCreate belongs to no context, and serves any on its GPU. */
static void adopt_context(struct device *device)
{
    struct device_allocation current;
    if (device_locate_current(&current) && current.ordinal == device->ordinal) {
        device->context = current.context;
        return;
    }
    cuda_require(STDIO_GUARDED(cuda.DevicePrimaryCtxRetain(&device->context, device->ordinal)),
                 "cuDevicePrimaryCtxRetain");
    device->retained = true;
}

struct device *device_open(const struct device_allocation *where)
{
    struct device *device = malloc(sizeof *device);
    if (!device)
        return NULL;
    *device = (struct device){.context = where->context, .ordinal = where->ordinal};
    if (!device->context)
        adopt_context(device);
    /* Messages go ahead of the program's own kernels, which others may be waiting to overlap. */
    int least = 0, greatest = 0;
    CUDA_IN(device, CtxGetStreamPriorityRange(&least, &greatest));
    if (CUDA_IN(device,
                StreamCreateWithPriority(&device->stream, CUDA_STREAM_NON_BLOCKING, greatest)))
        device->stream = NULL;
    device->witness = device_pin(device, WITNESS_BYTES);
    device->witness_id = cuda_buffer_id(device->witness);
    return device;
}

bool device_serves(const struct device *device, const struct device_allocation *where)
{
    return where->context ? where->context == device->context : where->ordinal == device->ordinal;
}

/* A context that was reset keeps its handle, so only what was made in it can tell. */
bool device_is_lost(struct device *device)
{
    device->lost = device->lost || cuda_buffer_id(device->witness) != device->witness_id;
    return device->lost;
}

static void unload(struct device *device, const struct cuda_kernel *kernel)
{
    if (kernel->module)
        CUDA_IN(device, ModuleUnload(kernel->module));
}

void device_close(struct device *device)
{
    for (struct device_mark *mark; (mark = device->spare_marks); free(mark)) {
        device->spare_marks = mark->next;
        if (!device->lost)
            CUDA_IN(device, EventDestroy(mark->event));
    }
    if (!device->lost) {
        unload(device, &device->move);
        unload(device, &device->reduce);
        if (device->stream)
            CUDA_IN(device, StreamDestroy(device->stream));
        if (device->blocking_stream)
            CUDA_IN(device, StreamDestroy(device->blocking_stream));
        if (device->witness)
            device_unpin(device, device->witness);
    }
    if (device->retained)
        cuda.DevicePrimaryCtxRelease(device->ordinal);
    free(device);
}

void device_copy(struct device *device, void *to, const void *from, size_t bytes)
{
    cuda_require(CUDA_IN(device, MemcpyAsync(to, from, bytes, device->stream)), "cuMemcpyAsync");
}

void device_wait(struct device *device)
{
    cuda_require(CUDA_IN(device, StreamSynchronize(device->stream)), "cuStreamSynchronize");
}

/* An older driver or GPU refuses the PTX for good. A full GPU is asked again once a second. */
static bool load(struct device *device, struct cuda_kernel *kernel, const char *ptx,
                 const char *name)
{
    if (kernel->function || kernel->refused || !ptx || kernel->tried == time(NULL))
        return kernel->function != NULL;
    void *module = kernel->module, *function = NULL;
    int result = module ? 0 : CUDA_OPENING_IN(device, ModuleLoadData(&module, ptx));
    if (!result) {
        kernel->module = module;
        result = CUDA_IN(device, ModuleGetFunction(&function, module, name));
    }
    kernel->function = result ? NULL : function;
    kernel->refused = result && result != CUDA_OUT_OF_MEMORY;
    kernel->tried = time(NULL);
    return !result;
}

static bool launch(struct device *device, const struct cuda_kernel *kernel, const void *job,
                   uint64_t threads)
{
    uint64_t blocks = (threads + KERNEL_BLOCK_THREADS - 1) / KERNEL_BLOCK_THREADS;
    return blocks <= INT32_MAX &&
           !CUDA_IN(device,
                    LaunchKernel(kernel->function, blocks ? (unsigned)blocks : 1, 1, 1,
                                 KERNEL_BLOCK_THREADS, 1, 1, 0, device->stream, &job, NULL));
}

bool device_move(struct device *device, const struct move_job *job)
{
    return load(device, &device->move, cuda_move_ptx, "kith_move") &&
           launch(device, &device->move, job, job->bytes / job->word);
}

bool device_can_reduce(struct device *device)
{
    return load(device, &device->reduce, cuda_reduce_ptx, "kith_reduce");
}

bool device_reduce(struct device *device, const struct reduce_job *job)
{
    uint64_t packs = (job->bytes + KERNEL_WIDEST_WORD - 1) / KERNEL_WIDEST_WORD;
    return device_can_reduce(device) && launch(device, &device->reduce, job, packs);
}

static struct device_mark *take_mark(struct device *device)
{
    struct device_mark *mark = device->spare_marks;
    if (mark) {
        device->spare_marks = mark->next;
        return mark;
    }
    mark = malloc(sizeof *mark);
    if (mark && !CUDA_IN(device, EventCreate(&mark->event, CUDA_EVENT_DISABLE_TIMING)))
        return mark;
    free(mark);
    return NULL;
}

struct device_mark *device_mark(struct device *device)
{
    struct device_mark *mark = take_mark(device);
    if (mark)
        cuda_require(CUDA_IN(device, EventRecord(mark->event, device->stream)), "cuEventRecord");
    else
        device_wait(device);
    return mark;
}

/* The calling thread's own, unless that is being captured, or a full GPU has no room for it. The
 * last resort is the legacy stream. */
static void *blocking_stream(struct device *device)
{
    int capturing = 0;
    if (!CUDA_IN(device, StreamIsCapturing(CUDA_STREAM_PER_THREAD, &capturing)) && !capturing)
        return CUDA_STREAM_PER_THREAD;
    if (!device->blocking_stream &&
        CUDA_IN(device, StreamCreateWithPriority(&device->blocking_stream, CUDA_STREAM_DEFAULT, 0)))
        device->blocking_stream = NULL;
    return device->blocking_stream;
}

/* Any call on the legacy stream itself also waits for all of the program's blocking streams, and
 * spoils the capture of one. An event in a blocking stream follows only that stream and the legacy
 * one. It must be an event: to query or synchronise an idle blocking stream waits for nothing. */
struct device_mark *device_mark_default_stream(struct device *device)
{
    struct device_mark *mark = take_mark(device);
    void *stream = blocking_stream(device);
    if (mark)
        cuda_require(CUDA_IN(device, EventRecord(mark->event, stream)), "cuEventRecord");
    else
        cuda_require(CUDA_IN(device, StreamSynchronize(NULL)), "cuStreamSynchronize");
    return mark;
}

static void end_mark(struct device *device, struct device_mark *mark)
{
    mark->next = device->spare_marks;
    device->spare_marks = mark;
}

bool device_has_passed(struct device *device, struct device_mark *mark)
{
    if (!mark)
        return true;
    int result = device->lost ? 0 : CUDA_IN(device, EventQuery(mark->event));
    if (result == CUDA_NOT_READY)
        return false;
    cuda_require(result, "cuEventQuery");
    end_mark(device, mark);
    return true;
}

void device_await(struct device *device, struct device_mark *mark)
{
    if (!mark)
        return;
    cuda_require(CUDA_IN(device, EventSynchronize(mark->event)), "cuEventSynchronize");
    end_mark(device, mark);
}
