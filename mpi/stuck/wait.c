#include "stuck/wait.h"

#include "locality/clock.h"
#include "locality/thread.h"
#include "p2p/farewell.h"
#include "p2p/protocol.h"
#include "runtime/job.h"
#include "stuck/call_name.h"
#include "stuck/census.h"

struct verdict {
    struct needs needs;
    int hopeless_choices; /* the first so many; a wait without choices has one */
    struct need culprit;  /* of the first */
};

static bool other_threads_may_call(void)
{
    return engine_is_threaded() && !thread_is_alone();
}

static bool no_sender_is_left(const struct comm *comm)
{
    if (!farewell_inquire_of_all(comm->peers, comm->peer_count, comm->rank, WHOLE_PROCESS))
        return false;
    return comm->remote ||
           (comm->size > 1 && farewell_self_is_quiet() && !other_threads_may_call());
}

static bool is_unmatched_receive(const struct need *need)
{
    return need->transfer ? need->transfer->state == RECEIVE_POSTED : need->wanted != NULL;
}

static bool is_hopeless(const struct need *need)
{
    if (!need->peer)
        return is_unmatched_receive(need) && no_sender_is_left(need->comm);
    if (need->peer == job.peers[job.rank])
        return false;
    enum presence presence = farewell_inquire(need->peer, WHOLE_PROCESS);
    if (presence != PEER_FINALIZING)
        return presence == PEER_ENDED;
    return is_unmatched_receive(need) || (need->transfer && outgoing_is_unwanted(need->transfer));
}

static int current_choice(const struct needs *needs)
{
    return needs->choices ? needs->choices - 1 : 0;
}

/* After a choice that may yet succeed, the rest do not matter. */
static void judge(struct needs *needs, const struct need *need)
{
    struct verdict *verdict = container_of(needs, struct verdict, needs);
    if (current_choice(needs) == verdict->hopeless_choices && is_hopeless(need) &&
        !(need->cancellable && other_threads_may_call()) && verdict->hopeless_choices++ == 0)
        verdict->culprit = *need;
}

static const char *explain(const struct need *need)
{
    if (!need->peer)
        return "every process that could send has already called MPI_Finalize";
    return peer_is_watched(need->peer)   ? "that rank has already called MPI_Finalize"
           : peer_is_foreign(need->peer) ? "that rank has already called MPI_Finalize, or ended"
                                         : "that rank has ended";
}

static int give_up(const struct need *need)
{
    static const char *const verbs[] = {
        [STATED_RECEIVE] = "receive", [STATED_SEND] = "send", [STATED_PART] = "wait"};
    struct stated_need stated = need_state(need);
    struct reason why;
    reason_write(&why, "cannot %s %.150s: %s", verbs[stated.kind], stated_need_text(&stated).text,
                 explain(need));
    if (need->fatal || (need->transfer && !transfer_can_be_abandoned(need->transfer)))
        error_fatal("%s %s", call_name().text, why.text);
    if (need->give_up)
        need->give_up(need->owner);
    if (need->transfer)
        transfer_abandon(need->transfer);
    return error_raise(MPI_ERR_OTHER, "%s", why.text);
}

void wait_review(struct wait *wait, needs_lister *list, void *subject)
{
    if (engine_duties() & DUTY_STATE_WAITS)
        census_note_wait(list, subject);
    if (!list || !settings.ask_after)
        return;
    int64_t now = clock_now();
    if (!wait->patient_until)
        wait->patient_until = now + settings.ask_after * MILLISECOND;
    if (now < wait->patient_until)
        return;
    struct verdict verdict = {.needs.visit = judge};
    list(&verdict.needs, subject);
    if (verdict.hopeless_choices <= current_choice(&verdict.needs))
        return;
    wait->error = give_up(&verdict.culprit);
    /* The condition may have come true, so the turn that follows must not sleep. */
    wait->waiter = (struct waiter){0};
}

void wait_for_need(struct need need)
{
    need.fatal = true;
    for (struct wait wait = {0}; !need.transfer->done;)
        wait_turn(&wait, needs_of_one, &need);
}
