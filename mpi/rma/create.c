/* Making and freeing windows.
 *
 * The ranks of each neighbourhood share one segment, which their lowest makes: a control block for
 * each, and then the memory that the window allocates for each, in rank order. If it allocates
 * memory, and that fits in a host's region, the ranks of that host count as one neighbourhood. */
#include <stdlib.h>

#include "calls/rma.h"
#include "coll/coll.h"
#include "p2p/host.h"
#include "rma/alloc_mem.h"
#include "rma/errand.h"
#include "rma/exposure.h"
#include "rma/origin.h"
#include "rma/server.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"
#include "runtime/info.h"
#include "transport/memcheck.h"

/* What each rank tells the others of its part. */
struct part {
    uint64_t address;         /* of memory that the user gave */
    struct arena_place place; /* of the same, if neighbours can map it */
    int64_t size, disp_unit;
    uint64_t alignment;     /* of memory that the window allocates; else 0 */
    uint64_t region_offset; /* of its segment, or 0 */
};

struct plan {
    int leader, neighbours;
    size_t bytes, alignment; /* of the segment */
};

/* More than any machine has, and far from overflow. */
#define LARGEST_SEGMENT ((size_t)1 << 60)

static bool is_neighbour(const struct win *win, const struct part *parts, int rank)
{
    const struct peer *peer = win->comm->peers[rank];
    if (parts[rank].region_offset != parts[win->rank].region_offset)
        return false;
    return rank == win->rank ||
           (parts[rank].region_offset ? peer_shares_host(peer) : peer_is_neighbour(peer));
}

/* Returns where the part starts in the segment, and moves `end` past it. */
static size_t place_part(const struct part *part, size_t *end)
{
    if (!part->alignment)
        return *end;
    size_t start = align_up(*end, part->alignment);
    *end = size_min(start + (size_t)part->size, LARGEST_SEGMENT);
    return start;
}

static size_t controls_bytes(const struct plan *plan)
{
    return (size_t)plan->neighbours * sizeof(struct control_block);
}

static struct plan plan_segment(const struct win *win, const struct part *parts)
{
    struct plan plan = {.leader = win->rank, .alignment = CONTROL_ALIGNMENT};
    for (int rank = win->size - 1; rank >= 0; rank--) {
        if (is_neighbour(win, parts, rank)) {
            plan.leader = rank;
            plan.neighbours++;
            plan.alignment = size_max(plan.alignment, parts[rank].alignment);
        }
    }
    plan.bytes = controls_bytes(&plan);
    for (int rank = 0; rank < win->size; rank++)
        if (is_neighbour(win, parts, rank))
            place_part(&parts[rank], &plan.bytes);
    return plan;
}

static int map_view(struct target *target, const struct part *part)
{
    int error = area_borrow(&part->place, page_size(), &target->view);
    if (!error)
        target->base = target->view->pages.base + part->place.start;
    return error;
}

/* Whether a neighbour that has the segment needs no other way to this part. */
static bool is_mappable(const struct win *win, const struct part *part)
{
    return !win_is_dynamic(win) && (part->alignment || part->place.offset || part->size == 0);
}

/* A shared window often holds a table that is too large to have twice, so a fork does not copy it.
 */
static int take_own_part(struct win *win, size_t start, size_t bytes)
{
    segment_set_own(&win->segment, start, win->flavor == MPI_WIN_FLAVOR_SHARED ? 0 : bytes);
    return segment_commit(&win->segment, start, bytes);
}

static int choose_paths(struct win *win, const struct part *parts, const struct plan *plan)
{
    struct control_block *control = (struct control_block *)win->segment.base;
    size_t end = controls_bytes(plan);
    bool packets = plan->neighbours < win->size;
    int error = segment_commit(&win->segment, 0, end);
    for (int rank = 0; rank < win->size && !error; rank++) {
        const struct part *part = &parts[rank];
        struct target *target = &win->targets[rank];
        target->base = (char *)part->address;
        target->size = (MPI_Aint)part->size;
        target->disp_unit = (MPI_Aint)part->disp_unit;
        if (!is_neighbour(win, parts, rank))
            continue;
        target->control = control++;
        if (rank == win->rank)
            target->control->on_gpu = gpu_holds(target->base, NULL, (size_t)target->size);
        target->mapped = is_mappable(win, part) || (rank == win->rank && !win_is_dynamic(win));
        packets |= !is_mappable(win, part) && win->size > 1;
        size_t start = place_part(part, &end);
        if (part->alignment)
            target->base = win->segment.base + start;
        if (rank == win->rank)
            error = take_own_part(win, start, part->alignment ? (size_t)part->size : 0);
        else if (part->place.offset)
            error = map_view(target, part);
    }
    return error || !packets ? error : server_start(win);
}

/* Collective. Fails on every rank if `error` is a failure on any. */
static int agree(struct comm *comm, int error)
{
    int64_t last_failed = error ? comm->rank : -1;
    int own_error = coll_allreduce_int64(comm, &last_failed, 1, MPI_MAX);
    if (error || own_error)
        return error ? error : own_error;
    if (last_failed >= 0)
        return error_raise(MPI_ERR_NO_MEM, "rank %d has no memory for its part of the window",
                           (int)last_failed);
    return MPI_SUCCESS;
}

/* Gives the same answer on every rank. */
static bool may_use_regions(const struct win *win)
{
    bool any_host = false, several_kernels = false;
    for (int rank = 0; rank < win->size; rank++) {
        const struct peer *peer = win->comm->peers[rank];
        any_host |= peer->card.host != 0;
        several_kernels |= peer_neighbourhood(peer) != peer_neighbourhood(win->comm->peers[0]);
    }
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE && any_host && several_kernels;
}

/* Collective. The lowest rank of each host that has several kernels tries to claim their segment.
 */
static int place_in_regions(struct win *win, struct part *parts)
{
    bool several_kernels = false;
    for (int rank = 0; rank < win->size; rank++) {
        const struct peer *peer = win->comm->peers[rank];
        parts[rank].region_offset = peer_shares_host(peer); /* for the plan */
        several_kernels |= peer_shares_host(peer) && !peer_is_neighbour(peer);
    }
    struct plan plan = plan_segment(win, parts);
    struct part own = parts[win->rank];
    bool claims = several_kernels && plan.leader == win->rank && plan.alignment <= page_size();
    own.region_offset = claims ? host_claim(plan.bytes) : 0;
    int error = coll_allgather(win->comm, &own, sizeof own, parts);
    own.region_offset = several_kernels ? parts[plan.leader].region_offset : 0;
    return error ? error : coll_allgather(win->comm, &own, sizeof own, parts);
}

/* Collective. `places` has room for one from each rank. */
static int share_segment(struct win *win, const struct part *parts, struct arena_place *places)
{
    struct plan plan = plan_segment(win, parts);
    uint64_t in_region = parts[win->rank].region_offset;
    if (win->flavor == MPI_WIN_FLAVOR_SHARED && plan.neighbours < win->size)
        return error_raise(MPI_ERR_RMA_SHARED,
                           "the ranks of comm do not all share memory; split it with "
                           "MPI_Comm_split_type and MPI_COMM_TYPE_SHARED");
    struct segment *segment = &win->segment;
    bool leads = plan.leader == win->rank;
    int error = in_region ? segment_in_region(in_region, plan.bytes, segment)
                : leads   ? segment_new(plan.bytes, plan.alignment, plan.neighbours > 1, segment)
                          : MPI_SUCCESS;
    struct arena_place place = {0};
    if (segment->area)
        place = area_place(segment->area, segment->base);
    int exchange_error = coll_allgather(win->comm, &place, sizeof place, places);
    if (exchange_error)
        return exchange_error;
    if (!in_region && !leads && places[plan.leader].offset)
        error = segment_join(&places[plan.leader], plan.bytes, plan.alignment, segment);
    return agree(win->comm, segment->base ? choose_paths(win, parts, &plan) : error);
}

static int meet(struct win *win, const struct part *own)
{
    size_t count = (size_t)win->size;
    struct part *parts = malloc(count * sizeof *parts);
    struct arena_place *places = malloc(count * sizeof *places);
    win->targets = calloc(count, sizeof *win->targets);
    win->unsettled = calloc((size_t)win_unsettled_words(win), sizeof *win->unsettled);
    int error = parts && places && win->targets && win->unsettled
                    ? MPI_SUCCESS
                    : error_no_memory(count * sizeof *win->targets);
    if (!error)
        error = coll_allgather(win->comm, own, sizeof *own, parts);
    if (!error && may_use_regions(win))
        error = place_in_regions(win, parts);
    if (!error)
        error = share_segment(win, parts, places);
    free(parts);
    free(places);
    return error;
}

/* No rank uses the window any more. */
static void destroy(struct win *win)
{
    server_stop(win);
    errands_await(&win->pending);
    exposure_close(win);
    for (int rank = 0; win->targets && rank < win->size; rank++)
        area_release(win->targets[rank].view);
    segment_destroy(&win->segment);
    win_detach_all(win);
    info_free(win->hints);
    free(win->name);
    free(win->targets);
    free(win->unsettled);
    if (win->comm)
        comm_release(win->comm);
    errhandler_release(win->scope.errhandler);
    object_free(KIND_WIN, &win->scope.object);
}

static int check_part(const struct part *part, const struct comm *comm)
{
    if (part->size < 0)
        return error_raise(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)part->size);
    if (part->disp_unit <= 0)
        return error_raise(MPI_ERR_DISP, "disp_unit is %lld, but must be positive",
                           (long long)part->disp_unit);
    return comm_check_intra(comm, "comm");
}

static int create(int flavor, const struct part *own, const struct info *info, struct comm *comm,
                  struct win **made)
{
    int error = check_part(own, comm);
    if (error)
        return error;
    struct win *win = object_new(KIND_WIN, sizeof *win);
    if (!win)
        return error_no_memory(sizeof *win);
    errhandler_set(KIND_WIN, &win->scope, &errors_are_fatal);
    win->rank = comm->rank;
    win->size = comm->size;
    win->flavor = flavor;
    win->model = MPI_WIN_UNIFIED;
    win->narrow_disp_unit = narrow_or_undefined(own->disp_unit);
    if ((error = comm_duplicate(comm, &win->comm)) || (error = win_set_hints(win, info)) ||
        (error = meet(win, own)) || (error = exposure_open(win))) {
        destroy(win);
        return error;
    }
    *made = win;
    return MPI_SUCCESS;
}

int kith_win_create(void *base, MPI_Aint size, MPI_Count disp_unit, struct info *info,
                    struct comm *comm, struct win **win)
{
    struct part own = {.address = (uintptr_t)base, .size = size, .disp_unit = disp_unit};
    if (size > 0 && comm->size > 1)
        own.place = alloc_mem_expose(base, (size_t)size);
    int error = check_present(base || size <= 0, "base");
    if (error || (error = create(MPI_WIN_FLAVOR_CREATE, &own, info, comm, win)))
        return error;
    memcheck_define(base, (size_t)size);
    return MPI_SUCCESS;
}

int kith_win_create_dynamic(struct info *info, struct comm *comm, struct win **win)
{
    return create(MPI_WIN_FLAVOR_DYNAMIC, &(struct part){.disp_unit = 1}, info, comm, win);
}

static int allocate(int flavor, MPI_Aint size, MPI_Count disp_unit, const struct info *info,
                    struct comm *comm, void *baseptr, struct win **win)
{
    bool apart = flavor != MPI_WIN_FLAVOR_SHARED;
    if (!apart)
        info_get_bool(info, "alloc_shared_noncontig", &apart);
    /* Parts that may lie apart share no cache line, and large ones no page. */
    size_t alignment = (size_t)size >= page_size() ? page_size() : CONTROL_ALIGNMENT;
    int error = check_pointer(baseptr, "baseptr");
    if (error || (error = apply_alignment_hint(info, &alignment)))
        return error;
    struct part own = {.size = size,
                       .disp_unit = disp_unit,
                       .alignment = apart || comm->rank == 0 ? alignment : 1};
    if ((error = create(flavor, &own, info, comm, win)))
        return error;
    memcpy(baseptr, &win_self(*win)->base, sizeof(void *));
    return MPI_SUCCESS;
}

int kith_win_allocate(MPI_Aint size, MPI_Count disp_unit, struct info *info, struct comm *comm,
                      void *baseptr, struct win **win)
{
    return allocate(MPI_WIN_FLAVOR_ALLOCATE, size, disp_unit, info, comm, baseptr, win);
}

int kith_win_allocate_shared(MPI_Aint size, MPI_Count disp_unit, struct info *info,
                             struct comm *comm, void *baseptr, struct win **win)
{
    return allocate(MPI_WIN_FLAVOR_SHARED, size, disp_unit, info, comm, baseptr, win);
}

int kith_win_free(struct win **win)
{
    struct win *ending = *win;
    int error = win_check_no_access(ending);
    if (error || (error = win_check_no_exposure(ending)) ||
        (error = attributes_clear(&ending->attributes, KIND_WIN, ending->scope.object.handle)) ||
        (error = origin_flush_all(ending, FLUSH_REMOTE)) || (error = coll_barrier(ending->comm)))
        return error;
    destroy(ending);
    *win = NULL;
    return MPI_SUCCESS;
}
