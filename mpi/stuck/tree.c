#include "stuck/tree.h"

#include "comm/context.h"
#include "p2p/channel.h"
#include "runtime/job.h"
#include "stuck/wait.h"

struct tree tree_make(bool summarizing_only)
{
    struct tree tree = {.ranks = allocate_or_abort((size_t)job.size * sizeof(int)), .span = 1};
    for (int rank = 0; rank < job.size; rank++) {
        if (rank == job.rank)
            tree.index = tree.size;
        if (!summarizing_only || job.peers[rank]->card.summarizes)
            tree.ranks[tree.size++] = rank;
    }
    while (tree.span < tree.size && !(tree.index & tree.span))
        tree.span *= 2;
    return tree;
}

static struct envelope envelope_from(int rank)
{
    return (struct envelope){context_derive(job.id, CONTEXT_GROUP, 0), rank, 0};
}

void tree_send(const struct tree *tree, int index, const void *bytes, size_t count)
{
    struct transfer send = {0};
    transfer_send(&send, job.peers[tree->ranks[index]], envelope_from(job.rank),
                  data_of_bytes(bytes, count), SEND_ATTENDED);
    send.channel->sent.messages--;
    send.channel->sent.bytes -= count;
    wait_until(&send.done);
}

void tree_receive(const struct tree *tree, int index, void *bytes, size_t count)
{
    struct transfer receive = {0};
    transfer_receive(&receive, envelope_from(tree->ranks[index]), data_of_bytes(bytes, count));
    wait_until(&receive.done);
}

bool tree_has_child(const struct tree *tree, int distance)
{
    return distance < tree->span && tree->index + distance < tree->size;
}

void tree_await_all(const struct tree *tree)
{
    for (int distance = 1; tree_has_child(tree, distance); distance *= 2)
        tree_receive(tree, tree->index + distance, NULL, 0);
    if (tree->index > 0) {
        tree_send(tree, tree->index - tree->span, NULL, 0);
        tree_receive(tree, tree->index - tree->span, NULL, 0);
    }
    for (int distance = 1; tree_has_child(tree, distance); distance *= 2)
        tree_send(tree, tree->index + distance, NULL, 0);
}
