#include "transport/copy.h"

#include <stdint.h>

enum { LINE = COPY_LINE, LANES = 4, SHORTEST_LANE = 4096, CLAIMED_AHEAD = 16 * LINE };

enum source { OWN, UNCACHED, TAKEN };

#define INLINE static inline __attribute__((always_inline))

/* Each moves one cache line to an aligned place. */
typedef void line_mover(char *to, const char *from);

INLINE void move_each_line(line_mover *move, char *to, const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += LINE)
        move(to + at, from + at);
}

/* Hardware prefetchers follow each page by itself, so several at once keep more misses in flight.
 */
INLINE void move_in_lanes(line_mover *move, char *to, const char *from, size_t bytes)
{
    size_t lane = bytes / LANES / LINE * LINE, done = lane * LANES;
    for (size_t at = 0; at < lane; at += LINE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++)
            move(to + i * lane + at, from + i * lane + at);
    }
    move_each_line(move, to + done, from + done, bytes - done);
}

INLINE void move_and_give_back(line_mover *move, char *to, char *from, size_t bytes)
{
    for (size_t at = 0; at < CLAIMED_AHEAD && at < bytes; at += LINE)
        copy_claim_line(from + at);
    for (size_t at = 0; at < bytes; at += LINE) {
        if (at + CLAIMED_AHEAD < bytes)
            copy_claim_line(from + at + CLAIMED_AHEAD);
        move(to + at, from + at);
        copy_give_back(from + at, LINE);
    }
}

INLINE void move_from(enum source source, line_mover *move, char *to, const char *from,
                      size_t bytes)
{
    if (source == TAKEN) {
        move_and_give_back(move, to, (char *)from, bytes);
    } else if (source == OWN) {
        move_each_line(move, to, from, bytes);
    } else if (bytes >= (size_t)LANES * SHORTEST_LANE) {
        move_in_lanes(move, to, from, bytes);
    } else {
        for (size_t at = 0; at < bytes; at += LINE)
            __builtin_prefetch(from + at, 0, 2);
        move_each_line(move, to, from, bytes);
    }
}

#if defined(__x86_64__)
#include <immintrin.h>

#define LINE_MOVER(name, isa, vector, load, store)                                 \
    __attribute__((target(#isa))) INLINE void name(char *to, const char *from)     \
    {                                                                              \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < LINE / sizeof(vector); i++) \
            store((vector *)to + i, load((const vector *)from + i));               \
    }

#define LOOPS(isa, vector, load, store, stream)                                                \
    LINE_MOVER(store_##isa, isa, vector, load, store)                                          \
    LINE_MOVER(stream_##isa, isa, vector, load, stream)                                        \
    __attribute__((target(#isa))) static void move_lines_##isa(                                \
        enum copy_method method, enum source source, char *to, const char *from, size_t bytes) \
    {                                                                                          \
        if (method == COPY_STREAMING)                                                          \
            move_from(source, stream_##isa, to, from, bytes);                                  \
        else                                                                                   \
            move_from(source, store_##isa, to, from, bytes);                                   \
    }

LOOPS(avx512f, __m512i, _mm512_loadu_si512, _mm512_store_si512, _mm512_stream_si512)
LOOPS(avx2, __m256i, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256)
LOOPS(sse2, __m128i, _mm_loadu_si128, _mm_store_si128, _mm_stream_si128)

static void move_lines(enum copy_method method, enum source source, char *to, const char *from,
                       size_t bytes)
{
    if (__builtin_cpu_supports("avx512f"))
        move_lines_avx512f(method, source, to, from, bytes);
    else if (__builtin_cpu_supports("avx2"))
        move_lines_avx2(method, source, to, from, bytes);
    else
        move_lines_sse2(method, source, to, from, bytes);
    /* Streaming stores are not ordered with the store that publishes them. */
    if (method == COPY_STREAMING)
        _mm_sfence();
}
#else
/* On aarch64 the compiler makes this four NEON registers, which every such processor has. */
INLINE void store_line(char *to, const char *from)
{
    memcpy(to, from, LINE);
}

/* Arm's cores bypass the caches by themselves once they see whole lines written in order. */
static void move_lines(enum copy_method method, enum source source, char *to, const char *from,
                       size_t bytes)
{
    (void)method;
    move_from(source, store_line, to, from, bytes);
}
#endif

INLINE void copy_with(enum copy_method method, enum source source, void *to, const void *from,
                      size_t bytes)
{
    size_t head = -(uintptr_t)to % LINE;
    if (head > bytes)
        head = bytes;
    size_t lines = (bytes - head) / LINE * LINE, tail = head + lines;
    memcpy(to, from, head);
    memcpy((char *)to + tail, (const char *)from + tail, bytes - tail);
    move_lines(method, source, (char *)to + head, (const char *)from + head, lines);
}

void copy_bulk(enum copy_method method, void *to, const void *from, size_t bytes)
{
    copy_with(method, OWN, to, from, bytes);
}

void copy_fetching(enum copy_method method, void *to, const void *from, size_t bytes)
{
    /* Zen 3 makes streaming stores five times as slowly in lanes as in order. */
    copy_with(method, method == COPY_STREAMING ? OWN : UNCACHED, to, from, bytes);
}

void copy_taking(enum copy_method method, void *to, void *from, size_t bytes)
{
    copy_with(method, TAKEN, to, from, bytes);
}
