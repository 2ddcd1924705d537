/* Collectives for the library's own use. They block and take plain bytes. On an intercommunicator
 * they work within the local group, and the other group need not make the same calls. */
#ifndef KITH_COLL_H
#define KITH_COLL_H

#include "comm/comm.h"

int coll_barrier(struct comm *comm);
int coll_bcast(struct comm *comm, void *buffer, size_t bytes, int root);

/* `all` gets `bytes` from each rank, in rank order. */
int coll_allgather(struct comm *comm, const void *mine, size_t bytes, void *all);

/* Both buffers hold `bytes` for each rank. */
int coll_alltoall(struct comm *comm, const void *sent, size_t bytes, void *received);

/* Rank r's part of a buffer runs from its offsets[r] to its offsets[r + 1]. */
int coll_alltoallv(struct comm *comm, const void *sent, const size_t *sent_offsets, void *received,
                   const size_t *received_offsets);

/* In place; `op` is a predefined operator's handle. */
int coll_allreduce_int64(struct comm *comm, int64_t *values, size_t count, MPI_Op op);

/* The same for one value of each lower rank, on an intracommunicator. Rank 0 gets 0. */
int coll_exscan_int64(struct comm *comm, int64_t value, MPI_Op op, int64_t *result);

#endif
