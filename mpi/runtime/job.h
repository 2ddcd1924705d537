/* This process's job, and its start and end: everything between the launcher and the first
 * communicator. */
#ifndef KITH_JOB_H
#define KITH_JOB_H

#include <stdint.h>

#include "locality/arena.h"
#include "locality/proof.h"
#include "pmi/pmi.h"

struct job {
    uint64_t id;    /* random, and the same on all its ranks */
    int rank, size; /* size is 0 until job_start has met the launcher */
    int local_rank; /* among the ranks of this kernel */
    int appnum, universe_size;
    struct peer **peers; /* by rank */
    bool crowded;        /* this rank shares its CPU with others */
    bool is_local;       /* the launcher serves one machine, and has handed out the arena */
    bool leaving;        /* it has reached the last barrier */
    bool resumed;        /* after that barrier, so with no launcher */
    struct secret key;   /* what a caller from the network has to prove that it holds */
    struct arena arena;  /* id is 0 where this rank shares no memory */

    /* Of a spawned job; otherwise 0 and empty. */
    int company; /* the ranks of other jobs that shared its CPUs at its start */
    char parent_port[PMI_PORT_BYTES];
};

extern struct job job;

/* Reads the settings, meets the launcher and the other ranks, and prepares the routes. Collective.
 */
int job_start(void);

/* Waits until all that this rank has sent has left it. */
void job_drain(void);

/* Goes on serving its peers while it waits for every rank, reports, and leaves the launcher and the
 * devices. Collective. What stays is passive: shared memory, and a port on which nobody accepts. */
void job_finish(void);

/* After job_finish: talks to the ranks again, through what has stayed. Not collective. */
int job_resume(void);

/* After either of those, when the process exits. */
void job_stop(void);

#endif
