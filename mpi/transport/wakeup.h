/* Lets a rank sleep on its doorbell while it waits for a descriptor, such as an RDMA completion
 * channel. The watching is left to TCP's thread (tcp_dialer.h), which runs before any fabric's link
 * is made. A thread of its own would have to start at the first sleep, even in MPI_Finalize. */
#ifndef KITH_WAKEUP_H
#define KITH_WAKEUP_H

/* Has the doorbell rung once, as soon as `fd` is readable. If that cannot be arranged, the sleep
 * just runs to its limit. Closing the descriptor ends the watch. */
void wakeup_arm(int fd);

/* Names the watching thread's epoll descriptor, or -1. It rings for each event with NULL data. */
void wakeup_use(int events);

#endif
