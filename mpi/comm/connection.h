/* The collective half of spawning, accepting and connecting, once the root has done its own. */
#ifndef KITH_CONNECTION_H
#define KITH_CONNECTION_H

#include "comm/bridge.h"

/* What the root achieved: a bridge, or an error class and its reason. Zero on the other ranks. */
struct approach {
    struct bridge bridge;
    int error;
    struct reason why;
};

/* Gives false, as `refuse` does. */
#define approach_fail(approach, class, ...) \
    ((approach)->error = (class), refuse(&(approach)->why, __VA_ARGS__))

/* The arguments that count on every rank. */
int connection_check(const struct comm *comm, int root);

/* For the root: copies an info argument, as info_copy_hints does. */
bool approach_copy_hints(struct approach *approach, MPI_Info handle, struct info **info);

/* Gives every rank the intercommunicator, or the root's error. */
int connection_make(struct comm *comm, int root, const struct approach *approach,
                    struct comm **intercomm);

#endif
