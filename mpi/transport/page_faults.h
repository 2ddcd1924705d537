/* Shows that memory still has its pages, where page_watch.h cannot: since Linux 6.13,
 * MADV_GUARD_INSTALL discards pages and tells nobody.
 *
 * A page that was discarded stays absent until a page fault brings another. So a range is unchanged
 * if all of it is present, and the process has had no fault meanwhile. That is cautious, since most
 * faults are elsewhere. */
#ifndef KITH_PAGE_FAULTS_H
#define KITH_PAGE_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

bool kernel_has_guard_pages(void);

/* Of all threads. */
long page_faults_count(void);

/* The range is of whole pages. */
bool pages_are_present(uintptr_t start, uintptr_t end);

#endif
