/* A buffer whose pages were replaced carries the new data, at both ends, and forks do no harm.
 *
 * An adapter would read and write the old pages. The stand-ins pin none, so there the proof is a
 * new registration. The arguments name what the kernel is to refuse. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "talk.h"

enum { BYTES = 64 * KIB, PAGE = 4 * KIB, FLOODING_UNMAPS = 300, RACES = 40, SETTLING_PASSES = 4 };

static struct counts counts_if_any(void)
{
    return stand_in_symbol("stand_in_counts") ? counts() : (struct counts){0};
}

static void by_munmap(char *buffer)
{
    CHECK_EQ(munmap(buffer, BYTES), 0);
    map(buffer, BYTES);
}

static void by_system_call(char *buffer)
{
    CHECK_EQ(syscall(SYS_munmap, buffer, (size_t)BYTES), 0);
    CHECK_EQ(syscall(SYS_mmap, buffer, (size_t)BYTES, (long)(PROT_READ | PROT_WRITE),
                     (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED), -1L, 0L),
             buffer);
}

static void by_mapping_over_a_page(char *buffer)
{
    map(buffer + 3 * PAGE, PAGE);
}

static void by_moving_away(char *buffer)
{
    char *away = map(NULL, BYTES);
    CHECK_EQ(mremap(buffer, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, away), away);
    map(buffer, BYTES);
}

static void by_moving_only_the_pages(char *buffer)
{
    char *away = map(NULL, BYTES);
    CHECK_EQ(mremap(buffer, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, away),
             away);
}

static void by_moving_in(char *buffer)
{
    CHECK_EQ(mremap(map(NULL, BYTES), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, buffer), buffer);
}

static void by_shrinking(char *buffer)
{
    CHECK_EQ(mremap(buffer, BYTES, PAGE, 0), buffer);
    map(buffer + PAGE, BYTES - PAGE);
}

static void by_discarding(char *buffer)
{
    CHECK_EQ(madvise(buffer + BYTES - PAGE, PAGE, MADV_DONTNEED), 0);
}

static void attach_segment(char *where, size_t bytes)
{
    int id = shmget(IPC_PRIVATE, bytes, 0600);
    CHECK(id >= 0);
    char *attached = shmat(id, where, SHM_REMAP);
    CHECK_EQ(shmctl(id, IPC_RMID, NULL), 0);
    CHECK_EQ(attached, where);
}

static void by_attaching(char *buffer)
{
    attach_segment(buffer, BYTES);
}

static void by_attaching_over_a_page(char *buffer)
{
    attach_segment(buffer + 5 * PAGE, PAGE);
}

static void by_attaching_for_a_moment(char *buffer)
{
    attach_segment(buffer, 2 * BYTES);
    CHECK_EQ(shmdt(buffer), 0);
    map(buffer, 2 * BYTES);
}

/* The new mapping is watched by the time that the buffer is used again. */
static void by_attaching_before_another_message(char *buffer)
{
    by_attaching_for_a_moment(buffer);
    pass(buffer + BYTES, BYTES);
}

/* A receiver does not touch the page before the adapter does. */
static void by_guarding(char *buffer)
{
    CHECK_EQ(madvise(buffer + 7 * PAGE, PAGE, MADV_GUARD_INSTALL), 0);
    CHECK_EQ(madvise(buffer + 7 * PAGE, PAGE, MADV_GUARD_REMOVE), 0);
}

static void by_guarding_and_writing(char *buffer)
{
    by_guarding(buffer);
    memset(buffer, 1, BYTES);
}

/* More news than can be kept comes first. */
static void after_a_flood(char *buffer)
{
    for (int i = 0; i < FLOODING_UNMAPS; i++)
        CHECK_EQ(madvise(buffer + BYTES, PAGE, MADV_DONTNEED), 0);
    by_discarding(buffer);
}

static void settle(char *buffer)
{
    for (int i = 0; i < SETTLING_PASSES; i++)
        pass(buffer, BYTES);
}

/* It is registered anew, or else copied. */
static void check_fresh(char *buffer)
{
    struct counts ready = counts_if_any();
    pass(buffer, BYTES);
    struct counts after = counts_if_any();
    int was_read = after.reads > ready.reads;
    MPI_Bcast(&was_read, 1, MPI_INT, 1, MPI_COMM_WORLD);
    CHECK(!was_read || after.registrations > ready.registrations);
}

static void check_replacing(void (*replace)(char *buffer))
{
    char *buffer = map(NULL, 2 * BYTES);
    settle(buffer);
    replace(buffer);
    check_fresh(buffer);
}

static void check_library_memory(void (*replace)(char *buffer))
{
    char *block;
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &block);
    char *buffer = block + (PAGE - (uintptr_t)block % PAGE);
    settle(buffer);
    replace(buffer);
    check_fresh(buffer);
    MPI_Free_mem(block);
}

static void check_heap(void)
{
    char *buffer = sbrk(2 * BYTES);
    settle(buffer + PAGE);
    CHECK_EQ(sbrk(-2 * BYTES), buffer + 2 * BYTES);
    CHECK_EQ(sbrk(2 * BYTES), buffer);
    check_fresh(buffer + PAGE);
}

/* Watching a part of a mapping must not split it. */
static void check_growing(void)
{
    char *buffer = map(NULL, 4 * BYTES);
    pass(buffer + BYTES, BYTES);
    buffer = mremap(buffer, 4 * BYTES, 64 * BYTES, MREMAP_MAYMOVE);
    CHECK(buffer != MAP_FAILED);
    CHECK_EQ(((volatile char *)buffer)[63 * BYTES], 0);
    pass(buffer + BYTES, BYTES);
}

static void *unmap(void *buffer)
{
    CHECK_EQ(munmap(buffer, BYTES), 0);
    return NULL;
}

/* The addresses are taken again while the other thread is still inside munmap. A send that finds
 * it there may copy instead, so only the data is checked. */
static void check_racing(void)
{
    char *buffer = map(NULL, 3 * BYTES) + BYTES;
    for (int i = 0; i < RACES; i++) {
        pass(buffer, BYTES);
        pthread_t other;
        CHECK_EQ(pthread_create(&other, NULL, unmap, buffer), 0);
        while (mmap(buffer, BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != buffer)
            sched_yield();
        pass(buffer, BYTES);
        CHECK_EQ(pthread_join(other, NULL), 0);
    }
}

/* The parent writes while the child still shares its pages. */
static void check_forking(void)
{
    char *buffer = map(NULL, BYTES), byte;
    int ends[2], status;
    pass(buffer, BYTES);
    CHECK_EQ(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) || munmap(buffer, BYTES));
    }
    memset(buffer, 0, BYTES);
    pass(buffer, BYTES);
    pass(buffer, 100);
    pass(buffer, 5000);
    close(ends[1]);
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    CHECK_EQ(system("exit 0"), 0);
    pass(buffer, BYTES);
    check_replacing(by_munmap);
}

static void without_userfaultfd(void)
{
    seccomp_refuse(SYS_userfaultfd, EPERM);
}

int main(int argc, char **argv)
{
    static const struct scene limits[] = {{"without_guard_pages", without_guard_pages},
                                          {"without_userfaultfd", without_userfaultfd},
                                          {0}};
    for (int i = 1; i < argc; i++)
        play(limits, argv[i]);
    void (*const ways[])(char *) = {by_munmap,
                                    by_system_call,
                                    by_mapping_over_a_page,
                                    by_moving_away,
                                    by_moving_only_the_pages,
                                    by_moving_in,
                                    by_shrinking,
                                    by_discarding,
                                    by_attaching,
                                    by_attaching_over_a_page,
                                    by_attaching_for_a_moment,
                                    by_attaching_before_another_message,
                                    after_a_flood};
    /* malloc then leaves the end of the heap alone while check_heap moves it. */
    mallopt(M_TOP_PAD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * MIB);
    start(MPI_THREAD_FUNNELED);
    CHECK_EQ(size, 2);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        check_replacing(ways[i]);
    check_library_memory(by_discarding);
    if (madvise(NULL, 0, MADV_GUARD_INSTALL) == 0) {
        check_replacing(by_guarding);
        check_replacing(by_guarding_and_writing);
        check_library_memory(by_guarding);
    }
    check_heap();
    check_growing();
    check_racing();
    check_forking();
    char *watched = map(NULL, BYTES);
    pass(watched, BYTES);
    MPI_Finalize();
    return munmap(watched, BYTES);
}
