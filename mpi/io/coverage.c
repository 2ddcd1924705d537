#include "io/coverage.h"

#include <string.h>

enum { WORD_BITS = 64 };

size_t coverage_size(size_t image_bytes)
{
    return (image_bytes / WORD_BITS + 1) * sizeof(uint64_t);
}

void coverage_clear(struct coverage *coverage)
{
    memset(coverage->words, 0, coverage_size(coverage->bytes));
}

static uint64_t bits_from(size_t bit)
{
    return UINT64_MAX << bit % WORD_BITS;
}

static void mark(uint64_t *words, size_t start, size_t end)
{
    uint64_t *word = &words[start / WORD_BITS], *last = &words[end / WORD_BITS];
    if (word == last) {
        *word |= bits_from(start) & ~bits_from(end);
        return;
    }
    *word++ |= bits_from(start);
    memset(word, UINT8_MAX, (size_t)(last - word) * sizeof *word);
    *last |= ~bits_from(end);
}

void coverage_add(struct coverage *coverage, size_t start, size_t length, size_t stride,
                  size_t count)
{
    for (; count; count--, start += stride)
        mark(coverage->words, start, start + length);
}

size_t coverage_find(const struct coverage *coverage, size_t from, bool covered)
{
    for (; from < coverage->bytes; from += WORD_BITS - from % WORD_BITS) {
        uint64_t word = coverage->words[from / WORD_BITS];
        word = (covered ? word : ~word) & bits_from(from);
        if (word)
            return from - from % WORD_BITS + (size_t)__builtin_ctzll(word);
    }
    return coverage->bytes;
}
