/* The memory that is attached to a dynamic window.
 *
 * Only the owner knows all of it. It publishes as many regions as its control block holds, so that
 * neighbours can reach those without its help. A GPU's memory is never among them. */
#include <stdlib.h>

#include "calls/rma.h"
#include "rma/alloc_mem.h"
#include "rma/win.h"
#include "transport/memcheck.h"

static int check_dynamic(const struct win *win)
{
    if (!win_is_dynamic(win))
        return error_raise(MPI_ERR_RMA_FLAVOR, "win is not from MPI_Win_create_dynamic");
    return MPI_SUCCESS;
}

/* Replaces the first slot that holds `old`, if there is one. */
static void republish(struct win *win, struct published_region old, struct published_region new)
{
    struct control_block *control = win_self(win)->control;
    guard_take(control);
    for (int i = 0; i < PUBLISHED_REGIONS; i++) {
        if (control->regions[i].start == old.start && control->regions[i].bytes == old.bytes) {
            control->regions[i] = new;
            break;
        }
    }
    guard_give(control);
}

int kith_win_attach(struct win *win, void *base, MPI_Aint size)
{
    int error = check_dynamic(win);
    if (error)
        return error;
    if (size < 0)
        return error_raise(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)size);
    if (size == 0) {
        win->empty_regions++;
        return MPI_SUCCESS;
    }
    struct published_region region = {(uintptr_t)base, (uint64_t)size};
    if (ranges_find(&win->attached, region.start, region.bytes))
        return error_raise(MPI_ERR_RMA_ATTACH, "the memory overlaps some that is already attached");
    struct range *range = malloc(sizeof *range);
    if (!range)
        return error_no_memory(sizeof *range);
    *range = (struct range){.start = region.start, .bytes = region.bytes};
    ranges_add(&win->attached, range);
    win->attached_bytes += region.bytes;
    if (win->size > 1)
        alloc_mem_expose(base, region.bytes);
    memcheck_define(base, region.bytes);
    if (!gpu_holds(base, NULL, region.bytes))
        republish(win, (struct published_region){0}, region);
    return MPI_SUCCESS;
}

static void forget(struct win *win, struct range *range)
{
    win->attached_bytes -= range->bytes;
    ranges_remove(&win->attached, range);
    free(range);
}

void win_detach_all(struct win *win)
{
    while (win->attached.root)
        forget(win, win->attached.root);
}

int kith_win_detach(struct win *win, const void *base)
{
    int error = check_dynamic(win);
    if (error)
        return error;
    struct range *range = ranges_find(&win->attached, (uintptr_t)base, 1);
    if (range && range->start == (uintptr_t)base) {
        republish(win, (struct published_region){range->start, range->bytes},
                  (struct published_region){0});
        forget(win, range);
        return MPI_SUCCESS;
    }
    if (win->empty_regions == 0)
        return error_raise(MPI_ERR_BASE, "base is not the start of attached memory");
    win->empty_regions--;
    return MPI_SUCCESS;
}

struct search {
    const struct ranges *attached;
    uintptr_t base;
};

/* A piece may run through several regions that touch. */
static bool piece_is_attached(void *context, MPI_Count displacement, size_t bytes)
{
    const struct search *search = context;
    for (uintptr_t next = search->base + (uintptr_t)displacement; bytes > 0;) {
        const struct range *range = ranges_find(search->attached, next, 1);
        if (!range)
            return false;
        size_t covered = size_min(bytes, range->start + range->bytes - next);
        next += covered;
        bytes -= covered;
    }
    return true;
}

bool win_has_attached(const struct win *win, const struct data *data)
{
    struct search search = {&win->attached, (uintptr_t)data->base};
    return data->type ? datatype_walk(data->type, 0, data->bytes, piece_is_attached, &search)
                      : piece_is_attached(&search, 0, data->bytes);
}

bool target_has_published(const struct target *target, const struct data *piece)
{
    bool found = false;
    guard_take(target->control);
    for (int i = 0; i < PUBLISHED_REGIONS && !found; i++) {
        struct published_region region = target->control->regions[i];
        uint64_t skipped = (uintptr_t)piece->base - region.start;
        found = skipped < region.bytes && piece->bytes <= region.bytes - skipped;
    }
    guard_give(target->control);
    return found;
}
