#include "rma/access.h"

#include <errno.h>
#include <stdlib.h>

#include "gpu/gpu.h"
#include "p2p/channel.h"

enum {
    STEP_BYTES = 8192,                  /* how much is accumulated for each taking of the guard */
    LARGEST_CMA_ACCUMULATE = 64 * 1024, /* the guard is held for all of it */
};

/* Some of the packed form: in place if it lies there, or else packed into `spare`. */
static char *packed_view(const struct data *data, size_t offset, size_t bytes, char *spare)
{
    if (!data->type)
        return data->base + offset;
    data_pack_on_host(data, offset, bytes, spare);
    return spare;
}

static void accumulate_step(const struct access *access, size_t offset, size_t bytes)
{
    char values_spare[STEP_BYTES], operands_spare[STEP_BYTES];
    char *values = packed_view(&access->there, offset, bytes, values_spare);
    if (access->fetched.bytes)
        data_unpack_on_host(&access->fetched, offset, bytes, values);
    if (offset >= access->sent.bytes)
        return;
    bytes = size_min(bytes, access->sent.bytes - offset);
    const char *operands = packed_view(&access->sent, offset, bytes, operands_spare);
    kernel_find(access->operation, access->basic)(operands, values, values, bytes);
    if (access->there.type)
        data_unpack_on_host(&access->there, offset, bytes, values);
}

static void swap(const struct access *access)
{
    size_t bytes = access->there.bytes;
    memcpy(access->fetched.base, access->there.base, bytes);
    if (memcmp(access->there.base, access->sent.base + bytes, bytes) == 0)
        memcpy(access->there.base, access->sent.base, bytes);
}

/* `control` is NULL if the caller holds the guard. */
static void update(const struct access *access, struct control_block *control)
{
    size_t step = STEP_BYTES - STEP_BYTES % (size_t)access->basic->size;
    for (size_t offset = 0; offset < access->there.bytes; offset += step) {
        if (control)
            guard_take(control);
        if (access->action == ACTION_SWAP)
            swap(access);
        else
            accumulate_step(access, offset, size_min(step, access->there.bytes - offset));
        if (control)
            guard_give(control);
    }
}

/* Whole, since each step would cost a trip to the GPU. A swap's `sent` is the host's. */
static void update_with_gpu(const struct access *access, struct control_block *control)
{
    char old[LARGEST_ELEMENT];
    size_t bytes = access->there.bytes;
    guard_take(control);
    data_copy(&access->fetched, &access->there);
    if (access->action == ACTION_SWAP) {
        data_pack(&access->fetched, 0, bytes, old);
        if (memcmp(old, access->sent.base + bytes, bytes) == 0)
            data_copy(&access->there, &access->sent);
    } else if (access->operation == OPERATION_REPLACE) {
        data_copy(&access->there, &access->sent);
    } else {
        gpu_accumulate(kernel_find(access->operation, access->basic), &access->sent,
                       &access->there);
    }
    guard_give(control);
}

void access_apply(const struct access *access, struct control_block *control)
{
    if (access->action == ACTION_PUT)
        data_copy(&access->there, &access->sent);
    else if (access->action == ACTION_GET)
        data_copy(&access->fetched, &access->there);
    else if (data_is_on_gpu(&access->there) || access_origin_is_on_gpu(access))
        update_with_gpu(access, control);
    else
        update(access, control);
}

/* The next two return 0 or an errno value. `copy` has room for all of `there`; it may be NULL in a
 * put or get whose local side is one piece. */

static int move_by_cma(const struct cma_offer *offer, const struct access *access, char *copy)
{
    uint64_t address = (uintptr_t)access->there.base;
    size_t bytes = access->there.bytes;
    if (access->action == ACTION_PUT)
        return cma_write(offer, address, packed_view(&access->sent, 0, bytes, copy), bytes);
    int error = cma_read(offer, copy ? copy : access->fetched.base, address, bytes);
    if (copy && !error)
        data_unpack(&access->fetched, 0, bytes, copy);
    return error;
}

/* The write is one system call, so a refusal leaves no element updated. */
static int update_by_cma(const struct cma_offer *offer, const struct access *access,
                         struct control_block *control, char *copy)
{
    uint64_t address = (uintptr_t)access->there.base;
    struct access local = *access;
    local.there.base = copy;
    guard_take(control);
    int error = cma_read(offer, copy, address, local.there.bytes);
    if (!error) {
        update(&local, NULL);
        error = cma_write(offer, address, copy, size_min(local.there.bytes, local.sent.bytes));
    }
    guard_give(control);
    return error;
}

static bool suits_cma(const struct win *win, const struct target *target,
                      const struct access *access, bool updates)
{
    if (!target->control || target->control->on_gpu || access->there.type ||
        access_origin_is_on_gpu(access))
        return false;
    /* An accumulate must not overtake those that went as packets. */
    if (updates &&
        (target->unconfirmed || target->pending || access->there.bytes > LARGEST_CMA_ACCUMULATE))
        return false;
    return !win_is_dynamic(win) || target_has_published(target, &access->there);
}

bool access_by_cma(struct win *win, int rank, const struct access *access)
{
    const struct target *target = &win->targets[rank];
    struct peer *peer = win->comm->peers[rank];
    bool updates = access->action == ACTION_ACCUMULATE || access->action == ACTION_SWAP;
    const struct cma_offer *offer =
        suits_cma(win, target, access, updates) ? channel_cma(peer) : NULL;
    if (!offer)
        return false;
    char *copy = NULL;
    if ((updates || access->sent.type || access->fetched.type) &&
        !(copy = malloc(access->there.bytes)))
        return false;
    int error = updates ? update_by_cma(offer, access, target->control, copy)
                        : move_by_cma(offer, access, copy);
    free(copy);
    /* The kernel cannot pin some memory, such as a device's; that says nothing of the rest. */
    if (error && error != EFAULT)
        channel_cma_refused(channel_of(peer), error);
    return !error;
}
