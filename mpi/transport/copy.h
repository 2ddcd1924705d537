/* memcpy for the data of messages, with the widest vectors that this processor has.
 *
 * glibc copies a few KiB or more with `rep movsb`, which some AMD processors run ten times slower
 * when the two addresses lie a few bytes apart within their pages, as malloc's and a pool's do. */
#ifndef KITH_COPY_H
#define KITH_COPY_H

#include <stddef.h>
#include <string.h>

/* Streaming bypasses the caches. Either is ordered before later stores, as memcpy is. */
enum copy_method { COPY_CACHED, COPY_STREAMING, COPY_METHODS };

enum {
    COPY_LINE = 64,
    COPY_BULK_BYTES = 2 << 10,   /* below this, memcpy is as good */
    COPY_CACHE_LIMIT = 16 << 20, /* so much will not stay in a core's share of the caches anyway */
};

void copy_bulk(enum copy_method method, void *to, const void *from, size_t bytes);

/* The same from a source that is in no cache. */
void copy_fetching(enum copy_method method, void *to, const void *from, size_t bytes);

/* For a reader that is done with lines which another core will fill again: spoils a byte of each.
 *
 * AMD's cores hand a modified line over whole, but share an unmodified one, and taking a shared
 * line back is two to five times as slow. */
static inline void copy_give_back(void *lines, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += COPY_LINE)
        ((volatile char *)lines)[at] = 0;
}

/* A copy and copy_give_back in one pass. */
void copy_taking(enum copy_method method, void *to, void *from, size_t bytes);

/* Asks for a line in order to write it. The address need not be mapped. */
static inline void copy_claim_line(const void *line)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

static inline void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (bytes >= COPY_BULK_BYTES)
        copy_bulk(bytes >= COPY_CACHE_LIMIT ? COPY_STREAMING : COPY_CACHED, to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
