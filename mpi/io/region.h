/* The bytes of a file that one access reaches.
 *
 * A filetype, repeated from a displacement, picks out a stream of bytes. An "offset" counts bytes
 * of that stream, and a "position" bytes of the file. */
#ifndef KITH_REGION_H
#define KITH_REGION_H

#include "datatype/datatype.h"

struct region {
    struct datatype *filetype; /* holds no reference */
    MPI_Offset displacement;
    size_t start, end; /* offsets */
};

static inline size_t region_bytes(struct region region)
{
    return region.end - region.start;
}

MPI_Offset region_position(struct region region, size_t offset);

/* Whether each byte lies beyond those before it. */
bool region_ascends(struct region region);

/* Positions that enclose a region which is not empty; tightly, if it ascends. */
void region_bounds(struct region region, MPI_Offset *first, MPI_Offset *end);

/* The part of an ascending region that lies from position `first` up to `end`. */
struct region region_between(struct region region, MPI_Offset first, MPI_Offset end);

/* Like datatype_walk, with positions, and with pieces that touch joined. */
bool region_walk(struct region region, piece_visitor *visit, void *context);

bool region_has_more_pieces(struct region region, size_t than);

/* Fills the stream from `image`, a copy of the file from position `first`. */
void region_gather(struct region region, const char *image, MPI_Offset first, void *stream);

#endif
