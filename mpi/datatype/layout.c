#include "datatype/layout.h"

#include <stdlib.h>

#include "runtime/hints.h"

/* A list of so few blocks is copied into the list that contains it, where its ends may merge. */
enum { SPLICED_BLOCKS = 8, FIRST_CAPACITY = 8 };

/* A list with a deeper part than this is balanced, and then has no more than so many parts. */
enum { UNBALANCED_DEPTH = 12, BALANCED_PARTS = 8 };

size_t layout_find(const struct layout *layout, size_t offset)
{
    if (offset == 0)
        return 0;
    if (layout->part_size)
        return offset / layout->part_size;
    size_t low = 0, high = layout->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (layout->entries[middle].start <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void drop(struct layout *layout, struct layout **unused)
{
    if (!layout || --layout->references)
        return;
    layout->link = *unused;
    *unused = layout;
}

void shape_release(struct shape shape)
{
    struct layout *unused = NULL;
    drop(shape.layout, &unused);
    while (unused) {
        struct layout *layout = unused;
        unused = layout->link;
        drop(layout->child, &unused);
        for (size_t i = 0; layout->children && i < layout->count; i++)
            drop(layout->children[i], &unused);
        free(layout);
    }
}

static size_t depth_of(struct shape shape)
{
    return shape.layout ? shape.layout->depth : 0;
}

static void make_empty(struct shape *shape)
{
    shape_release(*shape);
    *shape = (struct shape){0};
}

/* Whether copies at this stride go on with the rhythm of a repetition. */
static bool continues(const struct layout *layout, MPI_Count stride)
{
    MPI_Count period;
    return layout && !layout->entries &&
           !__builtin_mul_overflow(layout->count, layout->stride, &period) && period == stride;
}

bool shape_repeat(struct shape *shape, size_t count, MPI_Count stride)
{
    if (count == 0 || shape->size == 0) {
        make_empty(shape);
        return true;
    }
    if (count == 1 || (!shape->layout && stride == (MPI_Count)shape->size)) {
        shape->size *= count;
        return true;
    }
    struct layout *layout = malloc(sizeof *layout);
    if (!layout) {
        make_empty(shape);
        return false;
    }
    struct shape part = *shape;
    *shape = (struct shape){layout, part.displacement, part.size * count};
    if (continues(part.layout, stride)) {
        struct shape inner = part;
        count *= inner.layout->count;
        stride = inner.layout->stride;
        part = shape_hold(layout_part(inner.layout, 0));
        shape_release(inner);
    }
    MPI_Count span = shape_span(part);
    *layout =
        (struct layout){.count = count,
                        .span = span && stride >= span ? (MPI_Count)(count - 1) * stride + span : 0,
                        .part_size = part.size,
                        .depth = depth_of(part) + 1,
                        .stride = stride,
                        .child = part.layout,
                        .references = 1};
    return true;
}

static bool make_room(struct shape_list *list)
{
    if (list->count < list->capacity)
        return true;
    size_t capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
    struct shape *parts = realloc(list->parts, capacity * sizeof *parts);
    if (!parts)
        return false;
    list->parts = parts;
    list->capacity = capacity;
    return true;
}

static bool are_adjacent_blocks(struct shape first, struct shape second)
{
    return !first.layout && !second.layout &&
           first.displacement + (MPI_Count)first.size == second.displacement;
}

static void append(struct shape_list *list, struct shape part)
{
    if (list->count > 0 && are_adjacent_blocks(list->parts[list->count - 1], part)) {
        list->parts[list->count - 1].size += part.size;
    } else if (make_room(list)) {
        list->parts[list->count++] = part;
    } else {
        list->failed = true;
        shape_release(part);
    }
}

/* Adds the parts of a list instead of the list. */
static void splice(struct shape_list *list, struct shape whole)
{
    for (size_t i = 0; i < whole.layout->count; i++) {
        struct shape part = shape_hold(layout_part(whole.layout, i));
        part.displacement += whole.displacement;
        append(list, part);
    }
    shape_release(whole);
}

void shape_list_add(struct shape_list *list, struct shape part)
{
    if (depth_of(part) == 1 && part.layout->entries && part.layout->count <= SPLICED_BLOCKS)
        splice(list, part);
    else if (part.size > 0)
        append(list, part);
}

static bool is_repetition(const struct shape *parts, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (parts[i].layout != parts[0].layout || parts[i].size != parts[0].size ||
            parts[i].displacement - parts[i - 1].displacement !=
                parts[1].displacement - parts[0].displacement)
            return false;
    }
    return true;
}

static MPI_Count span_of(const struct shape *parts, size_t count)
{
    MPI_Count end = parts[0].displacement;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].displacement < end || !shape_span(parts[i]))
            return 0;
        end = parts[i].displacement + shape_span(parts[i]);
    }
    return end - parts[0].displacement;
}

static bool make_list(const struct shape *parts, size_t count, struct shape *whole)
{
    size_t depth = 0;
    for (size_t i = 0; i < count; i++)
        depth = depth_of(parts[i]) > depth ? depth_of(parts[i]) : depth;
    struct layout *layout = malloc(sizeof *layout + (count + 1) * sizeof *layout->entries +
                                   (depth ? count : 0) * sizeof *layout->children);
    if (!layout)
        return false;
    struct layout_entry *entries = (struct layout_entry *)(layout + 1);
    *layout = (struct layout){.count = count,
                              .part_size = parts[0].size,
                              .depth = depth + 1,
                              .span = span_of(parts, count),
                              .entries = entries,
                              .children = depth ? (struct layout **)(entries + count + 1) : NULL,
                              .references = 1};
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (struct layout_entry){size, parts[i].displacement - parts[0].displacement};
        size += parts[i].size;
        if (parts[i].size != parts[0].size)
            layout->part_size = 0;
        if (depth)
            layout->children[i] = shape_hold(parts[i]).layout;
    }
    entries[count] = (struct layout_entry){size, 0};
    *whole = (struct shape){layout, parts[0].displacement, size};
    return true;
}

static bool join(const struct shape *parts, size_t count, struct shape *whole)
{
    if (count == 0)
        return true;
    if (!is_repetition(parts, count))
        return make_list(parts, count, whole);
    *whole = shape_hold(parts[0]);
    return count == 1 || shape_repeat(whole, count, parts[1].displacement - parts[0].displacement);
}

/* Joins each run of neighbours that are no deeper than the shallowest two neighbours. */
static void join_shallowest(struct shape_list *list)
{
    struct shape *parts = list->parts;
    size_t depth = SIZE_MAX, kept = 0;
    for (size_t i = 1; i < list->count; i++)
        depth = size_min(depth, size_max(depth_of(parts[i - 1]), depth_of(parts[i])));
    for (size_t first = 0, end; first < list->count; first = end) {
        end = first + 1;
        while (depth_of(parts[first]) <= depth && end < list->count &&
               depth_of(parts[end]) <= depth)
            end++;
        struct shape run = {0};
        list->failed |= !join(parts + first, end - first, &run);
        for (size_t i = first; i < end; i++)
            shape_release(parts[i]);
        parts[kept++] = run;
    }
    list->count = kept;
}

/* Finding a byte takes a step for each level, and a program that builds a type by adding to the
 * previous one would make as many levels as blocks. So a deep part is opened up again, and the
 * shallow parts are grouped instead. */
static void balance(struct shape_list *list)
{
    size_t deepest = 0;
    for (size_t i = 1; i < list->count; i++)
        if (depth_of(list->parts[i]) > depth_of(list->parts[deepest]))
            deepest = i;
    if (list->count < 2 || depth_of(list->parts[deepest]) <= UNBALANCED_DEPTH)
        return;
    struct shape_list old = *list;
    *list = (struct shape_list){.failed = old.failed};
    for (size_t i = 0; i < old.count; i++) {
        const struct layout *layout = old.parts[i].layout;
        bool opens = i == deepest && layout->entries && layout->count <= BALANCED_PARTS;
        (opens ? splice : append)(list, old.parts[i]);
    }
    free(old.parts);
    while (list->count > BALANCED_PARTS && !list->failed)
        join_shallowest(list);
}

bool shape_list_finish(struct shape_list *list, struct shape *whole)
{
    *whole = (struct shape){0};
    balance(list);
    bool made = !list->failed && join(list->parts, list->count, whole);
    for (size_t i = 0; i < list->count; i++)
        shape_release(list->parts[i]);
    free(list->parts);
    return made;
}
