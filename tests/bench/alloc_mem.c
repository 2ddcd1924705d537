/* MPI_Alloc_mem and MPI_Free_mem beside malloc and free: the table in docs/one-sided.md.
 *
 * usage: mpicc -O2 alloc_mem.c -o alloc_mem && mpiexec -n 1 ./alloc_mem */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PAGE = 4096, MOST_LIVE = 100000, TRIALS = 5, SCATTER = 7919 /* a prime */ };

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

struct pattern {
    size_t bytes;
    int live;    /* blocks at once, which are freed in a scattered order */
    bool filled; /* each page is touched, and not only the first */
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void run_round(const struct pattern *pattern, bool with_mpi)
{
    static void *blocks[MOST_LIVE];
    for (int i = 0; i < pattern->live; i++) {
        if (with_mpi)
            MPI_Alloc_mem((MPI_Aint)pattern->bytes, MPI_INFO_NULL, &blocks[i]);
        else if (!(blocks[i] = malloc(pattern->bytes)))
            MPI_Abort(MPI_COMM_WORLD, 1);
        for (size_t at = 0; at < (pattern->filled ? pattern->bytes : 1); at += PAGE)
            ((volatile char *)blocks[i])[at] = 1;
    }
    for (int i = 0, next = 0, step = pattern->live > 1 ? SCATTER : 0; i < pattern->live; i++) {
        if (with_mpi)
            MPI_Free_mem(blocks[next]);
        else
            free(blocks[next]);
        next = step ? (next + step) % pattern->live : 0;
    }
}

/* For one block, in the best of several trials that each last at least 20 ms. */
static double microseconds(const struct pattern *pattern, bool with_mpi)
{
    double best = 0;
    for (long rounds = 1, trials = 0; trials < TRIALS;) {
        double start = cpu_seconds();
        for (long i = 0; i < rounds; i++)
            run_round(pattern, with_mpi);
        double spent = cpu_seconds() - start, each = spent * 1e6 / (double)(rounds * pattern->live);
        if (spent < 0.02)
            rounds *= 2;
        else if (trials++ == 0 || each < best)
            best = each;
    }
    return best;
}

int main(void)
{
    static const struct pattern patterns[] = {{1, 1, false},
                                              {2 * KIB, 1, false},
                                              {128 * KIB, 1, false},
                                              {MIB, 1, false},
                                              {40 * MIB, 1, false},
                                              {4 * GIB, 1, false},
                                              {64 * KIB, 1, true},
                                              {MIB, 1, true},
                                              {256 * MIB, 1, true},
                                              {16, MOST_LIVE, false},
                                              {2 * KIB, MOST_LIVE, true},
                                              {64 * KIB, 1000, true},
                                              {256 * KIB, 10000, false}};
    MPI_Init(NULL, NULL);
    puts("| bytes | live blocks | touched | MPI_Alloc_mem, µs | malloc, µs | ratio |");
    puts("|---|---|---|---|---|---|");
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        const struct pattern *pattern = &patterns[i];
        double mpi = microseconds(pattern, true), plain = microseconds(pattern, false);
        printf("| %zu | %d | %s | %.3f | %.3f | %.1f |\n", pattern->bytes, pattern->live,
               pattern->filled ? "all" : "first byte", mpi, plain, mpi / plain);
    }
    return MPI_Finalize();
}
