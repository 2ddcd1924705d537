/* The sparse memfd that one group of co-resident ranks shares.
 *
 * Its first page holds a format version, the group's random id and the allocator's state. Ranks
 * that read the same id from their arenas have proved that they share memory. Pages cost nothing
 * until they are committed, and committing first is what turns a shortage into an error instead
 * of SIGBUS.
 *
 * Several jobs may use one arena. A range lasts while some job holds it, and a job's holds lapse
 * when all its processes have ended. The kernel tells of that, since each process locks a byte of
 * the file; so a member must close no other descriptor of the memfd. */
#ifndef KITH_ARENA_H
#define KITH_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "locality/board.h"

struct arena {
    int fd;
    uint64_t id;   /* never 0 */
    uint64_t span; /* the file is at least so long */
    struct arena_header *header;
    struct board board;

    uint64_t job;        /* in whose name ranges are held; 0 before arena_enter, for ever */
    off_t sign_of_life;  /* the byte that this process locks */
    struct holds *holds; /* as this process has mapped them */
    uint64_t holds_place;
    size_t lasting_mappings; /* counted by their user: those that may outlive arena_leave */
};

/* Makes an empty arena, and gives its bundle (board.h), close-on-exec. */
bool arena_create(int *fd, struct reason *why);

/* Takes ownership of `fd`, a bundle or the bare memfd, also on failure. */
bool arena_join(int fd, struct arena *arena, struct reason *why);

/* With lasting mappings, the descriptor stays open and the process remains ARENA_FINALIZED. */
void arena_leave(struct arena *arena);

enum arena_presence { ARENA_ENDED, ARENA_FINALIZED, ARENA_ACTIVE };

/* Makes this process an active member of a job, before it carves. */
bool arena_enter(struct arena *arena, uint64_t job, int64_t rank, struct reason *why);
void arena_note_finalized(struct arena *arena);
void arena_note_active(struct arena *arena);
enum arena_presence arena_presence_of(const struct arena *arena, uint64_t job, int64_t rank);

/* The offset of a new range of zeroed pages, which any member may map. This job holds it. */
bool arena_carve(struct arena *arena, size_t bytes, uint64_t *offset, struct reason *why);

/* The same for a caller that can do without: it leaves half of `ulimit -f` to the others. */
bool arena_carve_spare(struct arena *arena, size_t bytes, uint64_t *offset, struct reason *why);

enum arena_hold { ARENA_HELD, ARENA_RANGE_GONE, ARENA_HOLD_FAILED };

/* Adds a hold of the job `holder` on the range that the job `maker` carved at `offset`. */
enum arena_hold arena_hold(struct arena *arena, uint64_t offset, uint64_t maker, uint64_t holder,
                           struct reason *why);

/* Gives up one of this job's holds. With the last, the memory goes back to the kernel and the
 * offsets are used again. */
void arena_release(struct arena *arena, uint64_t offset);

/* Gives up the holds of jobs that have ended. It does not wait long for a member that is stopped.
 */
void arena_sweep(struct arena *arena);

/* Maps a range; munmap undoes it. Only committed pages may be touched. */
bool arena_map(struct arena *arena, uint64_t offset, size_t bytes, void **base, struct reason *why);

/* Backs a range with memory. Committing twice is harmless. */
bool arena_commit(struct arena *arena, uint64_t offset, size_t bytes, struct reason *why);

/* Returns whole pages to the kernel, which leaves them zeroed. */
bool arena_discard(struct arena *arena, uint64_t offset, size_t bytes);

#endif
