/* An aggregator's access to one window of a file, for all ranks that have bytes in it.
 *
 * Pieces that lie close together pass through an image of that part of the file, so they need few
 * system calls. Wide gaps cost nothing. */
#ifndef KITH_AGGREGATOR_H
#define KITH_AGGREGATOR_H

#include "io/file.h"
#include "io/plan.h"

/* Memory that is used again and again. All zero is an empty one. */
struct buffer {
    void *bytes;
    size_t size;
};

/* Does not keep the contents. */
static inline void *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > buffer->size || !buffer->bytes) {
        free(buffer->bytes);
        *buffer = (struct buffer){allocate_or_abort(size), size};
    }
    return buffer->bytes;
}

/* The buffers start as zero. */
struct aggregator {
    const struct file *file;
    bool writing;
    struct buffer parts, image, coverage;
};

/* Moves the shares of one window between their streams and the file. May leave the engine. What is
 * read lies inside the file. */
int aggregator_access(struct aggregator *aggregator, const struct share *shares, size_t count);

void aggregator_free(struct aggregator *aggregator);

#endif
