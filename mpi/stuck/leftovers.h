/* The sends and receives that still run when their communicator is disconnected, or their session
 * or the world is finalized. Their requests were usually freed, so the program cannot wait for
 * them.
 *
 * Each is waited for until it is done, or until its peer has come to the same end without a match
 * for it. A peer may have freed the communicator by then, or not have made it yet, since making one
 * need not synchronise. So it is asked about the *lineage*: the context of the ancestor that had no
 * parent. A process remembers the lineages of the sessions that it has finalized. */
#ifndef KITH_LEFTOVERS_H
#define KITH_LEFTOVERS_H

#include "comm/comm.h"

/* For a communicator with no parent. */
void leftovers_note_lineage(const struct comm *comm);

/* NULL stands for the world. */
void leftovers_finish(const struct session *session);

/* For MPI_Comm_disconnect: before the ranks wait for each other, and after. */
void leftovers_begin_disconnect(const struct comm *comm);
void leftovers_end_disconnect(const struct comm *comm);

#endif
