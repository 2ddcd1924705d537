/* Memory of every kind. Device addresses lie in a range that the CPU cannot touch; the stand-in
 * works on a second mapping, SPAN bytes further on. Freed addresses are used again at once. */
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stand_in.h"

#define SPAN ((size_t)32 << 30)
#define CAPACITY ((size_t)4 << 30)

enum { PAGE = 4096, GRAIN = 2 << 20, PLAIN_OFFSET = 512 };

/* What all processes of the machine share. */
struct machine {
    _Atomic uint64_t used, serials;
};

/* The page after the data in an allocation's file. */
struct label {
    uint64_t serial, bytes;
    int gpu;
    _Atomic int references;
};

struct pages {
    int fd;
    struct label *label;
};

struct range {
    enum kind { RESERVED, PLAIN, MANAGED, POOLED, PINNED, IMPORTED, MAPPED } kind;
    char *base;
    size_t bytes;
    uint64_t id;
    CUcontext context;
    int ordinal; /* of the GPU that may reach it; -1 for none */
    bool synchronous;
    struct pages pages;
    struct range *next;
};

struct handle {
    uint64_t serial, bytes;
    pid_t pid;
};

static char *space;
static struct machine *machine;
static struct range *ranges;
static uint64_t ids;

static size_t round_up(size_t bytes, size_t step)
{
    return (bytes + step - 1) / step * step;
}

static const char *path_of(uint64_t serial)
{
    static char path[PATH_MAX];
    REQUIRE(getenv("STAND_IN_GPU_FOLDER"));
    snprintf(path, sizeof path, "%s/memory-%lu", getenv("STAND_IN_GPU_FOLDER"), serial);
    return path;
}

static void *map(void *address, size_t bytes, int fd, size_t offset)
{
    int flags = (address ? MAP_FIXED : 0) | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    void *mapped = mmap(address, bytes, fd < 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
                        flags | MAP_NORESERVE, fd, (off_t)offset);
    REQUIRE(mapped != MAP_FAILED);
    return mapped;
}

void memory_start(void)
{
    int fd = open(path_of(0), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, PAGE) == 0);
    machine = map(NULL, PAGE, fd, 0);
    close(fd);
    space = (char *)round_up((uintptr_t)map(NULL, 2 * SPAN + GRAIN, -1, 0), GRAIN);
}

/* Takes ownership of `fd`. */
static struct pages pages_hold(int fd)
{
    struct stat status;
    REQUIRE(fstat(fd, &status) == 0 && status.st_size > PAGE);
    struct pages pages = {fd, map(NULL, PAGE, fd, (size_t)status.st_size - PAGE)};
    pages.label->references++;
    return pages;
}

static bool pages_new(size_t bytes, int ordinal, struct pages *pages)
{
    bytes = round_up(bytes, GRAIN);
    if (bytes > CAPACITY)
        return false;
    if (atomic_fetch_add(&machine->used, bytes) + bytes > CAPACITY) {
        machine->used -= bytes;
        return false;
    }
    uint64_t serial = atomic_fetch_add(&machine->serials, 1) + 1;
    int fd = open(path_of(serial), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)(bytes + PAGE)) == 0);
    *pages = pages_hold(fd);
    *pages->label = (struct label){serial, bytes, gpu_number(ordinal), 1};
    return true;
}

static void pages_release(struct pages pages)
{
    if (--pages.label->references == 0) {
        machine->used -= pages.label->bytes;
        unlink(path_of(pages.label->serial));
    }
    munmap(pages.label, PAGE);
    close(pages.fd);
}

static bool is_reachable(struct pages pages, int ordinal)
{
    return pages.label->gpu == gpu_number(ordinal) || !lacks("peers");
}

static struct range *range_at(const void *address, bool reserved)
{
    for (struct range *range = ranges; range; range = range->next)
        if ((range->kind == RESERVED) == reserved &&
            (uintptr_t)address - (uintptr_t)range->base < range->bytes)
            return range;
    return NULL;
}

static char *first_page(const struct range *range)
{
    return range->base - (uintptr_t)range->base % GRAIN;
}

static char *find_room(size_t bytes)
{
    char *start = space;
    for (const struct range *range = ranges; range;) {
        char *end = (char *)round_up((uintptr_t)range->base + range->bytes, GRAIN);
        bool overlaps = first_page(range) < start + bytes && start < end;
        start = overlaps ? end : start;
        range = overlaps ? ranges : range->next;
    }
    REQUIRE(start + bytes <= space + SPAN);
    return start;
}

static struct range *range_new(enum kind kind, char *base, size_t bytes, CUcontext context)
{
    struct range *range = malloc(sizeof *range);
    REQUIRE(range);
    *range = (struct range){
        kind, base, bytes, ++ids, context, context ? context->ordinal : -1, .next = ranges};
    return ranges = range;
}

/* Like the driver's small ones, plain allocations do not start at a page. */
static CUdeviceptr place(enum kind kind, struct pages pages, size_t bytes, CUcontext context)
{
    char *start = find_room(pages.label->bytes);
    map(start + SPAN, pages.label->bytes, pages.fd, 0);
    if (kind == MANAGED || kind == PINNED)
        map(start, pages.label->bytes, pages.fd, 0);
    bool shifted =
        (kind == PLAIN || kind == IMPORTED) && bytes + PLAIN_OFFSET <= pages.label->bytes;
    struct range *range = range_new(kind, start + (shifted ? PLAIN_OFFSET : 0), bytes, context);
    range->pages = pages;
    return (CUdeviceptr)range->base;
}

static void range_free(struct range *range)
{
    streams_drain();
    struct range **link = &ranges;
    while (*link != range)
        link = &(*link)->next;
    *link = range->next;
    if (range->kind != RESERVED) {
        map(first_page(range), range->pages.label->bytes, -1, 0);
        map(first_page(range) + SPAN, range->pages.label->bytes, -1, 0);
        pages_release(range->pages);
    }
    free(range);
}

void memory_reset(CUcontext context)
{
    for (struct range *range = ranges, *next; range; range = next) {
        next = range->next;
        if (range->context == context)
            range_free(range);
    }
}

static bool is_in_space(const void *address)
{
    return (uintptr_t)address - (uintptr_t)space < SPAN;
}

char *memory_reach(const void *address, size_t bytes, bool *pageable)
{
    *pageable = !is_in_space(address);
    if (*pageable)
        return (char *)address;
    REQUIRE(range_at(address, false) && range_at((const char *)address + bytes - 1, false));
    return (char *)address + SPAN;
}

bool memory_is_pinned(const void *address)
{
    const struct range *range = range_at(address, false);
    return range && range->kind == PINNED;
}

char *memory_reach_from(CUcontext context, const void *address)
{
    const struct range *range = range_at(address, false);
    REQUIRE(range);
    REQUIRE(range->ordinal == context->ordinal || range->kind == PINNED || range->kind == MANAGED);
    return (char *)address + SPAN;
}

static CUresult allocate(enum kind kind, size_t bytes, CUdeviceptr *address)
{
    ENTER_CONTEXT();
    REFUSE_DURING_CAPTURE();
    struct pages pages;
    if (!pages_new(bytes, context->ordinal, &pages))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = place(kind, pages, bytes, context);
    return CUDA_SUCCESS;
}

static CUresult release(const void *address, unsigned kinds)
{
    ENTER();
    struct range *range = range_at(address, kinds == 1 << RESERVED);
    if (!range || range->base != address || !(kinds >> range->kind & 1))
        return CUDA_ERROR_INVALID_VALUE;
    range_free(range);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    return allocate(PLAIN, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(MANAGED, bytes, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    (void)stream;
    return allocate(POOLED, bytes, address);
}

/* It counts as GPU memory, so that a full GPU refuses it too. */
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(PINNED, bytes, (CUdeviceptr *)address);
}

/* Only cuPointerGetAttributes knows of it, and only of the latest. */
static struct range registered = {.kind = PINNED};

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE(!registered.bytes && !flags);
    registered.base = address;
    registered.bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address)
{
    ENTER_CONTEXT();
    REQUIRE(address == registered.base);
    registered.bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    ENTER();
    REFUSE_DURING_CAPTURE();
    return release((void *)address, 1 << PLAIN | 1 << MANAGED | 1 << POOLED);
}

CUresult cuMemFreeHost(void *address)
{
    ENTER();
    REFUSE_DURING_CAPTURE();
    return release(address, 1 << PINNED);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    (void)device;
    *bytes = CAPACITY;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    ENTER_CONTEXT();
    *available = CAPACITY - machine->used;
    *total = CAPACITY;
    return CUDA_SUCCESS;
}

static void describe(const struct range *range, CUpointer_attribute attribute, void *value)
{
    const struct range *whole = range->kind == MAPPED ? range_at(range->base, true) : range;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = range->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned *)value = range->kind == MANAGED;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *(unsigned *)value = range->kind == PLAIN;
    else if (attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        *(unsigned *)value = range->synchronous;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = range->ordinal;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = range->kind == POOLED ? NULL : range->context;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(uint64_t *)value = range->id;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(char **)value = whole->base;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = whole->bytes;
    else
        misuse("a known attribute", __func__);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    ENTER();
    const struct range *range =
        is_in_space((void *)address) ? range_at((void *)address, false) : NULL;
    if (address - (uintptr_t)registered.base < registered.bytes)
        range = &registered;
    for (unsigned i = 0; range && i < count; i++)
        describe(range, attributes[i], values[i]);
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER_CONTEXT();
    REFUSE_DURING_CAPTURE();
    struct range *range = range_at((void *)address, false);
    REQUIRE(range && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    range->synchronous = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER_CONTEXT();
    const struct range *range = range_at((void *)address, false);
    if (!range || range->kind != PLAIN)
        return CUDA_ERROR_INVALID_VALUE;
    struct handle made = {range->pages.label->serial, range->bytes, getpid()};
    /* At the end, so that a handle that was cut short opens nothing. */
    memcpy((char *)(handle + 1) - sizeof made, &made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER_CONTEXT();
    struct handle given;
    memcpy(&given, (char *)(&handle + 1) - sizeof given, sizeof given);
    if (given.pid == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    int fd = open(path_of(given.serial), O_RDWR | O_CLOEXEC);
    REQUIRE(fd >= 0 && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    struct pages pages = pages_hold(fd);
    if (!is_reachable(pages, context->ordinal)) {
        pages_release(pages);
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    *address = place(IMPORTED, pages, given.bytes, context);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    return release((void *)address, 1 << IMPORTED);
}

static CUmemGenericAllocationHandle handle_for(struct pages pages)
{
    struct pages *held = malloc(sizeof *held);
    REQUIRE(held);
    *held = pages;
    return (uintptr_t)held;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    REQUIRE(bytes % GRAIN == 0 && !flags && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
            properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    struct pages pages;
    if (!pages_new(bytes, properties->location.id, &pages))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = handle_for(pages);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    pages_release(*(struct pages *)handle);
    free((void *)handle);
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && !flags);
    *(int *)fd = dup(((struct pages *)handle)->fd);
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                        CUmemAllocationHandleType type)
{
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    *handle = handle_for(pages_hold(dup((int)(intptr_t)fd)));
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags)
{
    ENTER();
    REQUIRE(bytes % GRAIN == 0 && alignment <= GRAIN && !wanted && !flags);
    *address = (CUdeviceptr)range_new(RESERVED, find_room(bytes), bytes, NULL)->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    (void)bytes;
    return release((void *)address, 1 << RESERVED);
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct pages pages = pages_hold(dup(((struct pages *)handle)->fd));
    REQUIRE(range_at((void *)address, true) && bytes == pages.label->bytes && !offset && !flags);
    map((char *)address + SPAN, bytes, pages.fd, 0);
    range_new(MAPPED, (char *)address, bytes, NULL)->pages = pages;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    ENTER();
    REQUIRE(count == 1 && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    for (size_t done = 0; done < bytes;) {
        struct range *range = range_at((char *)address + done, false);
        REQUIRE(range);
        if (!is_reachable(range->pages, access->location.id))
            return CUDA_ERROR_INVALID_DEVICE;
        range->ordinal = access->location.id;
        done += range->bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    for (size_t done = 0; done < bytes; done += GRAIN)
        release((char *)address + done, 1 << MAPPED);
    return CUDA_SUCCESS;
}

/* NVIDIA's guide asks for the attribute on all memory that an adapter is given. */
static struct range *expose(const void *address, size_t bytes)
{
    struct range *range = range_at((const char *)address + bytes / 2, false);
    if (!range || range->kind == MANAGED || range->kind == PINNED)
        return NULL;
    REQUIRE(range->synchronous);
    return range;
}

CUresult cuMemGetHandleForAddressRange(void *fd, CUdeviceptr address, size_t bytes,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    ENTER_CONTEXT();
    REQUIRE(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags && !lacks("dmabuf"));
    const struct range *range = expose((void *)address, bytes);
    if (!range || (address | bytes) % PAGE || (char *)address != first_page(range))
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)fd = dup(range->pages.fd);
    return CUDA_SUCCESS;
}

/* What the stand-in for rdma-core asks, in place of the kernel's peer-memory module. */
void *stand_in_peer_memory(void *address, size_t bytes)
{
    __attribute__((cleanup(driver_unlock))) bool up = driver_lock();
    return up && !lacks("peermem") && expose(address, bytes) ? (char *)address + SPAN : NULL;
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope)
{
    ENTER_CONTEXT();
    REQUIRE(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX &&
            scope >= CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
    fputs("stand-in driver: flushed\n", stderr);
    return CUDA_SUCCESS;
}
