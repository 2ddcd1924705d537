#include "p2p/farewell.h"

#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/job.h"

struct question {
    struct question *next;
    uint64_t subject;
    bool closed; /* by the process that was asked */
};

static bool finalizing;
static bool has_asked_about_subjects;

static struct {
    uint64_t *subjects;
    size_t count, room;
} closed;

static void add_question(struct question **list, uint64_t subject, bool is_closed)
{
    struct question *question = allocate_or_abort(sizeof *question);
    *question = (struct question){*list, subject, is_closed};
    *list = question;
}

static struct question *find_question(struct question *list, uint64_t subject)
{
    while (list && list->subject != subject)
        list = list->next;
    return list;
}

static void free_questions(struct question **list)
{
    for (struct question *question; (question = *list); free(question))
        *list = question->next;
}

/* NULL if it is open. The latest are the likeliest. */
static uint64_t *find_closed(uint64_t subject)
{
    for (size_t i = closed.count; i--;)
        if (closed.subjects[i] == subject)
            return &closed.subjects[i];
    return NULL;
}

static void answer_about(uint64_t subject)
{
    for (struct channel *channel = channels; channel; channel = channel->next) {
        for (struct question *question = channel->to_answer; question; question = question->next)
            question->closed |= question->subject == subject;
        farewell_answer(channel);
    }
}

void farewell_begin(void)
{
    finalizing = true;
    answer_about(WHOLE_PROCESS);
}

void farewell_withdraw(void)
{
    finalizing = false;
}

void farewell_begin_on(uint64_t subject)
{
    if (closed.count == closed.room) {
        closed.room = 2 * closed.room + 4;
        closed.subjects = realloc(closed.subjects, closed.room * sizeof *closed.subjects);
        if (!closed.subjects)
            error_fatal("no memory to note the end of a communicator (MPI_ERR_NO_MEM)");
    }
    closed.subjects[closed.count++] = subject;
    answer_about(subject);
}

void farewell_withdraw_on(uint64_t subject)
{
    uint64_t *place = find_closed(subject);
    *place = closed.subjects[--closed.count];
}

void farewell_asked(struct channel *channel, uint64_t subject)
{
    add_question(&channel->to_answer, subject,
                 subject == WHOLE_PROCESS ? finalizing : find_closed(subject) != NULL);
    farewell_answer(channel);
}

/* A control packet would pass the sends that wait for room. */
void farewell_answer(struct channel *channel)
{
    if (channel->starting.first)
        return;
    for (struct question **link = &channel->to_answer, *question; (question = *link);) {
        if (!question->closed) {
            link = &question->next;
            continue;
        }
        struct packet_head head = {.ticket = question->subject, .kind = PACKET_FAREWELL};
        *link = question->next;
        free(question);
        if (!route_is_gone(channel->peer))
            channel_send_control(channel, head, 0);
    }
}

void farewell_heard(struct channel *channel, uint64_t subject)
{
    struct question *question = find_question(channel->asked_about, subject);
    if (question)
        question->closed = true;
    channel->farewell_heard |= subject == WHOLE_PROCESS;
}

/* A ring that has not been adopted yet is announced in this rank's mailbox. */
static bool is_read_out(const struct peer *neighbour)
{
    if (atomic_load(&channel_of(job.peers[job.rank])->shm->mailbox->notices))
        return false;
    struct shm_link *link = neighbour->channel ? neighbour->channel->shm : NULL;
    return !link || !link->in_label || !ring_peek(&link->in);
}

bool farewell_self_is_quiet(void)
{
    const struct peer *me = job.peers[job.rank];
    return !me->channel || (!me->channel->busy && is_read_out(me));
}

static enum presence inquire_about_process(struct peer *peer)
{
    if (peer_is_neighbour(peer) && route_is_gone(peer))
        return is_read_out(peer) ? PEER_ENDED : PEER_PRESENT;
    struct channel *channel = channel_of(peer);
    if (channel->ended)
        return PEER_ENDED;
    if (!channel->asked && !channel->parted) {
        channel->asked = true;
        channel_send_control(channel, (struct packet_head){.kind = PACKET_ASK}, 0);
    }
    /* Once the job has resumed, a rank's farewell may be that of its MPI_Finalize. */
    bool is_final = !job.resumed || peer_is_foreign(peer);
    return channel->farewell_heard && is_final ? PEER_FINALIZING : PEER_PRESENT;
}

enum presence farewell_inquire(struct peer *peer, uint64_t subject)
{
    enum presence presence = inquire_about_process(peer);
    if (presence != PEER_PRESENT || subject == WHOLE_PROCESS)
        return presence;
    struct channel *channel = channel_of(peer);
    const struct question *question = find_question(channel->asked_about, subject);
    if (question)
        return question->closed ? PEER_FINALIZING : PEER_PRESENT;
    has_asked_about_subjects = true;
    add_question(&channel->asked_about, subject, false);
    channel_send_control(channel, (struct packet_head){.ticket = subject, .kind = PACKET_ASK}, 0);
    return PEER_PRESENT;
}

bool farewell_inquire_of_all(struct peer *const *peers, int count, int first, uint64_t subject)
{
    int gone = 0, present = 0;
    for (int i = 0; i < count && present <= gone; i++) {
        struct peer *peer = peers[(first + i) % count];
        if (peer != job.peers[job.rank])
            ++*(farewell_inquire(peer, subject) == PEER_PRESENT ? &present : &gone);
    }
    return present == 0;
}

void farewell_forget_answers(void)
{
    for (struct channel *each = channels; has_asked_about_subjects && each; each = each->next)
        free_questions(&each->asked_about);
    has_asked_about_subjects = false;
}

/* A process that was called only to be asked may have finalized and exited long before. */
bool farewell_explains_loss(struct channel *channel)
{
    bool only_asked = channel->asked && !channel->sent.messages && !channel->eager_heard;
    if (!channel->parted && !channel->farewell_heard && !only_asked)
        return false;
    channel->parted = channel->ended = true;
    channel_drop_controls(channel);
    return true;
}

void farewell_forget_channel(struct channel *channel)
{
    free_questions(&channel->asked_about);
    free_questions(&channel->to_answer);
}

void farewell_stop(void)
{
    free(closed.subjects);
    closed.subjects = NULL;
    closed.count = closed.room = 0;
}
