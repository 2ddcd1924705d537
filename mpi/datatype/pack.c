/* Going through any range of a type's packed form: to pack it, unpack it, or list its pieces. */
#include <stdlib.h>

#include "datatype/blocks.h"
#include "datatype/datatype.h"
#include "gpu/gpu.h"
#include "runtime/error.h"

enum {
    STACK_FRAMES = 16,
    RECORD_FIELDS = 16, /* the most blocks in a part that is moved column by column */
    TILE_BYTES = 4096,  /* of such parts at once, so that they stay in the first cache */
    BOUNCE_BYTES = 8192,
};

/* A layout that is being gone through, and the next of its parts. */
struct frame {
    const struct layout *layout;
    size_t index;
    intptr_t address;
};

/* Either a walk, or a move to or from `packed`. */
struct action {
    piece_visitor *visit;
    stride_visitor *visit_stride; /* of a walk; may be NULL */
    void *context;
    char *packed;
    bool packing;
};

static bool act_on_block(struct action *action, intptr_t address, size_t bytes)
{
    if (action->visit)
        return action->visit(action->context, address, bytes);
    if (action->packing)
        copy_bytes(action->packed, (const void *)address, bytes);
    else
        copy_bytes((void *)address, action->packed, bytes);
    action->packed += bytes;
    return true;
}

static void move_column(const struct action *action, size_t packed_offset, size_t packed_stride,
                        intptr_t address, MPI_Count stride, size_t size, size_t count)
{
    char *packed = action->packed + packed_offset;
    if (action->packing)
        blocks_copy_strided(packed, (MPI_Count)packed_stride, (char *)address, stride, size, count);
    else
        blocks_copy_strided((char *)address, stride, packed, (MPI_Count)packed_stride, size, count);
}

/* An array of small structures: each field is a strided copy. */
static void move_records(const struct action *action, const struct layout *layout, intptr_t address,
                         size_t count)
{
    size_t size = layout->part_size, tile = TILE_BYTES / size + 1;
    for (size_t done = 0; done < count; done += tile) {
        intptr_t first = address + (MPI_Count)done * layout->stride;
        for (size_t i = 0; i < layout->child->count; i++) {
            struct shape field = layout_part(layout->child, i);
            move_column(action, done * size + layout_part_start(layout->child, i), size,
                        first + field.displacement, layout->stride, field.size,
                        size_min(tile, count - done));
        }
    }
}

static bool moves_in_bulk(const struct layout *layout)
{
    return layout->depth == 1 ||
           (layout->depth == 2 && layout->child && layout->child->count <= RECORD_FIELDS);
}

/* Moves as many whole parts as `bytes` allows, and returns their size. */
static size_t move_parts(struct action *action, struct frame *frame, size_t bytes)
{
    const struct layout *layout = frame->layout;
    size_t first = frame->index, start = layout_part_start(layout, first);
    bool to_the_end = start + bytes >= layout_part_start(layout, layout->count);
    frame->index = to_the_end ? layout->count : layout_find(layout, start + bytes);
    size_t count = frame->index - first, size = layout->part_size;
    intptr_t address = frame->address + (MPI_Count)first * layout->stride;
    if (layout->entries && action->packing)
        blocks_gather(layout, first, count, address, action->packed);
    else if (layout->entries)
        blocks_scatter(layout, first, count, address, action->packed);
    else if (layout->child)
        move_records(action, layout, address, count);
    else
        move_column(action, 0, size, address, layout->stride, size, count);
    size_t moved = layout_part_start(layout, frame->index) - start;
    action->packed += moved;
    return moved;
}

/* `top` is the bottom of a stack, whose next part is entered `skip` bytes in. */
static bool go_through(struct action *action, struct frame *top, size_t skip, size_t bytes)
{
    while (bytes) {
        if (top->index == top->layout->count) {
            top--;
            continue;
        }
        struct shape part = layout_part(top->layout, top->index);
        if (!skip && !action->visit && part.size <= bytes && moves_in_bulk(top->layout)) {
            bytes -= move_parts(action, top, bytes);
            continue;
        }
        intptr_t address = top->address + part.displacement;
        if (!skip && action->visit_stride && part.size <= bytes && !top->layout->entries &&
            !part.layout) {
            size_t count = size_min(top->layout->count - top->index, bytes / part.size);
            if (!action->visit_stride(action->context, address, part.size, top->layout->stride,
                                      count))
                return false;
            top->index += count;
            bytes -= count * part.size;
            continue;
        }
        top->index++;
        if (part.layout) {
            *++top = (struct frame){part.layout, layout_find(part.layout, skip), address};
            skip -= layout_part_start(part.layout, top->index);
            continue;
        }
        size_t step = size_min(part.size - skip, bytes);
        if (!act_on_block(action, address + (intptr_t)skip, step))
            return false;
        bytes -= step;
        skip = 0;
    }
    return true;
}

static bool act(struct action *action, const struct datatype *type, const void *buffer,
                size_t offset, size_t bytes)
{
    if (bytes == 0)
        return true;
    struct shape shape = type->shape;
    intptr_t address = (intptr_t)buffer + shape.displacement;
    if (type->dense)
        return act_on_block(action, address + (intptr_t)offset, bytes);

    const struct layout elements = {.count = (offset + bytes - 1) / shape.size + 1,
                                    .part_size = shape.size,
                                    .depth = shape.layout ? shape.layout->depth + 1 : 1,
                                    .stride = type->extent,
                                    .child = shape.layout};
    struct frame frames[STACK_FRAMES], *stack = frames;
    if (elements.depth > STACK_FRAMES)
        stack = allocate_or_abort(elements.depth * sizeof *stack);
    *stack = (struct frame){&elements, offset / shape.size, address};
    bool finished = go_through(action, stack, offset % shape.size, bytes);
    if (stack != frames)
        free(stack);
    return finished;
}

void datatype_pack(const struct datatype *type, const void *buffer, size_t offset, size_t bytes,
                   void *packed)
{
    act(&(struct action){.packed = packed, .packing = true}, type, buffer, offset, bytes);
}

void datatype_unpack(const struct datatype *type, void *buffer, size_t offset, size_t bytes,
                     const void *packed)
{
    act(&(struct action){.packed = (char *)packed}, type, buffer, offset, bytes);
}

bool datatype_walk(const struct datatype *type, size_t offset, size_t bytes, piece_visitor *visit,
                   void *context)
{
    return act(&(struct action){.visit = visit, .context = context}, type, NULL, offset, bytes);
}

bool datatype_walk_strides(const struct datatype *type, size_t offset, size_t bytes,
                           piece_visitor *visit, stride_visitor *visit_stride, void *context)
{
    struct action action = {.visit = visit, .visit_stride = visit_stride, .context = context};
    return act(&action, type, NULL, offset, bytes);
}

void data_copy(const struct data *to, const struct data *from)
{
    if (data_is_on_gpu(to) || data_is_on_gpu(from)) {
        gpu_copy(to, from);
        return;
    }
    size_t bytes = size_min(to->bytes, from->bytes);
    if (!to->type) {
        data_pack_on_host(from, 0, bytes, to->base);
        return;
    }
    if (!from->type) {
        data_unpack_on_host(to, 0, bytes, from->base);
        return;
    }
    char bounce[BOUNCE_BYTES];
    for (size_t offset = 0; offset < bytes; offset += sizeof bounce) {
        size_t step = size_min(sizeof bounce, bytes - offset);
        data_pack_on_host(from, offset, step, bounce);
        data_unpack_on_host(to, offset, step, bounce);
    }
}
