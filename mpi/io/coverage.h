/* Which bytes of an image have been given new contents: one bit for each. */
#ifndef KITH_COVERAGE_H
#define KITH_COVERAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct coverage {
    uint64_t *words; /* of coverage_size bytes */
    size_t bytes;
};

size_t coverage_size(size_t image_bytes);

void coverage_clear(struct coverage *coverage);

/* Adds `count` pieces, the first at `start`. They lie inside the image. */
void coverage_add(struct coverage *coverage, size_t start, size_t length, size_t stride,
                  size_t count);

/* The first byte from `from` on that is covered, or is not; else the image's size. */
size_t coverage_find(const struct coverage *coverage, size_t from, bool covered);

#endif
