/* Windows, and what an origin knows of each target.
 *
 * A target is reached by loads and stores where its memory is mapped, by CMA where that is proved,
 * by RDMA where its link can, and by packets otherwise. The first two finish within the call.
 * docs/one-sided.md has the whole picture. */
#ifndef KITH_WIN_H
#define KITH_WIN_H

#include "comm/comm.h"
#include "datatype/datatype.h"
#include "p2p/host.h"
#include "rma/control.h"
#include "rma/ranges.h"
#include "rma/segment.h"
#include "runtime/progress.h"

enum hold { HOLD_NONE, HOLD_UNCHECKED, HOLD_SHARED, HOLD_EXCLUSIVE };

struct target {
    char *base; /* here if `mapped`; else the address that the target's user gave, if any */
    MPI_Aint size, disp_unit;
    struct control_block *control; /* NULL unless the target is this rank or a neighbour */
    bool mapped;
    bool open;             /* by a lock, or by MPI_Win_start */
    bool unconfirmed;      /* packets have gone to it that no answer will follow */
    bool refused;          /* it found an access outside its attached memory */
    bool held_by_rdma;     /* how `hold` was taken */
    uint8_t rails_written; /* by RDMA, since the last confirmation */
    enum hold hold;        /* this rank's lock on it */
    size_t pending;        /* transfers to and from it that have not ended */
    size_t backlog;        /* the most memory that unfinished accesses to it may hold, in bytes */
    struct area *view;     /* of its MPI_Alloc_mem memory, or NULL */
};

enum access_epoch {
    EPOCH_NONE,
    EPOCH_FENCE, /* an operation has followed a fence */
    EPOCH_START,
    EPOCH_LOCK,
    EPOCH_LOCK_ALL,
};

struct win {
    struct error_scope scope;
    struct target *targets; /* by rank */
    int rank, size;
    enum access_epoch epoch;
    bool fenced;               /* a fence lets operations follow, and no other epoch came since */
    bool stored;               /* into mapped memory, since the last memory barrier */
    unsigned polls;            /* see win_poll */
    int locks;                 /* held through MPI_Win_lock */
    struct comm *comm;         /* private */
    struct group *started;     /* the targets of MPI_Win_start, or NULL */
    bool posted;               /* from MPI_Win_post until its wait ends */
    size_t origins_at_work;    /* of that post */
    struct server *server;     /* NULL if every rank has every target mapped */
    struct exposure *exposure; /* NULL if no rank is reached by RDMA */
    size_t pending;            /* transfers that no flush need wait for */
    struct segment segment;    /* the neighbourhood's control blocks, and its allocated memory */
    uint64_t *unsettled;       /* a bit for each target that a flush may have work with */
    struct ranges attached;
    size_t attached_bytes;
    size_t empty_regions; /* attached too, but not in that set */

    int flavor, model, narrow_disp_unit;
    struct attributes attributes;
    struct info *hints;
    char *name; /* may be NULL */
};

/* The tags on a window's communicator. */
enum win_tag { TAG_PACKET, TAG_BODY, TAG_ANSWER, TAG_GRANT, TAG_POSTED, TAG_COMPLETED };

static inline struct target *win_self(const struct win *win)
{
    return &win->targets[win->rank];
}

enum { TARGETS_PER_WORD = 64 };

static inline int win_unsettled_words(const struct win *win)
{
    return (win->size - 1) / TARGETS_PER_WORD + 1;
}

/* Comes with whatever is begun by packets or RDMA, and not awaited. */
static inline void win_unsettle(struct win *win, int rank)
{
    win->unsettled[rank / TARGETS_PER_WORD] |= UINT64_C(1) << rank % TARGETS_PER_WORD;
}

static inline bool win_is_dynamic(const struct win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_DYNAMIC;
}

enum { POLLS_PER_PROGRESS = 64 };

/* For calls that need not wait, but that a program may repeat until another rank acts. */
static inline void win_poll(struct win *win)
{
    if (unlikely(win->segment.region_offset))
        host_check();
    if (unlikely(++win->polls % POLLS_PER_PROGRESS == 0))
        progress_test();
}

/* Raise MPI_ERR_RMA_SYNC, naming the epoch that is open. */
int win_check_no_access(const struct win *win);
int win_check_no_exposure(const struct win *win);

/* Raises MPI_ERR_ASSERT unless `assertions` has only bits of `allowed`. */
int win_check_assertions(int assertions, int allowed);

/* Takes from `info`, which may be NULL, the hints that windows know. */
int win_set_hints(struct win *win, const struct info *info);

void win_detach_all(struct win *win);

/* Whether all of `data` lies in memory that is attached to this rank's dynamic window. */
bool win_has_attached(const struct win *win, const struct data *data);

/* The same, as far as a neighbour can tell, for one piece of a target's memory. */
bool target_has_published(const struct target *target, const struct data *piece);

/* For a process that ends without having unlocked: others may be waiting for those locks. */
void wins_give_back_locks(void);

/* Returns a ticket to a mapped control block, and tells those who wait. */
void win_return_ticket(struct win *win, int rank, bool exclusive);

#endif
