/* A region of the test's own, and members of it. */
#ifndef KITH_TESTS_IVSHMEM_SCRATCH_H
#define KITH_TESTS_IVSHMEM_SCRATCH_H

#include <sys/mman.h>

#include "child.h"
#include "ivshmem/member.h"

enum { MIB = 1 << 20, STATUS_LOST = 42 };

static char path[32];
static struct vm_region region;
static struct reason why;

static inline void make_blank_region(size_t bytes)
{
    int fd = memfd_create("region", 0);
    CHECK(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
}

static inline void adopt_region(void)
{
    CHECK_EQ(region_open(path, (struct region_terms){.blank_will_do = true}, &region, &why), 0);
    CHECK_EQ(region_adopt(&region, path, &why), 0);
}

static inline void make_region(size_t bytes)
{
    make_blank_region(bytes);
    adopt_region();
}

static inline void exit_as_lost(const char *reason)
{
    (void)reason;
    _exit(STATUS_LOST);
}

static inline bool never_answers(int32_t rank)
{
    (void)rank;
    return false;
}

/* Each member is a job of its own. */
static inline struct member_terms terms_of(uint32_t timeout, struct machine machine)
{
    static uint32_t joined;
    return (struct member_terms){
        (uint64_t)getpid() << 32 | ++joined, 0, timeout, machine, exit_as_lost, never_answers};
}

static inline void join(struct region_member *member, uint32_t timeout, struct machine machine)
{
    struct member_terms terms = terms_of(timeout, machine);
    CHECK(member_join(&region, &terms, member, &why));
}

static inline uint64_t claim(struct region_member *member, uint64_t bytes, unsigned flags)
{
    uint64_t offset;
    if (!member_claim(member, bytes, flags, &offset, &why))
        FAIL("%s", why.text);
    return offset;
}

static inline int status_of(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
    return status;
}

#endif
