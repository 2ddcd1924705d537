/* Allocating memory, and showing it to other processes and to adapters. */
#include <fcntl.h>
#include <unistd.h>

#include "gpu/device/cuda_api.h"

void *device_pin(struct device *device, size_t bytes)
{
    void *memory = NULL;
    unsigned flags = CUDA_MEMHOSTALLOC_PORTABLE | CUDA_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_OPENING_IN(device, MemHostAlloc(&memory, bytes, flags)) ? NULL : memory;
}

void device_unpin(struct device *device, void *memory)
{
    if (!device->lost)
        CUDA_IN(device, MemFreeHost(memory));
}

/* Such memory outlives a context. */
static void unmap_pages(struct device *device, const struct device_memory *memory)
{
    if (!device->lost)
        CUDA_IN(device, StreamSynchronize(device->stream));
    cuda.MemUnmap(memory->base, memory->bytes);
    cuda.MemAddressFree(memory->base, memory->bytes);
}

/* Releases `pages`: the mapping holds them from now on. */
static bool map_pages(struct device *device, uint64_t pages, size_t bytes,
                      struct device_memory *memory)
{
    const struct cuda_access access = {CUDA_MEM_LOCATION_TYPE_DEVICE, device->ordinal,
                                       CUDA_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct device_memory made = {NULL, bytes, true};
    bool reserved = !CUDA_IN(device, MemAddressReserve(&made.base, bytes, DEVICE_PAGE, NULL, 0));
    bool mapped = reserved && !CUDA_OPENING_IN(device, MemMap(made.base, bytes, 0, pages, 0)) &&
                  !CUDA_OPENING_IN(device, MemSetAccess(made.base, bytes, &access, 1));
    cuda.MemRelease(pages);
    if (mapped)
        *memory = made;
    else if (reserved)
        unmap_pages(device, &made);
    return mapped;
}

static bool allocate_pages(struct device *device, size_t bytes, int *descriptor,
                           struct device_memory *memory)
{
    const int kind = CUDA_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    const struct cuda_allocation_properties properties = {.type = CUDA_MEM_ALLOCATION_TYPE_PINNED,
                                                          .handle_types = kind,
                                                          .location_type =
                                                              CUDA_MEM_LOCATION_TYPE_DEVICE,
                                                          .ordinal = device->ordinal};
    uint64_t pages = 0;
    int exported = -1;
    if (CUDA_OPENING_IN(device, MemCreate(&pages, bytes, &properties, 0)))
        return false;
    if (CUDA_OPENING_IN(device, MemExportToShareableHandle(&exported, pages, kind, 0))) {
        cuda.MemRelease(pages);
        return false;
    }
    if (!map_pages(device, pages, bytes, memory)) {
        close(exported);
        return false;
    }
    *descriptor = exported;
    return true;
}

bool device_allocate(struct device *device, size_t bytes, int *descriptor,
                     struct device_memory *memory)
{
    if (descriptor)
        return allocate_pages(device, bytes, descriptor, memory);
    char *base = NULL;
    if (CUDA_OPENING_IN(device, MemAlloc(&base, bytes)))
        return false;
    *memory = (struct device_memory){base, bytes, false};
    return true;
}

void device_free(struct device *device, const struct device_memory *memory)
{
    if (memory->by_descriptor)
        unmap_pages(device, memory);
    else if (!device->lost)
        CUDA_IN(device, MemFree(memory->base));
}

bool device_export(struct device *device, void *base, struct device_handle *handle)
{
    return !CUDA_OPENING_IN(device, IpcGetMemHandle(handle, base));
}

bool device_map_handle(struct device *device, const struct device_handle *handle, size_t bytes,
                       struct device_memory *memory)
{
    char *base = NULL;
    if (CUDA_OPENING_IN(device,
                        IpcOpenMemHandle(&base, *handle, CUDA_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)))
        return false;
    *memory = (struct device_memory){base, bytes, false};
    return true;
}

bool device_map_descriptor(struct device *device, int descriptor, size_t bytes,
                           struct device_memory *memory)
{
    uint64_t pages = 0;
    return !CUDA_OPENING_IN(
               device, MemImportFromShareableHandle(&pages, descriptor,
                                                    CUDA_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)) &&
           map_pages(device, pages, bytes, memory);
}

void device_unmap(struct device *device, const struct device_memory *memory)
{
    if (memory->by_descriptor)
        unmap_pages(device, memory);
    else if (!device->lost)
        CUDA_IN(device, IpcCloseMemHandle(memory->base));
}

/* Memory from cuMemCreate refuses the attribute, as it has no blocking copies of its own. */
void device_prepare_rdma(struct device *device, void *base)
{
    const unsigned on = 1;
    CUDA_IN(device, PointerSetAttribute(&on, CUDA_POINTER_ATTRIBUTE_SYNC_MEMOPS, base));
}

int device_export_dmabuf(struct device *device, void *base, size_t bytes)
{
    int descriptor = -1;
    if (CUDA_OPENING_IN(device,
                        MemGetHandleForAddressRange(&descriptor, base, bytes,
                                                    CUDA_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0)))
        return -1;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return descriptor;
}

void device_flush_rdma(struct device *device)
{
    const int scope = CUDA_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER;
    if (cuda_attribute(device->ordinal, CUDA_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
        scope)
        return;
    cuda_require(CUDA_IN(device, FlushGPUDirectRDMAWrites(
                                     CUDA_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, scope)),
                 "cuFlushGPUDirectRDMAWrites");
}
