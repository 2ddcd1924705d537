#include "rma/shared_pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "locality/sysfs.h"
#include "runtime/hints.h"
#include "runtime/job.h"

enum { USUAL_MAX_MAP_COUNT = 65530 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, shared_pages) listed;
static bool is_forked;

void shared_pages_lock(void)
{
    pthread_mutex_lock(&lock);
}

void shared_pages_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static size_t mappings_of(const struct shared_pages *pages)
{
    return !pages->offset ? 0 : pages->splits ? 3 : 1;
}

void shared_pages_add(struct shared_pages *pages)
{
    LIST_INSERT_HEAD(&listed, pages, entry);
    job.arena.lasting_mappings += mappings_of(pages);
}

void shared_pages_remove(struct shared_pages *pages)
{
    LIST_REMOVE(pages, entry);
    job.arena.lasting_mappings -= mappings_of(pages);
}

bool shared_pages_are_possible(void)
{
    return job.arena.id && !is_forked;
}

bool shared_pages_need_commit(void)
{
    static int mode = -1;
    if (mode < 0)
        mode = strcmp(sysfs_read("/proc/sys/vm/overcommit_memory").text, "2") == 0;
    return mode;
}

bool shared_pages_are_too_many(void)
{
    static size_t most;
    if (!most)
        most = strtoul(sysfs_read("/proc/sys/vm/max_map_count").text, NULL, 10);
    if (!most)
        most = USUAL_MAX_MAP_COUNT;
    return job.arena.lasting_mappings > most - most / 8;
}

static char *page_of(char *address)
{
    return address - (uintptr_t)address % page_size();
}

/* Reading a hole would give it a page. */
static void copy_touched(char *to, const char *from, size_t bytes, uint64_t offset)
{
    for (size_t at = 0; at < bytes; at += page_size()) {
        off_t data = lseek(job.arena.fd, (off_t)(offset + at), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return;
        if (data >= 0 && (at = (uint64_t)data - offset) >= bytes)
            return;
        memcpy(to + at, from + at, page_size());
    }
}

static void copy_own_part(struct shared_pages *pages)
{
    char *own = pages->base + pages->own_start;
    size_t bytes = pages->own_bytes;
    pages->copied = page_of(own);
    pages->copied_bytes = bytes ? align_up((size_t)(own - pages->copied) + bytes, page_size()) : 0;
    pages->copy = MAP_FAILED;
    if (bytes)
        pages->copy = mmap(NULL, pages->copied_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages->copy == MAP_FAILED)
        return;
    if (pages->offset)
        copy_touched(pages->copy, pages->copied, pages->copied_bytes,
                     pages->offset + (uint64_t)(pages->copied - pages->base));
    else
        memcpy(pages->copy, pages->copied, pages->copied_bytes);
}

/* A forked child's pages are private already. */
static struct shared_pages *first_shared(void)
{
    return is_forked ? NULL : LIST_FIRST(&listed);
}

static void before_fork(void)
{
    shared_pages_lock();
    for (struct shared_pages *pages = first_shared(); pages; pages = LIST_NEXT(pages, entry))
        copy_own_part(pages);
}

static void after_fork_in_parent(void)
{
    for (struct shared_pages *pages = first_shared(); pages; pages = LIST_NEXT(pages, entry))
        if (pages->copy != MAP_FAILED)
            munmap(pages->copy, pages->copied_bytes);
    shared_pages_unlock();
}

static bool make_private(const struct shared_pages *pages)
{
    char *first = page_of(pages->base);
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_NORESERVE | (pages->offset ? 0 : MAP_ANONYMOUS);
    return mmap(first, (size_t)(pages->base - first) + pages->bytes, PROT_READ | PROT_WRITE, flags,
                pages->offset ? job.arena.fd : -1, (off_t)pages->offset) != MAP_FAILED;
}

static bool put_copy_in_place(const struct shared_pages *pages)
{
    return pages->copy != MAP_FAILED &&
           mremap(pages->copy, pages->copied_bytes, pages->copied_bytes,
                  MREMAP_MAYMOVE | MREMAP_FIXED, pages->copied) != MAP_FAILED;
}

/* A handler cannot make fork fail. So where memory is short, the child loses its access: it can
 * still exec, and never sees or makes wrong data. */
static void after_fork_in_child(void)
{
    for (struct shared_pages *pages = first_shared(); pages; pages = LIST_NEXT(pages, entry))
        if (!make_private(pages))
            mprotect(page_of(pages->base), pages->bytes, PROT_NONE);
    for (struct shared_pages *pages = first_shared(); pages; pages = LIST_NEXT(pages, entry))
        if (pages->copied_bytes && !put_copy_in_place(pages))
            mprotect(pages->copied, pages->copied_bytes, PROT_NONE);
    is_forked |= job.arena.id || !LIST_EMPTY(&listed);
    shared_pages_unlock();
}

/* Before the program's own handlers, so that the copy is made after theirs have run, and is in
 * place when they run in the child. */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
