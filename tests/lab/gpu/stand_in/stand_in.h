/* A stand-in for libcuda.so.1, compiled against the toolkit's own header. It is stricter than the
 * driver: device addresses fault when the CPU touches them, queued work runs only once it is waited
 * for, and misuse aborts.
 *
 * STAND_IN_GPU_FOLDER  holds the machine's GPU memory, a file for each allocation
 * STAND_IN_GPU_FIRST   which of the machine's two GPUs has ordinal 0
 * STAND_IN_GPU_LACKS   any of: init, ptx, peers, dmabuf, peermem, ordering */
#ifndef KITH_STAND_IN_GPU_H
#define KITH_STAND_IN_GPU_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { GPUS = 2 };

struct CUctx_st {
    int ordinal;
    bool active;
    unsigned resets;
};

/* What a reset of its context destroys. */
struct owned {
    CUcontext context;
    unsigned resets;
};

static inline bool is_valid(struct owned owned, CUcontext context)
{
    return owned.context == context && owned.resets == context->resets;
}

/* Holds the driver's one lock to the end of the function, and leaves it if cuInit has not run. */
#define ENTER()                                                      \
    __attribute__((cleanup(driver_unlock))) bool up = driver_lock(); \
    if (!up)                                                         \
    return CUDA_ERROR_NOT_INITIALIZED

#define ENTER_CONTEXT()                    \
    ENTER();                               \
    CUcontext context = context_current(); \
    if (!context)                          \
    return CUDA_ERROR_INVALID_CONTEXT

/* Also turns the handle of a default stream into the stream itself. */
#define ENTER_STREAM(stream)                            \
    ENTER_CONTEXT();                                    \
    CUresult refusal = stream_find(context, &(stream)); \
    if (refusal)                                        \
    return refusal

/* For the calls that the driver takes to be unsafe while a graph is captured. */
#define REFUSE_DURING_CAPTURE() \
    if (captures_spoil())       \
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED

#define REQUIRE(condition) ((condition) ? (void)0 : misuse(#condition, __func__))

bool driver_lock(void);
void driver_unlock(bool *up);
_Noreturn void misuse(const char *condition, const char *function);
bool lacks(const char *feature);
int gpu_number(int ordinal);
CUcontext context_current(void);

/* Where the stand-in itself finds these bytes. Memory that it does not know is pageable. */
char *memory_reach(const void *address, size_t bytes, bool *pageable);

/* For a kernel, which reaches neither pageable memory nor a GPU that was not mapped for it. */
char *memory_reach_from(CUcontext context, const void *address);

bool memory_is_pinned(const void *address);
void memory_start(void);
void memory_reset(CUcontext context);

CUresult stream_find(CUcontext context, CUstream *stream);

/* Returns `bytes` of zeros, which `run` is given when its turn comes. */
void *stream_append(CUstream stream, void (*run)(void *arguments), size_t bytes);
void stream_finish(CUstream stream);
void streams_drain(void);

/* Invalidates the captures that forbid this thread unsafe calls. False if there are none. */
bool captures_spoil(void);

struct move_job;
struct reduce_job;
void run_move(const struct move_job *job, unsigned blocks);
void run_reduce(const struct reduce_job *job, unsigned blocks);

#endif
