#include "runtime/object.h"

#include <stdlib.h>

#include "runtime/lifetime.h"

enum { CACHE_LINE = 64, CHUNK_OBJECTS = 1024 };

struct object_pool object_pools[KINDS];

static char *add_chunk(struct object_pool *pool)
{
    struct object **by_id =
        realloc(pool->by_id, ((size_t)pool->used + CHUNK_OBJECTS) * sizeof(struct object *));
    if (!by_id)
        return NULL;
    pool->by_id = by_id;
    return aligned_alloc(CACHE_LINE, pool->stride * CHUNK_OBJECTS);
}

bool object_pool_grow(enum kind kind, size_t size)
{
    struct object_pool *pool = &object_pools[kind];
    pool->stride = size;
    if (pool->used == 1U << OBJECT_ID_BITS)
        return false;
    char *place =
        pool->used % CHUNK_OBJECTS ? (char *)pool->by_id[pool->used - 1] + size : add_chunk(pool);
    if (!place)
        return false;
    struct object *object = pool->by_id[pool->used] = (struct object *)place;
    object->id = pool->used++;
    object_free(kind, object);
    return true;
}

void *object_new(enum kind kind, size_t size)
{
    struct object *object = object_new_raw(kind, size);
    if (object)
        memset(object + 1, 0, size - sizeof *object);
    return object;
}

void object_predefine(enum kind kind, struct object *object, intptr_t handle)
{
    object->handle = handle;
    object->references = 1;
    object_pools[kind].predefined[abi_slot(handle)] = object;
}

void object_withdraw_predefined(enum kind kind)
{
    memset(object_pools[kind].predefined, 0, sizeof object_pools[kind].predefined);
}

static bool is_all_free(enum kind kind)
{
    uint32_t count = 0;
    for (uint32_t next = object_pools[kind].free_list; next; count++)
        next = object_at(kind, next - 1)->references;
    return count == object_pools[kind].used;
}

static void release_pools(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct object_pool *pool = &object_pools[kind];
        if (!is_all_free(kind))
            continue;
        for (uint32_t id = 0; id < pool->used; id += CHUNK_OBJECTS)
            free(object_at(kind, id));
        free(pool->by_id);
        pool->by_id = NULL;
        pool->used = pool->free_list = 0;
    }
}
RELEASE_AT_EXIT(release_pools)
