#include "p2p/loss.h"

#include <stdlib.h>
#include <unistd.h>

#include "locality/clock.h"
#include "p2p/carrier.h"
#include "p2p/farewell.h"
#include "pmi/pmi.h"
#include "runtime/error.h"
#include "runtime/job.h"

enum { GRACE_MS = 2000 }; /* between the loss of a link and the end of the job */

struct loss {
    struct loss *next;
    struct channel *channel;
    int64_t deadline;
    struct reason why;
};

struct loss *losses;

static const char *name_of(const struct channel *channel)
{
    return channel->route == ROUTE_TCP ? "TCP" : channel->carrier->name;
}

/* Such as a knock at a dead port, which would keep the channel busy for ever. */
static void cancel_unsent(struct channel *channel)
{
    for (struct transfer *send = channel->starting.first, *next; send; send = next) {
        next = send->next;
        transfer_cancel(send);
    }
}

/* A process that has just left MPI_Comm_disconnect is free to die, while this rank may still be on
 * its way out of that call. So a loss is fatal only if the connection outlasts it. */
void losses_review(void)
{
    for (struct loss **link = &losses, *loss; (loss = *link);) {
        const struct peer *peer = loss->channel->peer;
        if (!peer_is_connected(peer)) {
            cancel_unsent(loss->channel);
            *link = loss->next;
            free(loss);
        } else if (clock_running() > loss->deadline) {
            error_fatal("no %s connection to rank %d of another job: %s", name_of(loss->channel),
                        (int)peer->id.rank, loss->why.text);
        } else {
            link = &loss->next;
        }
    }
}

static void lose_foreigner(struct channel *channel, const char *why)
{
    if (farewell_explains_loss(channel))
        return;
    channel->parted = true;
    struct loss *loss = allocate_or_abort(sizeof *loss);
    *loss = (struct loss){losses, channel,
                          .deadline = clock_running() + GRACE_MS * (int64_t)MILLISECOND};
    reason_write(&loss->why, "%s", why);
    losses = loss;
}

void loss_record(struct channel *channel, const char *why)
{
    if (peer_is_foreign(channel->peer)) {
        lose_foreigner(channel, why);
        return;
    }
    /* Either the job is over, or the peer died and the launcher is about to say so. This rank must
     * not be the first to fail. */
    for (int waited = 0; waited < GRACE_MS; waited++) {
        if (job.leaving && pmi_all_left())
            return;
        usleep(1000);
    }
    error_fatal("no %s connection to rank %d: %s", name_of(channel), (int)channel->peer->id.rank,
                why);
}

void losses_forget(void)
{
    for (struct loss *loss; (loss = losses); free(loss))
        losses = loss->next;
}
