/* Tells which memory has lost its pages, by munmap, mremap, madvise, brk or a mapping over it.
 *
 * The news comes from the kernel, through a userfaultfd, so it covers raw system calls and needs no
 * change to libc. A thread takes it, because the kernel holds the caller until someone has. */
#ifndef KITH_PAGE_WATCH_H
#define KITH_PAGE_WATCH_H

#include <stdint.h>

#include "locality/reason.h"

bool page_watch_start(struct reason *why);
void page_watch_stop(void);

/* False for memory that could lose its pages without news, as shared memory and files can. The
 * watch takes in whole mappings, and first calls `forget` if it did not have all of those. */
bool page_watch_add(uintptr_t start, uintptr_t end, void (*forget)(uintptr_t start, uintptr_t end));

/* Whether these whole pages are still watched. A mapping that shmat lays over them sends no news.
 * Makes a system call. */
bool page_watch_covers(uintptr_t start, uintptr_t end);

/* Whether page_watch_take will now report every loss that has happened, on any thread. False if
 * some have been under way for a while. Makes a system call. */
bool page_watch_settle(void);

/* Gives the next range that was lost; all memory, if there was too much news. Cheap without any. */
bool page_watch_take(uintptr_t *start, uintptr_t *end);

#endif
