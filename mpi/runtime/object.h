/* The objects behind MPI's handles.
 *
 * Each kind has a pool whose objects never move. An object starts with a struct object and has a
 * 32-bit id. A handle that the library makes holds the kind and the id, the same way in every ABI;
 * a predefined handle is found through the adapter's slot. A handle is valid when the object that
 * it leads to carries it, so null, stale and foreign handles all find NULL. */
#ifndef KITH_OBJECT_H
#define KITH_OBJECT_H

#include "abi/abi.h"
#include "runtime/hints.h"
#include "runtime/poison.h"

struct object {
    intptr_t handle; /* 0 while the object is free */
    uint32_t id;
    uint32_t references; /* in a free object: the next free id */
};

enum {
    OBJECT_ID_BITS = 26,
    OBJECT_FIRST_HANDLE = -(1 << 30), /* a range that no ABI's predefined handles enter */
};

struct object_pool {
    uint32_t used;      /* the ids below this have been handed out at some time */
    uint32_t free_list; /* one more than the first free id, or 0 */
    size_t stride;
    struct object **by_id;
    struct object *predefined[ABI_SLOTS];
};

extern struct object_pool object_pools[KINDS];

static inline struct object *object_at(enum kind kind, uint32_t id)
{
    return object_pools[kind].by_id[id];
}

static inline bool handle_is_predefined(intptr_t handle)
{
    return handle >= 0 || handle < OBJECT_FIRST_HANDLE;
}

static inline intptr_t first_handle_of(enum kind kind)
{
    return OBJECT_FIRST_HANDLE + ((intptr_t)kind << OBJECT_ID_BITS);
}

static inline bool kind_is_only_made(enum kind kind)
{
    return kind == KIND_REQUEST || kind == KIND_WIN;
}

__attribute__((always_inline)) static inline void *object_find(enum kind kind, intptr_t handle)
{
    struct object *object;
    if (!kind_is_only_made(kind) && handle_is_predefined(handle)) {
        object = object_pools[kind].predefined[abi_slot(handle)];
    } else {
        uintptr_t id = (uintptr_t)handle - (uintptr_t)first_handle_of(kind);
        if (unlikely(id >= object_pools[kind].used))
            return NULL;
        object = object_at(kind, (uint32_t)id);
    }
    return likely(object && object->handle == handle) ? object : NULL;
}

/* Adds one object to the free list. Returns false when there is no memory or id left. */
bool object_pool_grow(enum kind kind, size_t size);

/* An object with one reference and nothing else set, or NULL. `size` is the same for a whole kind.
 */
static inline void *object_new_raw(enum kind kind, size_t size)
{
    struct object_pool *pool = &object_pools[kind];
    if (unlikely(!pool->free_list) && !object_pool_grow(kind, size))
        return NULL;
    struct object *object = object_at(kind, pool->free_list - 1);
    unpoison(object + 1, size - sizeof *object);
    pool->free_list = object->references;
    object->handle = first_handle_of(kind) + object->id;
    object->references = 1;
    return object;
}

/* The same, zeroed. */
void *object_new(enum kind kind, size_t size);

static inline void object_free(enum kind kind, struct object *object)
{
    poison(object + 1, object_pools[kind].stride - sizeof *object);
    object->handle = 0;
    object->references = object_pools[kind].free_list;
    object_pools[kind].free_list = object->id + 1;
}

/* Gives an object, pooled or static, a predefined handle and one reference. */
void object_predefine(enum kind kind, struct object *object, intptr_t handle);

/* Makes a kind's predefined handles invalid again. */
void object_withdraw_predefined(enum kind kind);

static inline void object_hold(struct object *object)
{
    object->references++;
}

/* Returns whether that was the last reference. */
static inline bool object_drop(struct object *object)
{
    return --object->references == 0;
}

static inline int handle_to_int(intptr_t handle)
{
    return handle_is_predefined(handle) ? abi_predefined_int(handle) : (int)handle;
}

static inline intptr_t handle_from_int(enum kind kind, int value)
{
    return handle_is_predefined(value) ? abi_predefined(kind, value) : value;
}

#endif
