#include "stuck/leftovers.h"

#include <stdlib.h>

#include "p2p/farewell.h"
#include "p2p/protocol.h"
#include "p2p/request.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"
#include "runtime/session.h"
#include "stuck/call_name.h"
#include "stuck/wait.h"

/* Of a session or world that has not been finalized. */
struct lineage {
    struct lineage *next;
    const struct session *session;
    uint64_t context;
};

static struct lineage *lineages;
static int finishing; /* threads that are in this file's waits */

void leftovers_note_lineage(const struct comm *comm)
{
    if (comm->size == 1 && !comm->remote)
        return;
    struct lineage *lineage = allocate_or_abort(sizeof *lineage);
    *lineage = (struct lineage){lineages, comm->group->session, comm->lineage};
    lineages = lineage;
}

static void close_lineages(const struct session *session)
{
    for (struct lineage **link = &lineages, *lineage; (lineage = *link);) {
        if (lineage->session != session) {
            link = &lineage->next;
            continue;
        }
        *link = lineage->next;
        farewell_begin_on(lineage->context);
        free(lineage);
    }
}

struct prospects {
    struct needs needs;
    uint64_t subject;
    bool awaits_collectives;
    bool hopeful;              /* some need may still be met */
    struct transfer *hopeless; /* one that will never be matched, and can be given up */
};

/* This process has closed the subject itself. */
static enum presence presence_of(struct peer *peer, uint64_t subject)
{
    if (peer == job.peers[job.rank])
        return farewell_self_is_quiet() ? PEER_FINALIZING : PEER_PRESENT;
    return farewell_inquire(peer, subject);
}

static bool no_sender_is_left(const struct comm *comm, uint64_t subject)
{
    return farewell_inquire_of_all(comm->peers, comm->peer_count, comm->rank, subject) &&
           farewell_self_is_quiet();
}

static bool is_hopeless(const struct need *need, uint64_t subject)
{
    struct transfer *transfer = need->transfer;
    if (!need->peer)
        return transfer->state == RECEIVE_POSTED && no_sender_is_left(need->comm, subject);
    enum presence presence = presence_of(need->peer, subject);
    if (presence == PEER_ENDED && transfer->state > RECEIVE_POSTED)
        error_fatal("%s cannot finish a receive from rank %d, which ended while it was sending",
                    call_name().text, (int)need->peer->id.rank);
    if (presence != PEER_FINALIZING)
        return presence == PEER_ENDED;
    return transfer->state == RECEIVE_POSTED || outgoing_is_unwanted(transfer);
}

static void judge(struct needs *needs, const struct need *need)
{
    struct prospects *prospects = container_of(needs, struct prospects, needs);
    if (need->purpose != FOR_MESSAGE && need->purpose != FOR_STREAM)
        prospects->hopeful |= prospects->awaits_collectives;
    else if (!is_hopeless(need, prospects->subject))
        prospects->hopeful = true;
    else if (!need->fatal && transfer_can_be_abandoned(need->transfer))
        prospects->hopeless = need->transfer;
}

/* An orphan is gone once it is complete. */
static struct request *find_running(intptr_t handle)
{
    struct request *request = object_find(KIND_REQUEST, handle);
    return request && request->active && !request->complete ? request : NULL;
}

/* A peer that has finalized is no failure here, so the wait itself judges nothing. */
static void list_for_report(struct needs *needs, void *handle)
{
    struct request *request = find_running(*(const intptr_t *)handle);
    if (request && needs->for_report)
        request_list_needs(needs, request);
}

/* Odd, so that it is not the lineage of the communicator's descendants. */
static uint64_t subject_of_disconnect(const struct comm *comm)
{
    return comm->context | 1;
}

/* Asks the peers, and gives up what is hopeless. Returns whether the rest is worth a wait. */
static bool review(intptr_t handle, bool disconnecting)
{
    for (struct request *request; (request = find_running(handle));) {
        const struct comm *comm = request->comm;
        uint64_t subject = disconnecting ? subject_of_disconnect(comm) : comm->lineage;
        struct prospects prospects = {{.visit = judge}, subject, disconnecting, false, NULL};
        request_list_needs(&prospects.needs, request);
        if (!prospects.hopeless)
            return prospects.hopeful;
        transfer_abandon(prospects.hopeless);
    }
    return false;
}

/* Returns whether it had to wait. */
static bool finish(intptr_t handle, bool disconnecting)
{
    /* A request lists nothing while its next step is only scheduled. */
    progress_pass();
    bool waited = false;
    for (struct wait wait = {0}; review(handle, disconnecting); waited = true)
        wait_turn(&wait, list_for_report, &handle);
    return waited;
}

/* Takes handles, since any request may end during the wait for another, and frees the array.
 * Asking about one at a time would take a round trip for each, and asking about all after every
 * wait quadratic time. So all are asked about whenever the number of waits has doubled. */
static void finish_all(intptr_t *handles, size_t count, bool disconnecting)
{
    finishing++;
    for (size_t waits = 0; count;) {
        if (!finish(handles[--count], disconnecting) || __builtin_popcountll(++waits) > 1)
            continue;
        for (size_t i = count; i--;)
            review(handles[i], disconnecting);
    }
    if (--finishing == 0)
        farewell_forget_answers();
    free(handles);
}

void leftovers_finish(const struct session *session)
{
    close_lineages(session);
    size_t count = 0, most = object_pools[KIND_REQUEST].used;
    /* Each request holds its communicator, and so its session. */
    if (most == 0 || (session && session->scope.object.references == 1))
        return;
    intptr_t *handles = allocate_or_abort(most * sizeof *handles);
    for (uint32_t index = 0; index < most; index++) {
        const struct request *request = find_running(object_at(KIND_REQUEST, index)->handle);
        if (request && request->comm && request->comm->group->session == session)
            handles[count++] = request->object.handle;
    }
    finish_all(handles, count, false);
}

void leftovers_begin_disconnect(const struct comm *comm)
{
    farewell_begin_on(subject_of_disconnect(comm));
    size_t count = 0;
    for (const struct request *orphan = comm->orphans; orphan; orphan = orphan->next_orphan)
        count++;
    if (count == 0)
        return;
    intptr_t *handles = allocate_or_abort(count * sizeof *handles);
    count = 0;
    for (const struct request *orphan = comm->orphans; orphan; orphan = orphan->next_orphan)
        handles[count++] = orphan->object.handle;
    finish_all(handles, count, true);
}

void leftovers_end_disconnect(const struct comm *comm)
{
    farewell_withdraw_on(subject_of_disconnect(comm));
}

static void release_lineages(void)
{
    for (struct lineage *lineage; (lineage = lineages); free(lineage))
        lineages = lineage->next;
}
RELEASE_AT_EXIT(release_lineages)
