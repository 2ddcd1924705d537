/* Gives each channel its link, through shared memory or a carrier, and starts and polls those. */
#ifndef KITH_ROUTE_H
#define KITH_ROUTE_H

#include "runtime/peer.h"

enum { LARGEST_WINDOW = 512 << 20 }; /* of credit for one peer */

/* Before the exchange: makes this rank reachable, and says how on its card. */
int routes_open(uint64_t kernel, struct card *card);

/* After it: route_prepare for every rank of the job. */
int routes_start(void);

/* Starts the transport that a peer needs. Fails if KITH_ROUTES leaves it no route. */
int route_prepare(const struct peer *peer);

/* Has the network answered, for a caller that is not known yet. Does nothing where it cannot be. */
void routes_expect_callers(void);

bool routes_have_neighbours(void);

enum { OBJECTIONS_BYTES = 1024 };

/* Why no faster carrier than its own serves a peer, as "; no NAME: WHY" for each that has something
 * to say. */
void routes_objections(const struct peer *peer, char text[OBJECTIONS_BYTES]);

/* Brings a channel up to date that was made before its peer's whole card was known. */
void route_revise(struct peer *peer);

/* Whether a process that no launcher watches has left, died, or turned out to be unreachable. May
 * make a system call. */
bool route_is_gone(const struct peer *peer);

/* Makes a peer's channel. */
struct channel *route_connect(struct peer *peer);

/* Returns whether anything moved. */
bool routes_poll(bool patient);

/* Before sleeping: has every transport ring the doorbell when it has work. */
void routes_arm(void);

/* Finishes this rank's dealings with the processes that no launcher watches. */
void routes_say_goodbye(void);

/* Prints the route to each peer that this rank sent to, and why. */
void routes_report(void);

/* Stops every carrier. Shared memory stays as it is, since a neighbour may resume and send before
 * this rank has paused. For the same reason TCP resumes on a port of its own. */
void routes_pause(void);

/* Serves the job's ranks again, by shared memory and TCP. May be repeated. */
int routes_resume(void);

/* After either. */
void routes_stop(void);

#endif
