/* Keeps a forked child apart from the shared pages that the program has addresses in.
 *
 * The child's stores never reach them. Of the part that is this process's own, it gets a copy that
 * is made as fork begins, which takes time for each page that has been touched. The rest of the
 * arena's pages it goes on reading, copy-on-write; the rest of an ivshmem region's read as zero.
 *
 * system, popen and posix_spawn run no fork handlers, and need none. */
#ifndef KITH_SHARED_PAGES_H
#define KITH_SHARED_PAGES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>
#include <unistd.h>

struct shared_pages {
    char *base;
    size_t bytes;
    uint64_t offset; /* in the arena; 0 in an ivshmem region */
    bool splits;     /* they lie inside what was one mapping */

    /* These may change while the pages are listed. */
    _Atomic size_t own_start, own_bytes;

    char *copy, *copied; /* during a fork */
    size_t copied_bytes;
    LIST_ENTRY(shared_pages) entry;
};

static inline size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* `alignment` is a power of two. */
static inline size_t align_up(size_t value, size_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Forks wait from the first of these to the second. The next two are called in between. */
void shared_pages_lock(void);
void shared_pages_unlock(void);

void shared_pages_add(struct shared_pages *pages);
void shared_pages_remove(struct shared_pages *pages);

/* Whether this process has an arena that it may change: a forked child has only its parent's. */
bool shared_pages_are_possible(void);

/* Whether a page that nobody has committed could give SIGBUS, where malloc would have failed. */
bool shared_pages_need_commit(void);

/* Whether they leave too little of vm.max_map_count to the program. */
bool shared_pages_are_too_many(void);

#endif
