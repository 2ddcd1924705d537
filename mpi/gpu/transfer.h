/* The protocol's dealings with a transfer whose buffer is a GPU's, which has `gpu` set.
 *
 * To a neighbour, the data is lent (loan.h): the offer carries the loan, the receiver's GPU copies,
 * and TAKEN ends it, all without the sender's help. A receiver that has no context or cannot map
 * the loan grants as usual. That stream, eager messages and the other routes go through pinned
 * memory (flow.h), unless an adapter can reach the buffer (direct.h). */
#ifndef KITH_GPU_TRANSFER_H
#define KITH_GPU_TRANSFER_H

#include "p2p/transfer.h"

/* Sets send->gpu. Returns whether the send is still to be eager. */
bool gpu_send_begin(struct transfer *send, bool eager);

/* Whether it has a loan, and so must be offered by gpu_send_offer; that returns false while the
 * link has no room. */
bool gpu_send_lends(const struct transfer *send);
bool gpu_send_offer(struct transfer *send);

/* The next `bytes` of the message. */
void gpu_send_read(struct transfer *send, size_t bytes, void *piece);

/* Sets receive->gpu if its buffer or its operand is a GPU's. */
void gpu_receive_begin(struct transfer *receive);
void gpu_receive_write(struct transfer *receive, const void *piece, size_t bytes);

/* Takes a matched message by its loan, which need not be aligned, into memory of any kind, and
 * calls `finish` when that is done. False if it cannot. */
bool gpu_receive_borrow(struct transfer *receive, const void *loan, transfer_callback *finish);

/* A held region around the first `bytes` of the buffer, or NULL. */
struct region *gpu_transfer_region(const struct transfer *transfer, size_t bytes);

/* Before a transfer is done. What it received is then visible to every stream. */
void gpu_transfer_end(struct transfer *transfer);

/* Whether the GPU is copying for a receive, or a buffer waits for a default stream (order.h).
 * Progress must then call the poll, and not sleep. */
extern bool gpu_transfers_pending;
void gpu_transfers_poll(void);

#endif
