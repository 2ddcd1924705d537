#include "p2p/loss.h"

#include <stdlib.h>

#include "locality/clock.h"
#include "p2p/carrier.h"
#include "p2p/farewell.h"
#include "runtime/error.h"
#include "runtime/job.h"

enum { GRACE = 2 * SECOND }; /* between the loss of a link and the end of the job */

struct loss {
    struct loss *next;
    struct channel *channel;
    int64_t deadline;
    struct reason why;
};

struct loss *losses;

static _Noreturn void fail(const struct channel *channel, const char *why)
{
    error_fatal("no %s connection to rank %d%s: %s",
                channel->route == ROUTE_TCP ? "TCP" : channel->carrier->name,
                (int)channel->peer->id.rank,
                peer_is_foreign(channel->peer) ? " of another job" : "", why);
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
            fail(loss->channel, loss->why.text);
        } else {
            link = &loss->next;
        }
    }
}

static void judge_later(struct channel *channel, int64_t deadline, const char *why)
{
    channel->parted = true;
    struct loss *loss = allocate_or_abort(sizeof *loss);
    *loss = (struct loss){losses, channel, .deadline = deadline};
    reason_write(&loss->why, "%s", why);
    losses = loss;
}

/* The launcher lets ranks out of the last barrier one after another, and each closes its links as
 * it goes. It gets as long to reach this rank as a silent host would. */
static int64_t deadline_in_last_barrier(void)
{
    if (!settings.tcp_timeout)
        return CLOCK_NEVER;
    return clock_running() + GRACE + settings.tcp_timeout * SECOND;
}

void loss_record(struct channel *channel, const char *why)
{
    if (!peer_is_watched(channel->peer)) {
        if (!farewell_explains_loss(channel))
            judge_later(channel, clock_running() + GRACE, why);
    } else if (job.leaving) {
        judge_later(channel, deadline_in_last_barrier(), why);
    } else {
        /* The peer has probably died, and the launcher is about to say so. This rank must not be
         * the first to fail. */
        clock_poll(NULL, 0, clock_running() + GRACE);
        fail(channel, why);
    }
}

void losses_forget(void)
{
    for (struct loss *loss; (loss = losses); free(loss))
        losses = loss->next;
}
