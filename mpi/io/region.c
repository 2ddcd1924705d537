#include "io/region.h"

static bool note_first(void *context, MPI_Count displacement, size_t bytes)
{
    (void)bytes;
    *(MPI_Count *)context = displacement;
    return false;
}

MPI_Offset region_position(struct region region, size_t offset)
{
    MPI_Count displacement = 0;
    if (region.filetype->size > 0)
        datatype_walk(region.filetype, offset, 1, note_first, &displacement);
    return region.displacement + displacement;
}

static MPI_Count tile_of(struct region region, size_t offset)
{
    return (MPI_Count)offset / region.filetype->size;
}

bool region_ascends(struct region region)
{
    const struct datatype *type = region.filetype;
    if (region.start == region.end)
        return true;
    return shape_span(type->shape) &&
           (type->extent >= type->true_extent ||
            tile_of(region, region.start) == tile_of(region, region.end - 1));
}

void region_bounds(struct region region, MPI_Offset *first, MPI_Offset *end)
{
    if (region_ascends(region)) {
        *first = region_position(region, region.start);
        *end = region_position(region, region.end - 1) + 1;
        return;
    }
    const struct datatype *type = region.filetype;
    MPI_Offset origin = region.displacement + type->true_lb;
    *first = origin + tile_of(region, region.start) * type->extent;
    *end = origin + tile_of(region, region.end - 1) * type->extent + type->true_extent;
}

/* The first offset at or beyond `position`, or the region's end. */
static size_t find(struct region region, MPI_Offset position)
{
    size_t low = region.start, high = region.end;
    if (low == high || region_position(region, low) >= position)
        return low;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (region_position(region, middle) < position)
            low = middle;
        else
            high = middle;
    }
    return high;
}

struct region region_between(struct region region, MPI_Offset first, MPI_Offset end)
{
    region.start = find(region, first);
    region.end = find(region, end);
    return region;
}

struct joiner {
    piece_visitor *visit;
    void *context;
    MPI_Offset origin;
    MPI_Offset position; /* of the piece that is held back */
    size_t bytes;
};

static bool show_held(struct joiner *joiner)
{
    return joiner->bytes == 0 || joiner->visit(joiner->context, joiner->position, joiner->bytes);
}

static bool join(void *context, MPI_Count displacement, size_t bytes)
{
    struct joiner *joiner = context;
    MPI_Offset position = joiner->origin + displacement;
    if (position != joiner->position + (MPI_Offset)joiner->bytes) {
        if (!show_held(joiner))
            return false;
        joiner->position = position;
        joiner->bytes = 0;
    }
    joiner->bytes += bytes;
    return true;
}

bool region_walk(struct region region, piece_visitor *visit, void *context)
{
    struct joiner joiner = {visit, context, region.displacement, 0, 0};
    return datatype_walk(region.filetype, region.start, region_bytes(region), join, &joiner) &&
           show_held(&joiner);
}

static bool count_down(void *context, MPI_Count position, size_t bytes)
{
    (void)position, (void)bytes;
    size_t *left = context;
    return (*left)-- > 0;
}

bool region_has_more_pieces(struct region region, size_t than)
{
    return !region_walk(region, count_down, &than);
}

void region_gather(struct region region, const char *image, MPI_Offset first, void *stream)
{
    const void *origin = (const void *)((intptr_t)image + (region.displacement - first));
    datatype_pack(region.filetype, origin, region.start, region_bytes(region), stream);
}
