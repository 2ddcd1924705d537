#include "runtime/object.h"

#include <stdlib.h>

#include "runtime/lifetime.h"

enum { CACHE_LINE = 64, FEWEST_SLOTS = 64 };

struct object_pool object_pools[KINDS];

/* Numbers that had different slots still do. */
static bool double_slots(struct object_pool *pool)
{
    static struct object nothing;
    size_t count = pool->slot_mask ? 2 * ((size_t)pool->slot_mask + 1) : FEWEST_SLOTS;
    struct object **slots = count <= OBJECT_NUMBERS ? calloc(count, sizeof(struct object *)) : NULL;
    if (!slots)
        return false;
    slots[0] = &nothing;
    for (uint32_t slot = 1; slot <= pool->slot_mask; slot++)
        if (pool->slots[slot])
            slots[pool->slots[slot]->number & (count - 1)] = pool->slots[slot];
    free(pool->slots);
    pool->slots = slots;
    pool->slot_mask = (uint32_t)count - 1;
    return true;
}

static bool add_chunk(struct object_pool *pool)
{
    size_t count = pool->used / OBJECTS_PER_CHUNK;
    char **chunks = realloc(pool->chunks, (count + 1) * sizeof *chunks);
    if (!chunks)
        return false;
    pool->chunks = chunks;
    chunks[count] = aligned_alloc(CACHE_LINE, pool->stride * OBJECTS_PER_CHUNK);
    return chunks[count] != NULL;
}

bool object_pool_grow(enum kind kind, size_t size)
{
    struct object_pool *pool = &object_pools[kind];
    pool->stride = size;
    if (pool->used == pool->slot_mask / 2 && !double_slots(pool))
        return false;
    if (pool->used % OBJECTS_PER_CHUNK == 0 && !add_chunk(pool))
        return false;
    object_pool_take_back(pool, object_at(kind, pool->used++));
    return true;
}

void *object_new(enum kind kind, size_t size)
{
    object_pool_enter(kind);
    struct object *object = object_new_raw(kind, size);
    object_pool_leave(kind);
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

static bool is_all_free(const struct object_pool *pool)
{
    uint32_t count = 0;
    for (const struct object *object = pool->first_free; object; object = object->next_free)
        count++;
    return count == pool->used;
}

static void release_pools(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct object_pool *pool = &object_pools[kind];
        if (!pool->slots || !is_all_free(pool))
            continue;
        for (uint32_t index = 0; index < pool->used; index += OBJECTS_PER_CHUNK)
            free(object_at(kind, index));
        free(pool->chunks);
        free(pool->slots);
        pool->chunks = NULL;
        pool->slots = NULL;
        pool->first_free = NULL;
        pool->used = pool->slot_mask = 0;
    }
}
RELEASE_AT_EXIT(release_pools)
