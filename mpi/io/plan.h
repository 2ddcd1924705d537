/* Which bytes of a buffered collective access pass between which ranks.
 *
 * The file is cut into windows, which are dealt to the aggregators in turn; a round is one window
 * for each. Every rank lists its own pieces, and sends each list only to the aggregator that it
 * concerns. So no rank handles a view, a window or another rank that it has no bytes in.
 *
 * A long access goes in stages of whole rounds, which keeps the lists short. */
#ifndef KITH_PLAN_H
#define KITH_PLAN_H

#include "comm/comm.h"
#include "io/region.h"

/* The same on all ranks. */
struct schedule {
    MPI_Offset window; /* its size, at most 1 GiB */
    int aggregators;
};

/* Equal pieces of one window, with equal gaps of at most CALL_WORTH_BYTES. */
struct series {
    MPI_Offset position;
    uint32_t length;
    uint16_t gap, count;
};

static inline size_t series_bytes(const struct series *series)
{
    return (size_t)series->length * series->count;
}

static inline size_t series_stride(const struct series *series)
{
    return (size_t)series->length + series->gap;
}

static inline MPI_Offset series_end(const struct series *series)
{
    return series->position + (MPI_Offset)(series_stride(series) * series->count - series->gap);
}

/* What one rank has in one window. */
struct share {
    MPI_Offset window; /* its number */
    int rank;          /* of the other end: the aggregator, or its client */
    const struct series *series;
    size_t count, bytes;
    char *stream; /* the caller's: where those bytes are in memory */
};

/* In the order of their windows, and then of their ranks. */
struct shares {
    struct share *items;
    size_t count, capacity;
};

/* All but the first three members start as zero. */
struct plan {
    struct comm *comm;
    struct schedule schedule;
    struct region rest; /* ascends, and has not been listed yet */

    /* The current stage. */
    struct shares as_client, as_aggregator;
    bool last;

    struct series *listed;
    size_t count, capacity;
    size_t staged; /* how many of those are in the current stage */
    struct received_list *received;
};

/* Collective. Replaces the current stage by the next. */
int plan_next_stage(struct plan *plan);

void plan_free(struct plan *plan);

#endif
