#include "rma/share_in_place.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "gpu/detect.h"
#include "locality/stdio_guard.h"
#include "p2p/channel.h"
#include "p2p/ticket.h"
#include "p2p/transfer.h"
#include "rma/area.h"
#include "rma/pinning.h"
#include "rma/store_gate.h"
#include "runtime/job.h"
#include "transport/memcheck.h"
#include "transport/region_cache.h"

enum { SMALLEST_PAGE = 4096 };

/* Which of some pages have ever been touched. Reading the others would take a fault for each. */
struct step {
    char *base;
    size_t pages;
    uint64_t states[SHARE_STEP / SMALLEST_PAGE];
};

static bool is_touched(uint64_t state)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62;
    return state & present_or_swapped;
}

static bool read_states(int pagemap, const void *base, size_t pages, uint64_t *states)
{
    size_t bytes = pages * sizeof *states;
    off_t place = (off_t)((uintptr_t)base / page_size() * sizeof *states);
    return pread(pagemap, states, bytes, place) == (ssize_t)bytes;
}

/* An emulator may show the pages of other addresses, so the file has to know of the stack. */
static int open_pagemap(void)
{
    uint64_t state = 0;
    int pagemap = ABOVE_STDIO(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    if (pagemap < 0 || (read_states(pagemap, &state, 1, &state) && is_touched(state)))
        return pagemap;
    close(pagemap);
    return -1;
}

static size_t step_bytes(size_t left)
{
    return size_min(left, SHARE_STEP);
}

static void survey(int pagemap, char *base, size_t bytes, struct step *step)
{
    step->base = base;
    step->pages = bytes / page_size();
    if (pagemap < 0 || !read_states(pagemap, base, step->pages, step->states))
        memset(step->states, 0xff, sizeof step->states);
}

/* Pinning touches a page. */
static bool may_be_pinned_by_program(int pagemap, char *base, size_t bytes)
{
    if (gpu_has_pinned(base, bytes))
        return true;
    if (!pinning_by_program_is_possible())
        return false;
    struct step step;
    for (size_t done = 0; done < bytes; done += step_bytes(bytes - done)) {
        survey(pagemap, base + done, step_bytes(bytes - done), &step);
        for (size_t i = 0; i < step.pages; i++)
            if (is_touched(step.states[i]))
                return true;
    }
    return false;
}

static bool is_used_by_adapter(const char *base, size_t bytes)
{
    region_cache_forget(base, bytes);
    uint32_t place = 0;
    for (const struct transfer *transfer; (transfer = tickets_next(&place));)
        if (transfer->channel && transfer->channel->link->direct &&
            (uintptr_t)transfer->data.base - (uintptr_t)base < bytes)
            return true;
    return regions_overlap(base, bytes);
}

static bool has_data(const struct step *step, size_t index)
{
    const char *page = step->base + index * page_size();
    if (!is_touched(step->states[index]))
        return false;
    memcheck_define(page, page_size());
    return page[0] || memcmp(page, page + 1, page_size() - 1) != 0;
}

static bool write_to_arena(const struct step *step, uint64_t offset)
{
    for (size_t first = 0, end; first < step->pages; first = end + 1) {
        for (end = first; end < step->pages && has_data(step, end);)
            end++;
        size_t start = first * page_size(), bytes = (end - first) * page_size();
        if (bytes && pwrite(job.arena.fd, step->base + start, bytes, (off_t)(offset + start)) !=
                         (ssize_t)bytes)
            return false;
    }
    return true;
}

static bool replace(int pagemap, char *base, size_t bytes, uint64_t offset)
{
    if (mprotect(base, bytes, PROT_READ) == 0) {
        struct step step;
        survey(pagemap, base, bytes, &step);
        if (write_to_arena(&step, offset) &&
            mmap(base, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, job.arena.fd,
                 (off_t)offset) != MAP_FAILED)
            return true;
    }
    mprotect(base, bytes, PROT_READ | PROT_WRITE);
    return false;
}

static void replace_all(int pagemap, size_t bytes, struct shared_pages *pages)
{
    shared_pages_lock();
    store_gate_close();
    for (size_t step; (step = step_bytes(bytes - pages->bytes)); pages->bytes += step)
        if (!replace(pagemap, pages->base + pages->bytes, step, pages->offset + pages->bytes))
            break;
    store_gate_open();
    pages->own_bytes = pages->bytes;
    if (pages->bytes)
        shared_pages_add(pages);
    shared_pages_unlock();
    if (!pages->bytes)
        arena_release(&job.arena, pages->offset);
}

void share_in_place(char *base, size_t bytes, struct shared_pages *pages)
{
    *pages = (struct shared_pages){.base = base, .splits = true};
    if (!shared_pages_are_possible() || shared_pages_are_too_many() ||
        is_used_by_adapter(base, bytes))
        return;
    int pagemap = open_pagemap();
    if (!may_be_pinned_by_program(pagemap, base, bytes) &&
        (pages->offset = area_carve_if_possible(bytes, false)))
        replace_all(pagemap, bytes, pages);
    if (pagemap >= 0)
        close(pagemap);
}

bool share_undo(struct shared_pages *pages)
{
    shared_pages_lock();
    shared_pages_remove(pages);
    shared_pages_unlock();
    bool is_private = mmap(pages->base, pages->bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (shared_pages_are_possible())
        arena_release(&job.arena, pages->offset);
    return is_private;
}
