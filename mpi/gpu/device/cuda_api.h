/* The part of NVIDIA's driver API that Kith calls, declared here so that no toolkit is needed, and
 * what the cuda_*.c files share. Every function is in the drivers of CUDA 11.8. */
#ifndef KITH_CUDA_API_H
#define KITH_CUDA_API_H

#include <time.h>

#include "gpu/device/device.h"
#include "locality/stdio_guard.h"

/* X(name, value): each is `name` with CU_ before it in the toolkit's header. */
#define CUDA_CONSTANTS(X)                                         \
    X(POINTER_ATTRIBUTE_CONTEXT, 1)                               \
    X(POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                           \
    X(POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)                           \
    X(POINTER_ATTRIBUTE_BUFFER_ID, 7)                             \
    X(POINTER_ATTRIBUTE_IS_MANAGED, 8)                            \
    X(POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                        \
    X(POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10)           \
    X(POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                     \
    X(POINTER_ATTRIBUTE_RANGE_SIZE, 12)                           \
    X(MEMORYTYPE_HOST, 1)                                         \
    X(MEMORYTYPE_DEVICE, 2)                                       \
    X(DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 116)            \
    X(DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS, 117) \
    X(DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, 118)      \
    X(DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 124)                    \
    X(FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST, 1)                \
    X(FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, 0)         \
    X(FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER, 100)                 \
    X(STREAM_NON_BLOCKING, 1)                                     \
    X(STREAM_DEFAULT, 0)                                          \
    X(STREAM_CAPTURE_MODE_RELAXED, 2)                             \
    X(EVENT_DISABLE_TIMING, 2)                                    \
    X(MEMHOSTALLOC_PORTABLE, 1)                                   \
    X(MEMHOSTALLOC_DEVICEMAP, 2)                                  \
    X(IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                         \
    X(MEM_ALLOCATION_TYPE_PINNED, 1)                              \
    X(MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)                   \
    X(MEM_LOCATION_TYPE_DEVICE, 1)                                \
    X(MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                         \
    X(MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1)

#define CUDA_DEFINE_CONSTANT(name, value) CUDA_##name = (value),
enum { CUDA_CONSTANTS(CUDA_DEFINE_CONSTANT) CUDA_OUT_OF_MEMORY = 2, CUDA_NOT_READY = 600 };

#define CUDA_STREAM_PER_THREAD ((void *)2)

struct cuda_allocation_properties {
    int type, handle_types, location_type, ordinal;
    void *unused;
    uint64_t flags;
};

struct cuda_access {
    int location_type, ordinal, flags;
};

/* X(name, suffix of its symbol, parameters). Each returns 0 or an error's number. Device addresses
 * are pointers here, which 64-bit Linux passes just like the header's integers. */
#define CUDA_FUNCTIONS(X)                                                                   \
    X(Init, , unsigned)                                                                     \
    X(DriverGetVersion, , int *)                                                            \
    X(GetErrorName, , int, const char **)                                                   \
    X(DeviceGetCount, , int *)                                                              \
    X(DeviceGetName, , char *, int, int)                                                    \
    X(DeviceGetUuid, _v2, struct device_uuid *, int)                                        \
    X(DeviceGetPCIBusId, , char *, int, int)                                                \
    X(DeviceGetAttribute, , int *, int, int)                                                \
    X(DeviceTotalMem, _v2, size_t *, int)                                                   \
    X(DevicePrimaryCtxRetain, , void **, int)                                               \
    X(DevicePrimaryCtxRelease, _v2, int)                                                    \
    X(CtxGetCurrent, , void **)                                                             \
    X(CtxGetApiVersion, , void *, unsigned *)                                               \
    X(CtxGetDevice, , int *)                                                                \
    X(CtxPushCurrent, _v2, void *)                                                          \
    X(CtxPopCurrent, _v2, void **)                                                          \
    X(CtxGetStreamPriorityRange, , int *, int *)                                            \
    X(PointerGetAttributes, , unsigned, const int *, void **, const void *)                 \
    X(PointerSetAttribute, , const void *, int, void *)                                     \
    X(StreamCreateWithPriority, , void **, unsigned, int)                                   \
    X(StreamIsCapturing, , void *, int *)                                                   \
    X(ThreadExchangeStreamCaptureMode, , int *)                                             \
    X(StreamSynchronize, , void *)                                                          \
    X(StreamDestroy, _v2, void *)                                                           \
    X(EventCreate, , void **, unsigned)                                                     \
    X(EventRecord, , void *, void *)                                                        \
    X(EventQuery, , void *)                                                                 \
    X(EventSynchronize, , void *)                                                           \
    X(EventDestroy, _v2, void *)                                                            \
    X(MemcpyAsync, , void *, const void *, size_t, void *)                                  \
    X(ModuleLoadData, , void **, const void *)                                              \
    X(ModuleGetFunction, , void **, void *, const char *)                                   \
    X(ModuleUnload, , void *)                                                               \
    X(LaunchKernel, , void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
      unsigned, void *, const void **, void **)                                             \
    X(MemAlloc, _v2, char **, size_t)                                                       \
    X(MemFree, _v2, void *)                                                                 \
    X(MemHostAlloc, , void **, size_t, unsigned)                                            \
    X(MemFreeHost, , void *)                                                                \
    X(IpcGetMemHandle, , struct device_handle *, void *)                                    \
    X(IpcOpenMemHandle, _v2, char **, struct device_handle, unsigned)                       \
    X(IpcCloseMemHandle, , void *)                                                          \
    X(MemCreate, , uint64_t *, size_t, const struct cuda_allocation_properties *, uint64_t) \
    X(MemRelease, , uint64_t)                                                               \
    X(MemAddressReserve, , char **, size_t, size_t, void *, uint64_t)                       \
    X(MemAddressFree, , void *, size_t)                                                     \
    X(MemMap, , void *, size_t, size_t, uint64_t, uint64_t)                                 \
    X(MemUnmap, , void *, size_t)                                                           \
    X(MemSetAccess, , void *, size_t, const struct cuda_access *, size_t)                   \
    X(MemExportToShareableHandle, , int *, uint64_t, int, uint64_t)                         \
    X(MemImportFromShareableHandle, , uint64_t *, intptr_t, int)                            \
    X(MemGetHandleForAddressRange, , int *, void *, size_t, int, uint64_t)                  \
    X(FlushGPUDirectRDMAWrites, , int, int)

/* A function that an older driver lacks fails with an error. */
extern struct cuda {
#define CUDA_DECLARE_FUNCTION(name, suffix, ...) int (*name)(__VA_ARGS__);
    CUDA_FUNCTIONS(CUDA_DECLARE_FUNCTION)
} cuda;

struct cuda_kernel {
    void *module, *function;
    time_t tried; /* when it was last refused for lack of memory */
    bool refused; /* for any other reason */
};

struct device {
    void *context;
    int ordinal;
    bool retained; /* the context is the GPU's primary one, and Kith holds it */
    bool lost;
    void *stream;          /* NULL, the default stream, if there was no memory for another */
    void *blocking_stream; /* see device_mark_default_stream; made on first use */
    void *witness;         /* pinned memory, which ends with the context */
    uint64_t witness_id;
    struct device_mark *spare_marks;
    struct cuda_kernel move, reduce;
};

/* The PTX of the kernels, or NULL in a build without the toolkit. */
extern const char *const cuda_move_ptx, *const cuda_reduce_ptx;

/* 0 for memory that the driver does not know. */
uint64_t cuda_buffer_id(const void *address);

/* 0 for an attribute that the driver does not know. */
int cuda_attribute(int ordinal, int attribute);

/* Calls device_fault unless `result` is 0. */
void cuda_require(int result, const char *call);

/* The result of a driver call, made in the device's context whichever the thread has. While any
 * thread captures a graph, the driver refuses to wait, query, allocate or free, and spoils the
 * capture, unless the caller is in the relaxed mode. */
#define CUDA_IN(device, call)                                    \
    ({                                                           \
        void *popped;                                            \
        int outcome = cuda.CtxPushCurrent((device)->context);    \
        if (!outcome) {                                          \
            int capture_mode = CUDA_STREAM_CAPTURE_MODE_RELAXED; \
            cuda.ThreadExchangeStreamCaptureMode(&capture_mode); \
            outcome = cuda.call;                                 \
            cuda.ThreadExchangeStreamCaptureMode(&capture_mode); \
            cuda.CtxPopCurrent(&popped);                         \
        }                                                        \
        outcome;                                                 \
    })

/* The same for a call in which the driver may open a descriptor. */
#define CUDA_OPENING_IN(device, call) STDIO_GUARDED(CUDA_IN(device, call))

#endif
