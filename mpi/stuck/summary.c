#include "stuck/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "locality/clock.h"
#include "p2p/channel.h"
#include "runtime/engine.h"
#include "runtime/job.h"
#include "stuck/tree.h"

enum { ROUTES = ROUTE_TCP + 1 };

struct extreme {
    int64_t time, rank;
};

/* Of some ranks. Fixed-width, to be sent. */
struct totals {
    double lifetime, inside; /* sums, in seconds */
    struct extreme least, most;
    struct traffic sent[ROUTES];
};

static struct {
    int64_t start, inside;
    int64_t entered; /* while `calls` is not 0 */
    int calls;       /* that are under way, in all threads and callbacks */
} timing;

bool summary_is_wanted(void)
{
    return settings.report & 1U << REPORT_SUMMARY;
}

void summary_start(void)
{
    if (!summary_is_wanted())
        return;
    timing.start = clock_now();
    engine_time_calls();
}

void summary_call_begins(void)
{
    if (timing.calls++ == 0)
        timing.entered = clock_now();
}

/* The call that started the job ends without having been counted. */
void summary_call_ends(void)
{
    if (timing.calls > 0 && --timing.calls == 0)
        timing.inside += clock_now() - timing.entered;
}

static void add(struct totals *totals, const struct totals *more)
{
    totals->lifetime += more->lifetime;
    totals->inside += more->inside;
    if (more->least.time < totals->least.time)
        totals->least = more->least;
    if (more->most.time > totals->most.time)
        totals->most = more->most;
    for (int route = 0; route < ROUTES; route++) {
        totals->sent[route].messages += more->sent[route].messages;
        totals->sent[route].bytes += more->sent[route].bytes;
    }
}

static double seconds(int64_t time)
{
    return (double)time / SECOND;
}

static void print_route(FILE *out, const char *name, struct traffic sent)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    enum { UNIT_BITS = 10 };
    fprintf(out, "kith:   sent over %s: %" PRIu64 " bytes", name, sent.bytes);
    int power = sent.bytes ? (63 - __builtin_clzll(sent.bytes)) / UNIT_BITS : 0;
    if (power > 0)
        fprintf(out, " (%.1f %s)", (double)sent.bytes / (double)(UINT64_C(1) << power * UNIT_BITS),
                units[power - 1]);
    fprintf(out, " in %" PRIu64 " message%s\n", sent.messages, sent.messages == 1 ? "" : "s");
}

static void print(FILE *out, const struct totals *totals, int ranks)
{
    static const char *const names[ROUTES] = {"self",  "shm", "shm+cma", "ivshmem",
                                              "verbs", "ofi", "tcp"};
    fprintf(out, "kith: summary of %d", ranks);
    if (ranks < job.size)
        fprintf(out, " of the %d", job.size);
    fprintf(out, " rank%s: %.3f s on average from MPI_Init to MPI_Finalize\n",
            job.size == 1 ? "" : "s", totals->lifetime / ranks);
    fprintf(out,
            "kith:   in MPI: %.3f s on average (%.0f%%), from %.3f s on rank %d to %.3f s on rank "
            "%d\n",
            totals->inside / ranks, 100 * totals->inside / totals->lifetime,
            seconds(totals->least.time), (int)totals->least.rank, seconds(totals->most.time),
            (int)totals->most.rank);
    for (int route = 0; route < ROUTES; route++)
        if (totals->sent[route].messages)
            print_route(out, names[route], totals->sent[route]);
}

/* In one write, so that other ranks' output does not come between its pieces. */
static void print_whole(const struct totals *totals, int ranks)
{
    char text[BUFSIZ] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    print(out ? out : stderr, totals, ranks);
    if (out && fclose(out) == 0)
        fputs(text, stderr);
}

void summary_finish(void)
{
    if (!summary_is_wanted())
        return;
    int64_t end = timing.calls > 0 ? timing.entered : clock_now();
    struct extreme own = {timing.inside, job.rank};
    struct totals totals = {seconds(end - timing.start), seconds(timing.inside), own, own, {{0}}};
    struct tree tree = tree_make(true);
    /* A message's route is not settled until its receiver has seen it. */
    tree_await_all(&tree);
    for (int route = 0; route < ROUTES; route++)
        totals.sent[route] = route_traffic(route);
    for (int distance = 1; tree_has_child(&tree, distance); distance *= 2) {
        struct totals below;
        tree_receive(&tree, tree.index + distance, &below, sizeof below);
        add(&totals, &below);
    }
    if (tree.index > 0)
        tree_send(&tree, tree.index - tree.span, &totals, sizeof totals);
    else
        print_whole(&totals, tree.size);
    free(tree.ranks);
}
