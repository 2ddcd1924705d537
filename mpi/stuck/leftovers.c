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

static void finish(intptr_t handle, uint64_t subject, bool awaits_collectives)
{
    /* A request lists nothing while its next step is only scheduled. */
    progress_test();
    struct wait wait = {0};
    for (struct request *request; (request = find_running(handle));) {
        struct prospects prospects = {{.visit = judge}, subject, awaits_collectives, false, NULL};
        request_list_needs(&prospects.needs, request);
        if (prospects.hopeless)
            transfer_abandon(prospects.hopeless);
        else if (prospects.hopeful)
            wait_turn(&wait, list_for_report, &handle);
        else
            return;
    }
}

static void end_finishing(void)
{
    if (--finishing == 0)
        farewell_forget_answers();
}

void leftovers_finish(const struct session *session)
{
    close_lineages(session);
    /* Each request holds its communicator, and so its session. */
    if (session && session->scope.object.references == 1)
        return;
    finishing++;
    for (uint32_t index = 0; index < object_pools[KIND_REQUEST].used; index++) {
        intptr_t handle = object_at(KIND_REQUEST, index)->handle;
        const struct request *request = find_running(handle);
        if (request && request->comm && request->comm->group->session == session)
            finish(handle, request->comm->lineage, false);
    }
    end_finishing();
}

/* Odd, so that it is not the lineage of the communicator's descendants. */
static uint64_t subject_of_disconnect(const struct comm *comm)
{
    return comm->context | 1;
}

void leftovers_begin_disconnect(const struct comm *comm)
{
    farewell_begin_on(subject_of_disconnect(comm));
    size_t count = 0;
    for (const struct request *orphan = comm->orphans; orphan; orphan = orphan->next_orphan)
        count++;
    if (count == 0)
        return;
    /* Any of them may end during the wait for another. */
    intptr_t *handles = allocate_or_abort(count * sizeof *handles);
    count = 0;
    for (const struct request *orphan = comm->orphans; orphan; orphan = orphan->next_orphan)
        handles[count++] = orphan->object.handle;
    finishing++;
    while (count)
        finish(handles[--count], subject_of_disconnect(comm), true);
    end_finishing();
    free(handles);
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
