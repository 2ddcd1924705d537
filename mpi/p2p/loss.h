/* What the end of a link means: nothing, or the end of the job. */
#ifndef KITH_LOSS_H
#define KITH_LOSS_H

#include "p2p/channel.h"

struct loss;

/* Links that ended without a goodbye, and are not judged yet. */
extern struct loss *losses;

/* Does not return for a rank that the launcher watches, unless this one is in the last barrier. */
void loss_record(struct channel *channel, const char *why);

void losses_review(void);
void losses_forget(void);

#endif
