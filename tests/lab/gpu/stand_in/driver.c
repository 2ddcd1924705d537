/* Devices and contexts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum { STACK_DEPTH = 8 };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool initialised;
static struct CUctx_st primaries[GPUS] = {{.ordinal = 0}, {.ordinal = 1}};
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int top;

bool driver_lock(void)
{
    pthread_mutex_lock(&lock);
    return initialised;
}

void driver_unlock(bool *up)
{
    (void)up;
    pthread_mutex_unlock(&lock);
}

void misuse(const char *condition, const char *function)
{
    fprintf(stderr, "stand-in driver: %s: %s does not hold\n", function, condition);
    abort();
}

bool lacks(const char *feature)
{
    const char *features = getenv("STAND_IN_GPU_LACKS");
    return features && strstr(features, feature);
}

int gpu_number(int ordinal)
{
    const char *first = getenv("STAND_IN_GPU_FIRST");
    return (ordinal + (first && *first == '1')) % GPUS;
}

CUcontext context_current(void)
{
    return stack[top] && stack[top]->active ? stack[top] : NULL;
}

CUresult cuInit(unsigned flags)
{
    if (flags || lacks("init"))
        return CUDA_ERROR_NO_DEVICE;
    if (!driver_lock())
        memory_start();
    initialised = true;
    driver_unlock(NULL);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = 11080;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = GPUS;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER();
    snprintf(name, (size_t)length, "Stand-in GPU %d", gpu_number(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER();
    memset(uuid, 0xa0 + gpu_number(device), sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device)
{
    ENTER();
    snprintf(id, (size_t)length, gpu_number(device) ? "0000:9A:00.0" : "0000:1A:00.0");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    REQUIRE(device >= 0 && device < GPUS);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
        *value = 1;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        *value = lacks("ordering") ? 0 : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
        *value = !lacks("dmabuf");
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER();
    *context = &primaries[device];
    (*context)->active = true;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER();
    return primaries[device].active ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *parameters __attribute__((unused)),
                     unsigned flags, CUdevice device)
#else
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
#endif
{
    ENTER();
    *context = malloc(sizeof **context);
    REQUIRE(*context && !flags);
    **context = (struct CUctx_st){.ordinal = device, .active = true};
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context)
{
    ENTER();
    streams_drain();
    memory_reset(context);
    context->active = false;
    context->resets++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    return cuCtxDestroy(&primaries[device]);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER();
    *flags = 0;
    *active = primaries[device].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    *context = stack[top];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    stack[top] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER();
    REQUIRE(context && top + 1 < STACK_DEPTH);
    stack[++top] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE(top > 0);
    *context = stack[top--];
    return CUDA_SUCCESS;
}

/* It answers even for a context that was reset. */
CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    if (!stack[top])
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = stack[top]->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    ENTER();
    *version = 3020;
    return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_CONTEXT();
    *least = 0;
    *greatest = -1;
    return CUDA_SUCCESS;
}
