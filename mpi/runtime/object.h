/* The objects behind MPI's handles.
 *
 * Each kind has a pool whose objects never move, and start with a struct object. A handle that the
 * library makes holds the kind and a 26-bit number, the same way in every ABI; a predefined handle
 * is found through the adapter's slot. A handle is valid when the object that it leads to carries
 * it, so null, stale and foreign handles all find NULL.
 *
 * Memory is used again at once, but numbers only count up and wrap. A number's low bits choose its
 * slot in a table that is at most half full, and a number whose slot is taken is passed over. So a
 * freed handle comes back only after 2^25 - 2 * (the most objects alive at once) new ones or more.
 *
 * The pools of the kinds that any thread may use lock themselves: see threadsafe.h. */
#ifndef KITH_OBJECT_H
#define KITH_OBJECT_H

#include "abi/abi.h"
#include "runtime/hints.h"
#include "runtime/poison.h"
#include "runtime/threadsafe.h"

struct object {
    intptr_t handle; /* 0 while the object is free */
    union {
        struct {
            uint32_t number;
            uint32_t references;
        };
        struct object *next_free;
    };
};

enum {
    OBJECT_NUMBER_BITS = 26,
    OBJECT_NUMBERS = 1 << OBJECT_NUMBER_BITS,
    OBJECT_FIRST_HANDLE = -(1 << 30), /* a range that no ABI's predefined handles enter */
    OBJECTS_PER_CHUNK = 1024,
};

/* Open MPI has -1 for MPI_T_PVAR_ALL_HANDLES. */
_Static_assert(OBJECT_FIRST_HANDLE + KINDS * OBJECT_NUMBERS < 0, "too many kinds");

struct object_pool {
    struct object *first_free;
    struct object **slots; /* the first is always taken, and never looked at */
    uint32_t slot_mask;    /* 0 while there are no slots */
    uint32_t last_number;
    uint32_t used; /* how many objects there are, free ones included */
    size_t stride;
    char **chunks;
    struct object *predefined[ABI_SLOTS];
};

extern struct object_pool object_pools[KINDS];

/* For a walk over a pool. `index` is below its `used`. */
static inline struct object *object_at(enum kind kind, uint32_t index)
{
    const struct object_pool *pool = &object_pools[kind];
    return (struct object *)(pool->chunks[index / OBJECTS_PER_CHUNK] +
                             index % OBJECTS_PER_CHUNK * pool->stride);
}

static inline bool handle_is_predefined(intptr_t handle)
{
    return handle >= 0 || handle < OBJECT_FIRST_HANDLE;
}

static inline intptr_t first_handle_of(enum kind kind)
{
    return OBJECT_FIRST_HANDLE + ((intptr_t)kind << OBJECT_NUMBER_BITS);
}

static inline bool kind_is_only_made(enum kind kind)
{
    return kind == KIND_REQUEST || kind >= KIND_WIN;
}

static inline bool kind_is_threadsafe(enum kind kind)
{
    return kind == KIND_ERRHANDLER || kind == KIND_INFO || kind == KIND_SESSION;
}

static ALWAYS_INLINE void object_pool_enter(enum kind kind)
{
    if (kind_is_threadsafe(kind))
        threadsafe_enter();
}

static ALWAYS_INLINE void object_pool_leave(enum kind kind)
{
    if (kind_is_threadsafe(kind))
        threadsafe_leave();
}

static ALWAYS_INLINE struct object *object_look_up(enum kind kind, intptr_t handle)
{
    const struct object_pool *pool = &object_pools[kind];
    struct object *object;
    if (!kind_is_only_made(kind) && handle_is_predefined(handle)) {
        object = pool->predefined[abi_slot(handle)];
    } else {
        uint32_t slot = (uint32_t)handle & pool->slot_mask;
        if (unlikely(!slot))
            return NULL;
        object = pool->slots[slot];
    }
    return likely(object && object->handle == handle) ? object : NULL;
}

static ALWAYS_INLINE void *object_find(enum kind kind, intptr_t handle)
{
    object_pool_enter(kind);
    struct object *object = object_look_up(kind, handle);
    object_pool_leave(kind);
    return object;
}

/* Adds one object to the free list. Returns false when there is no memory or number left. */
bool object_pool_grow(enum kind kind, size_t size);

/* An object with one reference and nothing else set, or NULL. `size` is the same for a whole kind.
 * This alone does not lock its pool. */
static inline void *object_new_raw(enum kind kind, size_t size)
{
    struct object_pool *pool = &object_pools[kind];
    if (unlikely(!pool->first_free) && !object_pool_grow(kind, size))
        return NULL;
    struct object *object = pool->first_free;
    unpoison(object + 1, size - sizeof *object);
    pool->first_free = object->next_free;
    uint32_t number = pool->last_number + 1;
    while (unlikely(pool->slots[number & pool->slot_mask]))
        number++;
    pool->slots[number & pool->slot_mask] = object;
    object->number = pool->last_number = number % OBJECT_NUMBERS;
    object->handle = first_handle_of(kind) + object->number;
    object->references = 1;
    return object;
}

/* The same, zeroed. */
void *object_new(enum kind kind, size_t size);

static inline void object_pool_take_back(struct object_pool *pool, struct object *object)
{
    poison(object + 1, pool->stride - sizeof *object);
    object->handle = 0;
    object->next_free = pool->first_free;
    pool->first_free = object;
}

static inline void object_free(enum kind kind, struct object *object)
{
    struct object_pool *pool = &object_pools[kind];
    object_pool_enter(kind);
    pool->slots[object->number & pool->slot_mask] = NULL;
    object_pool_take_back(pool, object);
    object_pool_leave(kind);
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
