/* What can be queued in a stream: copies, fills, host functions and Kith's kernels. */
#include <stdlib.h>
#include <string.h>

#include "gpu/device/kernels.h"
#include "stand_in.h"

struct CUmod_st {
    struct owned owned;
    const char *ptx;
};

static char move_function, reduce_function;

struct copy {
    char *to, *from;
    size_t bytes;
    char snapshot[]; /* of a pageable source */
};

static void run_copy(void *arguments)
{
    const struct copy *copy = arguments;
    memmove(copy->to, copy->from, copy->bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER_STREAM(stream);
    bool pageable_target, pageable_source;
    char *target = memory_reach((void *)to, bytes, &pageable_target);
    char *source = memory_reach((void *)from, bytes, &pageable_source);
    struct copy *copy =
        stream_append(stream, run_copy, sizeof *copy + (pageable_source ? bytes : 0));
    copy->to = target;
    copy->from = pageable_source ? memcpy(copy->snapshot, source, bytes) : source;
    copy->bytes = bytes;
    if (pageable_target)
        stream_finish(stream);
    return CUDA_SUCCESS;
}

/* Despite its name, it returns before it has run unless one side is pinned or the target pageable.
 */
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    CUstream stream = CU_STREAM_LEGACY;
    ENTER_STREAM(stream);
    CUresult result = cuMemcpyAsync(to, from, bytes, stream);
    if (memory_is_pinned((void *)to) || memory_is_pinned((void *)from))
        stream_finish(stream);
    return result;
}

struct fill {
    char *to;
    int value;
    size_t bytes;
};

static void run_fill(void *arguments)
{
    const struct fill *fill = arguments;
    memset(fill->to, fill->value, fill->bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    ENTER_STREAM(stream);
    bool pageable;
    struct fill *fill = stream_append(stream, run_fill, sizeof *fill);
    *fill = (struct fill){memory_reach((void *)to, bytes, &pageable), value, bytes};
    REQUIRE(!pageable);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes)
{
    CUstream stream = CU_STREAM_LEGACY;
    ENTER_STREAM(stream);
    CUresult result = cuMemsetD8Async(to, value, bytes, stream);
    if (memory_is_pinned((void *)to))
        stream_finish(stream);
    return result;
}

struct host_call {
    CUhostFn function;
    void *argument;
};

static void run_host_call(void *arguments)
{
    const struct host_call *call = arguments;
    call->function(call->argument);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
    ENTER_STREAM(stream);
    struct host_call *call = stream_append(stream, run_host_call, sizeof *call);
    *call = (struct host_call){function, argument};
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_CONTEXT();
    if (lacks("ptx") || !strstr(image, "\n.version 7."))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    *module = malloc(sizeof **module);
    REQUIRE(*module);
    **module = (struct CUmod_st){{context, context->resets}, image};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER_CONTEXT();
    REQUIRE(is_valid(module->owned, context) && strstr(module->ptx, name));
    *function = (CUfunction)(strcmp(name, "kith_move") == 0 ? &move_function : &reduce_function);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER_CONTEXT();
    REFUSE_DURING_CAPTURE();
    REQUIRE(is_valid(module->owned, context));
    streams_drain();
    free(module);
    return CUDA_SUCCESS;
}

static void take_move(CUcontext context, struct move_job *job)
{
    REQUIRE(((uintptr_t)job->scattered | (uintptr_t)job->packed | job->bytes) % job->word == 0);
    job->program = job->program ? (void *)memory_reach_from(context, job->program) : NULL;
    job->scattered = memory_reach_from(context, job->scattered);
    job->packed = memory_reach_from(context, job->packed);
}

static void take_reduce(CUcontext context, struct reduce_job *job)
{
    for (unsigned i = 0; i < job->inputs; i++)
        job->in[i] = memory_reach_from(context, job->in[i]);
    for (unsigned i = 0; i < job->outputs; i++)
        job->out[i] = memory_reach_from(context, job->out[i]);
}

struct launch {
    bool moves;
    unsigned blocks;
    struct move_job move;
    struct reduce_job reduce;
};

static void run_launch(void *arguments)
{
    const struct launch *launch = arguments;
    if (launch->moves)
        run_move(&launch->move, launch->blocks);
    else
        run_reduce(&launch->reduce, launch->blocks);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER_STREAM(stream);
    REQUIRE(blocks && grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !extra);
    REQUIRE(threads == KERNEL_BLOCK_THREADS);
    struct launch *launch = stream_append(stream, run_launch, sizeof *launch);
    launch->moves = function == (CUfunction)&move_function;
    launch->blocks = blocks;
    if (launch->moves)
        take_move(context, memcpy(&launch->move, *parameters, sizeof launch->move));
    else
        take_reduce(context, memcpy(&launch->reduce, *parameters, sizeof launch->reduce));
    return CUDA_SUCCESS;
}
