/* Memory of every kind for the tests, on the real driver or the stand-in. Data goes in and out on a
 * stream of the test's own, so nothing here waits for work that Kith has left in its stream. */
#ifndef KITH_TESTS_GPU_BUFFERS_H
#define KITH_TESTS_GPU_BUFFERS_H

#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include "check.h"

#define CU(call) CHECK_EQ(call, CUDA_SUCCESS)

enum kind { HOST, PINNED, DEVICE, MANAGED, POOLED, CHUNKED, KINDS };
enum { KIB = 1 << 10, MIB = 1 << 20, CHUNK = 2 * MIB };

struct buffer {
    enum kind kind;
    char *base;
    size_t bytes;
};

static int rank, size;
static _Thread_local CUstream stream;
static _Thread_local int ordinal;

static inline void use_gpu(int number)
{
    CUcontext context;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, number));
    CU(cuCtxSetCurrent(context));
    CU(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    ordinal = number;
}

static inline void start_mpi(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static inline size_t chunked_span(size_t bytes)
{
    return (bytes / CHUNK + 2) * CHUNK;
}

/* Even a short buffer lies across two chunks. */
static inline size_t chunked_start(size_t bytes)
{
    return CHUNK - (bytes / 2 % CHUNK & ~(size_t)15);
}

static inline CUdeviceptr allocate_chunks(size_t bytes)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base;
    CU(cuMemAddressReserve(&base, chunked_span(bytes), 0, 0, 0));
    for (size_t at = 0; at < chunked_span(bytes); at += CHUNK) {
        CUmemGenericAllocationHandle chunk;
        CU(cuMemCreate(&chunk, CHUNK, &properties, 0));
        CU(cuMemMap(base + at, CHUNK, 0, chunk, 0));
        CU(cuMemRelease(chunk));
    }
    CU(cuMemSetAccess(base, chunked_span(bytes), &access, 1));
    return base + chunked_start(bytes);
}

static inline struct buffer buffer_new(enum kind kind, size_t bytes)
{
    CUdeviceptr address = 0;
    void *host = NULL;
    if (kind == HOST)
        host = malloc(bytes);
    else if (kind == PINNED)
        CU(cuMemHostAlloc(&host, bytes, 0));
    else if (kind == DEVICE)
        CU(cuMemAlloc(&address, bytes));
    else if (kind == MANAGED)
        CU(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    else if (kind == POOLED)
        CU(cuMemAllocAsync(&address, bytes, stream) || cuStreamSynchronize(stream));
    else
        address = allocate_chunks(bytes);
    CHECK(host || address);
    return (struct buffer){kind, host ? host : (char *)address, bytes};
}

static inline void buffer_free(struct buffer buffer)
{
    CUdeviceptr chunks = (CUdeviceptr)buffer.base - chunked_start(buffer.bytes);
    if (buffer.kind == HOST)
        free(buffer.base);
    else if (buffer.kind == PINNED)
        CU(cuMemFreeHost(buffer.base));
    else if (buffer.kind == CHUNKED)
        CU(cuMemUnmap(chunks, chunked_span(buffer.bytes)) ||
           cuMemAddressFree(chunks, chunked_span(buffer.bytes)));
    else
        CU(cuMemFree((CUdeviceptr)buffer.base));
}

static inline void copy(enum kind kind, void *to, const void *from, size_t bytes)
{
    if (kind == HOST || kind == PINNED) {
        memcpy(to, from, bytes);
        return;
    }
    CU(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
    CU(cuStreamSynchronize(stream));
}

static inline void buffer_write(struct buffer buffer, const void *from, size_t bytes)
{
    copy(buffer.kind, buffer.base, from, bytes);
}

static inline bool buffer_equals(struct buffer buffer, const void *wanted, size_t bytes)
{
    char *got = malloc(bytes);
    CHECK(got);
    copy(buffer.kind, got, buffer.base, bytes);
    bool equal = memcmp(got, wanted, bytes) == 0;
    free(got);
    return equal;
}

/* The caller frees it. */
static inline char *random_bytes(uint64_t seed, size_t bytes)
{
    char *made = malloc(bytes);
    CHECK(made);
    random_fill(seed, made, bytes);
    return made;
}

static inline void buffer_fill(struct buffer buffer, uint64_t seed, size_t bytes)
{
    char *content = random_bytes(seed, bytes);
    buffer_write(buffer, content, bytes);
    free(content);
}

static inline bool buffer_matches(struct buffer buffer, uint64_t seed, size_t bytes)
{
    char *wanted = random_bytes(seed, bytes);
    bool equal = buffer_equals(buffer, wanted, bytes);
    free(wanted);
    return equal;
}

static inline void pause_stream(void *unused)
{
    (void)unused;
    usleep(2000);
}

/* What is queued next runs too late for a call that does not wait for it. */
static inline void delay(CUstream delayed)
{
    CU(cuLaunchHostFunc(delayed, pause_stream, NULL));
}

/* Host memory with the same content, on which a test repeats its call to learn what is right. */
struct twin {
    struct buffer tested;
    char *host;
};

static inline struct twin twin_new(enum kind kind, size_t bytes)
{
    return (struct twin){buffer_new(kind, bytes), random_bytes(0, bytes)};
}

static inline void twin_fill(struct twin twin, uint64_t seed, size_t bytes)
{
    random_fill(seed, twin.host, bytes);
    buffer_write(twin.tested, twin.host, bytes);
}

static inline bool twin_agrees(struct twin twin, size_t bytes)
{
    return buffer_equals(twin.tested, twin.host, bytes);
}

static inline char *twin_side(struct twin twin, int tested)
{
    return tested ? twin.tested.base : twin.host;
}

static inline void twin_free(struct twin twin)
{
    buffer_free(twin.tested);
    free(twin.host);
}

/* Every other int. */
static inline MPI_Datatype every_other_int(void)
{
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    return type;
}

struct situation {
    const char *name;
    void (*run)(void);
};

#define SITUATION(function)                  \
    {                                        \
        .name = #function, .run = (function) \
    }

/* The list ends with one that has no name. */
static inline void situation_run(const struct situation *list, const char *name)
{
    while (list->name && strcmp(list->name, name) != 0)
        list++;
    if (!list->name)
        FAIL("no situation is called %s", name);
    list->run();
}

#endif
