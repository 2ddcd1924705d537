/* Deciding whether a collective access gains from buffering. */
#include "coll/coll.h"
#include "io/buffering.h"

/* Pieces of this size cost less to access than to pass to another rank. */
enum { LARGE_PIECE = 64 << 10 };

/* Stops a read at the end of the file, so that every byte that remains can be delivered. */
static bool clip(struct passage *passage)
{
    MPI_Offset size;
    if (passage->writing)
        return true;
    if (file_size(passage->file, &size) != MPI_SUCCESS)
        return false;
    passage->region = region_between(passage->region, 0, size);
    return true;
}

static bool may_be_buffered(struct passage *passage)
{
    const struct file *file = passage->file;
    return !file->atomic && file->regular && !file->copies && file->hints.collective_buffering &&
           region_ascends(passage->region) && clip(passage);
}

/* Collective. Ranges that follow each other in rank order do not interleave. */
static int find_interleaving(struct comm *comm, struct region region, int64_t *interleaved)
{
    MPI_Offset first = INT64_MAX, end = 0;
    if (region_bytes(region))
        region_bounds(region, &first, &end);
    int64_t reached;
    int error = coll_exscan_int64(comm, end, MPI_MAX, &reached);
    *interleaved = first < reached;
    return error ? error : coll_allreduce_int64(comm, interleaved, 1, MPI_MAX);
}

/* Buffering pays where small pieces of different ranks interleave. */
int passage_run_together(const struct passage *passage, size_t *moved)
{
    const struct file *file = passage->file;
    struct comm *comm = file->comm;
    if (comm->size == 1)
        return passage_run_alone(passage, moved);
    struct passage clipped = *passage;
    enum { ALONE, FRAGMENTED, WINDOW, AGGREGATORS, FACTS };
    int64_t most[FACTS] = {[ALONE] = !may_be_buffered(&clipped)};
    size_t bytes = region_bytes(clipped.region);
    most[FRAGMENTED] =
        !most[ALONE] && region_has_more_pieces(clipped.region, bytes / LARGE_PIECE + 1);
    if (comm->rank == 0) {
        most[WINDOW] = file->hints.buffer_size;
        most[AGGREGATORS] = file->hints.aggregators;
    }
    int64_t interleaved = false;
    int error = coll_allreduce_int64(comm, most, FACTS, MPI_MAX);
    if (!error && most[FRAGMENTED] && !most[ALONE])
        error = find_interleaving(comm, clipped.region, &interleaved);
    if (error)
        return error;
    if (!interleaved)
        return passage_run_alone(passage, moved);
    *moved = bytes;
    return buffering_run(&clipped, (struct schedule){most[WINDOW], (int)most[AGGREGATORS]});
}
