/* Whether the program may have pinned some of its pages, for io_uring or an RDMA adapter.
 *
 * The kernel counts a process's pinned pages, but says neither which they are nor whose. They are
 * taken for Kith's only if it has verbs contexts of its own, and the process holds no other context
 * and no io_uring. */
#ifndef KITH_PINNING_H
#define KITH_PINNING_H

#include <stdbool.h>

bool pinning_by_program_is_possible(void);

#endif
