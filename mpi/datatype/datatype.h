/* Datatypes, as the rest of the library sees them: sizes, bounds, and packing that can start and
 * stop at any byte. The packed form is the bytes of the type map in order, with no header. */
#ifndef KITH_DATATYPE_H
#define KITH_DATATYPE_H

#include <stdalign.h>
#include <stdlib.h>

#include "datatype/layout.h"
#include "gpu/detect.h"
#include "runtime/attribute.h"
#include "runtime/object.h"
#include "transport/copy.h"

/* A run of a type signature. */
struct member {
    struct datatype *type;
    MPI_Count count;
};

struct datatype {
    struct object object;
    MPI_Count size;
    MPI_Count lb, extent;
    MPI_Count true_lb, true_extent;
    bool committed;
    bool dense;     /* any number of elements lie at true_lb just as they would be packed */
    bool sticky;    /* the bounds were set, as by MPI_Type_create_resized, and not derived */
    bool permanent; /* predefined, with or without a name */
    int alignment;
    struct shape shape; /* of one element */

    /* The one named type that this is made of, or NULL. A pair such as MPI_2INT counts as one. */
    struct datatype *basic;
    const struct named_type *named; /* NULL in a derived type */
    MPI_Count elements;             /* as MPI_Get_elements counts them */
    MPI_Count external_size;        /* in external32 */

    /* The signature: one member for each type that the constructor was given. */
    struct member *members;
    size_t member_count;
    size_t depth; /* more than that of any member */
    struct recipe *recipe;

    size_t user_handles;
    struct attributes attributes;
    struct datatype *link; /* NULL, except during a pass over nested types */
    char name[MPI_MAX_OBJECT_NAME];
};

/* Some of a program's memory, measured as it is packed. */
struct data {
    char *base;
    struct datatype *type; /* NULL: the bytes lie in one piece at base */
    size_t bytes;
};

static inline struct data data_of_bytes(const void *base, size_t bytes)
{
    return (struct data){(char *)base, NULL, bytes};
}

/* Holds no reference to `type`. */
static inline struct data data_of(const void *buffer, MPI_Count count, struct datatype *type)
{
    size_t bytes = (size_t)count * (size_t)type->size;
    if (likely(type->dense) || (count == 1 && !type->shape.layout))
        return data_of_bytes((const void *)((intptr_t)buffer + type->true_lb), bytes);
    return (struct data){(char *)buffer, type, bytes};
}

static inline bool data_is_on_gpu(const struct data *data)
{
    return gpu_holds(data->base, data->type, data->bytes);
}

/* The bytes to allocate for a buffer of at least one element, and where in them that buffer starts.
 * A user's function may assign whole structs, padding and all, and needs them aligned. */
static inline size_t datatype_room(const struct datatype *type, MPI_Count count)
{
    size_t element = size_max((size_t)type->true_extent, (size_t)llabs(type->extent));
    return (size_t)llabs((count - 1) * type->extent) + element + alignof(max_align_t);
}

static inline char *datatype_origin(const struct datatype *type, MPI_Count count, void *memory)
{
    MPI_Count reach = (count - 1) * type->extent;
    uintptr_t origin = (uintptr_t)memory - (uintptr_t)(type->true_lb + (reach < 0 ? reach : 0));
    return (char *)(origin + -origin % alignof(max_align_t));
}

/* Move `bytes` of the packed form, from `offset` on, of as many elements as that takes. */
void datatype_pack(const struct datatype *type, const void *buffer, size_t offset, size_t bytes,
                   void *packed);
void datatype_unpack(const struct datatype *type, void *buffer, size_t offset, size_t bytes,
                     const void *packed);

static inline void data_pack_on_host(const struct data *data, size_t offset, size_t bytes,
                                     void *packed)
{
    if (data->type)
        datatype_pack(data->type, data->base, offset, bytes, packed);
    else if (bytes)
        copy_bytes(packed, data->base + offset, bytes);
}

static inline void data_unpack_on_host(const struct data *data, size_t offset, size_t bytes,
                                       const void *packed)
{
    if (data->type)
        datatype_unpack(data->type, data->base, offset, bytes, packed);
    else if (bytes)
        copy_bytes(data->base + offset, packed, bytes);
}

/* In gpu/copy.c. */
void gpu_pack(struct data data, size_t offset, size_t bytes, void *packed);
void gpu_unpack(struct data data, size_t offset, size_t bytes, const void *packed);

/* For data in memory of any kind. `packed` is the host's. */
static inline void data_pack(const struct data *data, size_t offset, size_t bytes, void *packed)
{
    if (data_is_on_gpu(data))
        gpu_pack(*data, offset, bytes, packed);
    else
        data_pack_on_host(data, offset, bytes, packed);
}

static inline void data_unpack(const struct data *data, size_t offset, size_t bytes,
                               const void *packed)
{
    if (data_is_on_gpu(data))
        gpu_unpack(*data, offset, bytes, packed);
    else
        data_unpack_on_host(data, offset, bytes, packed);
}

/* Copies as much of `from` as `to` holds. Both may be in memory of any kind. */
void data_copy(const struct data *to, const struct data *from);

/* Returns whether to go on. */
typedef bool piece_visitor(void *context, MPI_Count displacement, size_t bytes);

/* Shows, in order, the contiguous pieces that datatype_pack would read. Pieces may touch. Returns
 * false if the visitor stopped the walk. */
bool datatype_walk(const struct datatype *type, size_t offset, size_t bytes, piece_visitor *visit,
                   void *context);

typedef bool stride_visitor(void *context, MPI_Count displacement, size_t bytes, MPI_Count stride,
                            size_t count);

/* The same, but pieces that the type repeats at a stride are shown together. */
bool datatype_walk_strides(const struct datatype *type, size_t offset, size_t bytes,
                           piece_visitor *visit, stride_visitor *visit_stride, void *context);

/* A description of a type's layout, bounds and basic type, the same in every ABI. The caller frees
 * it. Its size is a multiple of 8. */
int datatype_export(const struct datatype *type, void **description, size_t *bytes);

/* A committed type that packs, walks and reduces like the exported one, but has no signature. The
 * description need not be aligned. */
int datatype_import(const void *description, size_t bytes, struct datatype **type);

/* Named types have numbers from 1 to 255, the same in every ABI. 0 stands for NULL. */
unsigned datatype_number(const struct datatype *named);
struct datatype *datatype_of_number(unsigned number);

static inline struct datatype *datatype_hold(struct datatype *type)
{
    object_hold(&type->object);
    return type;
}

/* Drops a reference. Never calls the user's code. */
void datatype_release(struct datatype *type);

/* Make the predefined datatypes valid, and invalid again. */
int datatypes_start(void);
void datatypes_finish(void);

#endif
