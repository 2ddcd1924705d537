/* The job's ranks as a binomial tree, for Kith's own messages in MPI_Finalize. They need no
 * communicator, and no report counts them. */
#ifndef KITH_STUCK_TREE_H
#define KITH_STUCK_TREE_H

#include <stdbool.h>
#include <stddef.h>

struct tree {
    int *ranks; /* for the caller to free */
    int size, index;
    int span; /* of this rank's subtree, a power of two */
};

/* Of all ranks, or of those that have KITH_REPORT=summary. */
struct tree tree_make(bool summarizing_only);

bool tree_has_child(const struct tree *tree, int distance);
void tree_send(const struct tree *tree, int index, const void *bytes, size_t count);
void tree_receive(const struct tree *tree, int index, void *bytes, size_t count);

/* A barrier. */
void tree_await_all(const struct tree *tree);

#endif
