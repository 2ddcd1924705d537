#include "transport/page_faults.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

enum { PAGES_PER_CALL = 1024 };

bool kernel_has_guard_pages(void)
{
    return madvise(NULL, 0, MADV_GUARD_INSTALL) == 0;
}

long page_faults_count(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

bool pages_are_present(uintptr_t start, uintptr_t end)
{
    size_t page = (size_t)getpagesize();
    unsigned char states[PAGES_PER_CALL], all = 1;
    for (size_t count; all && start < end; start += count * page) {
        count = MIN((end - start) / page, sizeof states);
        if (mincore((void *)start, count * page, states))
            return false;
        for (size_t i = 0; i < count; i++)
            all &= states[i];
    }
    return all;
}
