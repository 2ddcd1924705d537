#include "coll/blocks.h"

#include <stdio.h>
#include <stdlib.h>

#include "gpu/order.h"
#include "runtime/check.h"

const struct block_names send_names = {"sendbuf", "sendcount", "sendtype", "sendcounts",
                                       "sendtypes"};
const struct block_names receive_names = {"recvbuf", "recvcount", "recvtype", "recvcounts",
                                          "recvtypes"};

static inline int check_data(const void *buffer, MPI_Count count, const struct datatype *type,
                             const struct block_names *names)
{
    int error;
    if (count == 0)
        return MPI_SUCCESS;
    if ((error = check_count(count, names->count)) || (error = check_committed(type, names->type)))
        return error;
    return check_buffer(buffer, count, type, names->buffer);
}

int blocks_single(const void *buffer, MPI_Count count, struct datatype *type,
                  const struct block_names *names, struct blocks *blocks)
{
    int error = check_data(buffer, count, type, names);
    if (!error)
        *blocks = blocks_repeating(count ? data_of(buffer, count, type) : no_data());
    return error;
}

int blocks_even(const void *buffer, MPI_Count count, struct datatype *type,
                const struct block_names *names, struct blocks *blocks)
{
    int error = blocks_single(buffer, count, type, names, blocks);
    if (!error && count)
        blocks->stride = count * type->extent;
    return error;
}

int blocks_own(const void *buffer, MPI_Count count, struct datatype *type,
               const struct block_names *names, struct data place, struct blocks *blocks)
{
    if (buffer == MPI_IN_PLACE) {
        *blocks = blocks_repeating(place);
        return MPI_SUCCESS;
    }
    int error = blocks_single(buffer, count, type, names, blocks);
    return error ? error : check_apart(blocks->first, place);
}

static struct datatype *type_at(const struct block_arrays *arrays, int index)
{
    return arrays->types ? object_find(KIND_DATATYPE, (intptr_t)arrays->types[index])
                         : arrays->type;
}

static const void *address_at(const struct block_arrays *arrays, int index)
{
    MPI_Count unit = arrays->types ? 1 : arrays->type->extent;
    return address_plus(arrays->buffer, counts_at(arrays->displacements, index) * unit);
}

struct data block_of_arrays(const struct block_arrays *arrays, int index)
{
    MPI_Count count = counts_at(arrays->counts, index);
    return count ? data_of(address_at(arrays, index), count, type_at(arrays, index)) : no_data();
}

static int check_block(const struct block_arrays *arrays, int index,
                       const struct block_names *names)
{
    MPI_Count count = counts_at(arrays->counts, index);
    const struct datatype *type = count > 0 ? type_at(arrays, index) : NULL;
    /* From MPI_BOTTOM, a displacement in bytes may be the address. */
    bool absolute = !arrays->buffer && arrays->types;
    return check_data(absolute ? address_at(arrays, index) : arrays->buffer, count, type, names);
}

/* Checks a bad block again, under the names of its own elements. */
COLD static int describe_block(const struct block_arrays *arrays, int index,
                               const struct block_names *names)
{
    char count[32], type[32];
    (void)snprintf(count, sizeof count, "%s[%d]", names->counts, index);
    (void)snprintf(type, sizeof type, "%s[%d]", names->types, index);
    struct block_names own = {names->buffer, count, arrays->types ? type : names->type, NULL, NULL};
    return check_block(arrays, index, &own);
}

int blocks_varying(const struct block_arrays *arrays, int count, const struct block_names *names,
                   struct blocks *blocks)
{
    if (count > 0 && !arrays->counts.values)
        return error_raise(MPI_ERR_ARG, "%s is a null pointer", names->counts);
    if (count > 0 && !arrays->displacements.values)
        return error_raise(MPI_ERR_ARG, "the array of displacements in %s is a null pointer",
                           names->buffer);
    for (int index = 0; index < count; index++)
        if (check_block(arrays, index, names))
            return describe_block(arrays, index, names);
    *blocks = (struct blocks){.kind = BLOCKS_ARRAYS, .count = count, .arrays = arrays};
    return MPI_SUCCESS;
}

int check_apart(struct data sent, struct data received)
{
    if (sent.base == received.base && sent.type == received.type && sent.bytes && received.bytes)
        return error_raise(MPI_ERR_BUFFER, "sendbuf and recvbuf overlap; use MPI_IN_PLACE");
    return MPI_SUCCESS;
}

int check_root(int root, const struct comm *comm)
{
    if (comm->remote && !faces_root(root, comm))
        return MPI_SUCCESS;
    return check_rank(root, "root", comm->peer_count) ? MPI_ERR_ROOT : MPI_SUCCESS;
}

static int blocks_keep(struct blocks *blocks)
{
    if (blocks->kind == BLOCKS_EVEN) {
        if (blocks->first.type)
            object_hold(&blocks->first.type->object);
        return MPI_SUCCESS;
    }
    size_t bytes = size_max((size_t)blocks->count, 1) * sizeof(struct data);
    struct data *list = malloc(bytes);
    if (!list)
        return error_no_memory(bytes);
    for (int index = 0; index < blocks->count; index++) {
        list[index] = block_at(blocks, index);
        if (list[index].type)
            object_hold(&list[index].type->object);
    }
    blocks->kind = BLOCKS_LISTED;
    blocks->list = list;
    return MPI_SUCCESS;
}

static void blocks_drop(struct blocks *blocks)
{
    if (blocks->kind == BLOCKS_EVEN) {
        if (blocks->first.type)
            datatype_release(blocks->first.type);
        return;
    }
    for (int index = 0; index < blocks->count; index++)
        if (blocks->list[index].type)
            datatype_release(blocks->list[index].type);
    free(blocks->list);
}

static int movement_keep(void *arguments)
{
    struct movement *movement = arguments;
    int error = blocks_keep(&movement->send);
    if (!error && (error = blocks_keep(&movement->receive)))
        blocks_drop(&movement->send);
    return error;
}

static void movement_drop(void *arguments)
{
    struct movement *movement = arguments;
    blocks_drop(&movement->send);
    blocks_drop(&movement->receive);
}

static void blocks_order(const struct blocks *blocks)
{
    int count = blocks->kind == BLOCKS_EVEN ? 1 : blocks->count;
    for (int index = 0; index < count; index++)
        gpu_order(block_at(blocks, index));
}

static void movement_order(const void *arguments)
{
    const struct movement *movement = arguments;
    blocks_order(&movement->send);
    blocks_order(&movement->receive);
}

int movement_run(struct comm *comm, struct coll_form form, run_steps *steps,
                 struct movement *movement)
{
    static const struct run_keeper keeper = {sizeof *movement, movement_keep, movement_drop,
                                             movement_order};
    return run_collective(comm, form, steps, &keeper, movement);
}
