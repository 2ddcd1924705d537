/* Copying a whole message that is probably tiny, with no call if it is. */
#ifndef KITH_SMALL_COPY_H
#define KITH_SMALL_COPY_H

#include "datatype/datatype.h"
#include "transport/copy.h"

/* Two moves that may overlap cover every length from `width` to twice that. */
static inline void copy_ends(char *to, const char *from, size_t bytes, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + bytes - width, from + bytes - width, width);
}

static inline void copy_small(char *to, const char *from, size_t bytes)
{
    if (likely(bytes >= 8 && bytes <= 16))
        copy_ends(to, from, bytes, 8);
    else if (bytes >= 4 && bytes < 8)
        copy_ends(to, from, bytes, 4);
    else if (bytes)
        copy_bytes(to, from, bytes);
}

static inline void data_unpack_small(const struct data *data, size_t bytes, const void *packed)
{
    if (likely(!data->type))
        copy_small(data->base, packed, bytes);
    else
        data_unpack_on_host(data, 0, bytes, packed);
}

#endif
