/* Streams, events and capture. Work is put off until something waits for it.
 *
 * The rules are those that driver 580 showed on an H100. Work in a blocking stream follows what its
 * context's legacy stream held before. Work in the legacy stream follows all the blocking streams,
 * and so does a wait for it. A wait for any other stream covers only that stream's own work. */
#include <pthread.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>

#include "stand_in.h"

struct work {
    uint64_t serial;
    const volatile uint32_t *gate; /* it cannot run while this word is 0 */
    void (*run)(void *arguments);
    struct work *next;
    alignas(max_align_t) char arguments[];
};

enum stream_kind { LEGACY, PER_THREAD, BLOCKING, NON_BLOCKING };

struct CUstream_st {
    struct owned owned;
    enum stream_kind kind;
    pthread_t thread; /* whose it is, or that captures it */
    CUstreamCaptureStatus capture;
    CUstreamCaptureMode capture_mode;
    struct work *first, *last;
    CUstream next;
};

struct CUevent_st {
    struct owned owned;
    CUstream stream;
    uint64_t serial;
    bool asked;
};

static CUstream streams;
static uint64_t serials;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUstream stream_new(CUcontext context, enum stream_kind kind)
{
    CUstream stream = malloc(sizeof *stream);
    REQUIRE(stream);
    *stream =
        (struct CUstream_st){{context, context->resets}, kind, pthread_self(), .next = streams};
    return streams = stream;
}

static bool is_own(CUstream stream)
{
    return pthread_equal(stream->thread, pthread_self());
}

static CUstream stream_in(CUcontext context, CUstream stream)
{
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        REQUIRE(is_valid(stream->owned, context));
        return stream;
    }
    enum stream_kind kind = stream == CU_STREAM_PER_THREAD ? PER_THREAD : LEGACY;
    for (stream = streams; stream; stream = stream->next)
        if (is_valid(stream->owned, context) && stream->kind == kind &&
            (kind == LEGACY || is_own(stream)))
            return stream;
    return stream_new(context, kind);
}

static bool are_ordered(CUstream a, CUstream b)
{
    return a->owned.context == b->owned.context && (a->kind == LEGACY) != (b->kind == LEGACY) &&
           a->kind != NON_BLOCKING && b->kind != NON_BLOCKING;
}

CUresult stream_find(CUcontext context, CUstream *stream)
{
    *stream = stream_in(context, *stream);
    for (CUstream other = streams; (*stream)->kind == LEGACY && other; other = other->next) {
        if (other->capture && are_ordered(*stream, other)) {
            other->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        }
    }
    /* No test captures work, so this is Kith's, which would not run. */
    REQUIRE(!(*stream)->capture);
    return CUDA_SUCCESS;
}

void *stream_append(CUstream stream, void (*run)(void *arguments), size_t bytes)
{
    struct work *work = calloc(1, sizeof *work + bytes);
    REQUIRE(work);
    work->serial = ++serials;
    work->run = run;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    return work->arguments;
}

/* Returns false if a gate stops it. */
static bool run_until(CUstream stream, uint64_t serial)
{
    while (stream->first && stream->first->serial <= serial) {
        uint64_t next = stream->first->serial;
        for (CUstream other = streams; other; other = other->next)
            if (are_ordered(stream, other) && !run_until(other, next))
                return false;
        struct work *work = stream->first;
        if (work->gate && !*work->gate)
            return false;
        stream->first = work->next;
        if (work->run)
            work->run(work->arguments);
        free(work);
    }
    return true;
}

/* Where the driver would hang, this aborts. */
void stream_finish(CUstream stream)
{
    if (stream->kind == LEGACY)
        stream_append(stream, NULL, 0);
    REQUIRE(run_until(stream, UINT64_MAX));
}

void streams_drain(void)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        stream_finish(stream);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    ENTER_CONTEXT();
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING && priority <= 0);
    *stream = stream_new(context, flags ? NON_BLOCKING : BLOCKING);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER_STREAM(stream);
    REFUSE_DURING_CAPTURE();
    stream_finish(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER_STREAM(stream);
    stream_finish(stream);
    stream->owned.context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr word, cuuint32_t value, unsigned flags)
{
    ENTER_STREAM(stream);
    REQUIRE(memory_is_pinned((void *)word) && value == 1 && flags == CU_STREAM_WAIT_VALUE_GEQ);
    stream_append(stream, NULL, 0);
    stream->last->gate = (const uint32_t *)word;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER_CONTEXT();
    *event = malloc(sizeof **event);
    REQUIRE(*event && flags == CU_EVENT_DISABLE_TIMING);
    **event = (struct CUevent_st){.owned = {context, context->resets}};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE(is_valid(event->owned, context));
    stream_append(stream, NULL, 0);
    *event = (struct CUevent_st){event->owned, stream, serials, false};
    return CUDA_SUCCESS;
}

/* The first answer is always no. */
CUresult cuEventQuery(CUevent event)
{
    ENTER_CONTEXT();
    REFUSE_DURING_CAPTURE();
    REQUIRE(is_valid(event->owned, context) && event->stream);
    bool passed = event->asked && run_until(event->stream, event->serial);
    event->asked = true;
    return passed ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER_CONTEXT();
    REFUSE_DURING_CAPTURE();
    REQUIRE(is_valid(event->owned, context) && event->stream);
    REQUIRE(run_until(event->stream, event->serial));
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER_CONTEXT();
    REQUIRE(is_valid(event->owned, context));
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER_STREAM(stream);
    stream->thread = pthread_self();
    stream->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture_mode = mode;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER_CONTEXT();
    *status = stream_in(context, stream)->capture;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_CONTEXT();
    stream = stream_in(context, stream);
    bool whole = stream->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture = CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = NULL;
    return whole ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static bool forbids_unsafe_calls(CUstream stream)
{
    if (!stream->capture || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (is_own(stream))
        return stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

bool captures_spoil(void)
{
    bool any = false;
    for (CUstream stream = streams; stream; stream = stream->next) {
        if (forbids_unsafe_calls(stream)) {
            stream->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
            any = true;
        }
    }
    return any;
}
