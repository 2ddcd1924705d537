#include "transport/copier.h"

#include "locality/clock.h"

static size_t half_of(size_t bytes)
{
    return bytes / 2 / COPY_LINE * COPY_LINE;
}

void copier_fill(uint32_t manner, void *to, const void *from, size_t bytes)
{
    if (manner != COPY_TRIAL) {
        copy_bulk(manner, to, from, bytes);
        return;
    }
    size_t half = half_of(bytes);
    copy_bulk(COPY_CACHED, to, from, half);
    copy_bulk(COPY_STREAMING, (char *)to + half, (const char *)from + half, bytes - half);
}

static void fetch(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += COPY_LINE)
        (void)start[at];
}

/* Prefetchers run on into what follows, so the later half comes first. */
enum copy_method copier_time_trial(const void *block, size_t bytes)
{
    size_t half = half_of(bytes);
    int64_t start = clock_now();
    fetch((const char *)block + half, half);
    int64_t middle = clock_now();
    fetch(block, half);
    int64_t streamed = middle - start, cached = clock_now() - middle;
    /* Cached lines have to travel back to the writer as well. */
    return streamed < cached + cached / 2 ? COPY_STREAMING : COPY_CACHED;
}

enum copy_method copier_weigh(struct copier *copier, enum copy_method winner)
{
    if (winner == COPY_STREAMING)
        copier->leaning += copier->leaning < COPIER_SURE;
    else
        copier->leaning -= copier->leaning > 0;
    return copier->leaning > COPIER_SURE / 2 ? COPY_STREAMING : COPY_CACHED;
}
