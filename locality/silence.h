/* Telling a TCP peer that is stopped from one that is lost, by what its kernel does.
 *
 * A kernel answers for a process that computes or is stopped, however full its buffers are. So a
 * connection counts as lost only when that kernel is silent, as when a link is cut or a host loses
 * power. TCP_USER_TIMEOUT would also end one whose buffers stay full. */
#ifndef KITH_SILENCE_H
#define KITH_SILENCE_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed at first. */
struct silence {
    uint32_t segments; /* that had come at the last look */
    int64_t since;
};

/* Has the kernel probe an idle connection, and end it with ETIMEDOUT after about `seconds` with no
 * answer. 0 stands for never. */
void silence_limit_idle(int socket, int seconds);

/* The kernel sends no such probes while it has data for the peer. So this is to be called about
 * once a second: it says whether the kernel has been asking in vain for `seconds` of
 * clock_running. */
bool silence_has_lasted(int socket, int seconds, struct silence *silence);

/* A listener that takes a call and says nothing may be a stopped rank, or another program at a
 * wrong address. To tell the two apart, Kith's listeners drop packets with a low time to live. The
 * caller then makes a second call with such packets, the probe, which only another program takes.
 * This is a hint for how long to wait, and proves nothing. */
void silence_mark_listener(int listener);

/* A socket that probes the listener at the far end of `connected`, or -1. It never blocks. */
int silence_start_probe(int connected);

/* Whether the probe has been answered so far, so that the listener is not Kith's. -1 has not. */
bool silence_probe_answered(int probe);

#endif
