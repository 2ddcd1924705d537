/* What the programs of this folder share. */
#ifndef KITH_TESTS_TALK_H
#define KITH_TESTS_TALK_H

#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "check.h"
#include "seccomp.h"
#include "stand_in/counts.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

enum { KIB = 1024, MIB = 1024 * KIB };

static int rank, size;

/* Before the first large message: has the kernel pose as one before Linux 6.13. */
static inline void without_guard_pages(void)
{
    seccomp_refuse_argument(SYS_madvise, 2, MADV_GUARD_INSTALL, EINVAL);
}

/* Afterwards, ranks 0 and 1 are connected. */
static inline void start(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank < 2)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - rank, 0, NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

/* NULL with the real libibverbs or libfabric, or none. */
static inline void *stand_in_symbol(const char *name)
{
    const char *libfabric = getenv("KITH_OFI_LIBRARY");
    void *library = dlopen(libfabric ? libfabric : "libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

static inline struct counts counts(void)
{
    const struct counts *so_far = stand_in_symbol("stand_in_counts");
    CHECK(so_far);
    return *so_far;
}

#define SINCE(before, field) (counts().field - (before).field)

static inline char *map(void *where, size_t bytes)
{
    char *memory = mmap(where, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* Rank 0 sends fresh data from its buffer to rank 1's. */
static inline void pass(char *buffer, size_t bytes)
{
    static uint64_t seed;
    seed++;
    if (rank == 0) {
        random_fill(seed, buffer, bytes);
        MPI_Send(buffer, (int)bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(buffer, (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(random_matches(seed, buffer, bytes));
    }
}

struct scene {
    const char *name;
    void (*play)(void);
};

/* `scenes` ends with one that has no name. */
static inline void play(const struct scene *scenes, const char *name)
{
    while (scenes->name && strcmp(scenes->name, name) != 0)
        scenes++;
    CHECK(scenes->name);
    scenes->play();
}

#endif
