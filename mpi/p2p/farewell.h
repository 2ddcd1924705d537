/* How a rank learns that a peer will start no more messages: at all, because it is in MPI_Finalize,
 * or on a *subject*, a number that stands for some communicators (see stuck/leftovers.h).
 *
 * Nobody is told unasked. A rank sends ASK, once, and the peer answers with FAREWELL when it has
 * closed the subject, behind the last message that it sent. It may still have receives, whose
 * requests were freed, so each waiting send is asked about too: DOUBT gets UNWANTED if no receive
 * has taken its offer. */
#ifndef KITH_FAREWELL_H
#define KITH_FAREWELL_H

#include "p2p/channel.h"

enum { WHOLE_PROCESS = 0 }; /* as a subject */

enum presence {
    PEER_PRESENT,    /* as far as is known */
    PEER_FINALIZING, /* all its messages have arrived; it still serves transfers and windows */
    PEER_ENDED,      /* a process that no launcher watches, and that serves nothing any more */
};

/* From now on this process starts no send or receive for the program; or it does again. */
void farewell_begin(void);
void farewell_withdraw(void);

/* The same for a subject. Withdraw one only when nobody can ask about it any more. */
void farewell_begin_on(uint64_t subject);
void farewell_withdraw_on(uint64_t subject);

/* Asks the peer, which is not this process, unless that has been done. */
enum presence farewell_inquire(struct peer *peer, uint64_t subject);

/* Whether none of the peers is present, this process apart. Asks one more than have answered,
 * starting at `first`, so a healthy job opens one link for it at most, and the last rank of a large
 * one still hears from all in a few rounds. */
bool farewell_inquire_of_all(struct peer *const *peers, int count, int first, uint64_t subject);

/* Forgets what has been asked about subjects. */
void farewell_forget_answers(void);

/* Whether all that this process has sent to itself has arrived. */
bool farewell_self_is_quiet(void);

/* For an ASK and a FAREWELL. */
void farewell_asked(struct channel *channel, uint64_t subject);
void farewell_heard(struct channel *channel, uint64_t subject);

/* Sends the answers that are due, unless a message has to go first. */
void farewell_answer(struct channel *channel);

/* For the end of a link that no launcher watches. Returns whether that was to be expected. */
bool farewell_explains_loss(struct channel *channel);

/* Before a channel is freed, and before the process exits. */
void farewell_forget_channel(struct channel *channel);
void farewell_stop(void);

#endif
