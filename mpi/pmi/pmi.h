/* A rank's side of its launcher: Kith's mpiexec, a PMI-1 or PMIx server, rank 0, or none.
 *
 * The calls are made by one thread at a time, in this order: pmi_start, pmi_share_secret,
 * pmi_exchange, then pmi_leave and pmi_finish. pmi_abort may come at any time. A call that fails
 * returns false and fills `why`. From pmi_start to pmi_finish the process exits as soon as the
 * launcher's channel closes, whatever it is doing. */
#ifndef KITH_PMI_H
#define KITH_PMI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "locality/proof.h"
#include "locality/reason.h"

enum { PMI_PORT_BYTES = 256, PMI_VERSION_BYTES = 28 };

struct pmi_job {
    int rank, size;
    int appnum;           /* which of the launcher's programs this rank runs */
    int universe_size;    /* how many processes could usefully run */
    int arena;            /* the memfd that the launcher handed over, or -1 */
    pid_t launcher;       /* its process id as this rank sees it, or 0 if it cannot be seen */
    const char *folder;   /* one that all ranks see and rank 0 can write to, or NULL */
    struct secret secret; /* set by pmi_share_secret */

    /* Of a spawned job; otherwise 0 and empty. */
    int company; /* the launcher's other ranks at its start */
    char parent_port[PMI_PORT_BYTES];
};

/* The settings that describe a job with no launcher. Its texts are empty where they are not set. */
struct pmi_standalone_job {
    int rank, size; /* -1 and 0 where they are not set */
    const char *server, *secret_file, *meeting_folder;
    int64_t timeout; /* in seconds; 0 for none. It holds under PMI-1 too. */
    int patience;    /* likewise, with a host that has gone silent */
};

/* May come before pmi_start. A description with a server wins over any launcher. */
void pmi_describe_standalone(const struct pmi_standalone_job *job);

/* Finds the launcher. Ranks with the same `shm_group` are handed the same arena; NULL asks for
 * none. Without a launcher the job has one rank. */
bool pmi_start(const char *shm_group, struct pmi_job *job, struct reason *why);

/* Gives every rank the job's secret. Collective. */
bool pmi_share_secret(struct pmi_job *job, struct reason *why);

/* Gathers `bytes` from every rank into `all`, in rank order. Collective. */
bool pmi_exchange(const void *mine, size_t bytes, void *all, struct reason *why);

/* Whether the launcher fails a last barrier that lasts long, as Slurm's PMIx does after 5 minutes.
 * The ranks must then wait for each other by other means first. The same on all ranks. */
bool pmi_leave_is_timed(void);

/* Enters the job's last barrier and returns at once, so that the caller can go on serving its
 * peers. `wake` is called, from any thread, once pmi_all_left has turned true. */
void pmi_leave(void (*wake)(void));
bool pmi_all_left(void);

/* Tells the launcher that this rank ended properly. */
void pmi_finish(void);

/* Ends the whole job, with the low byte of `code` as its status, or 1 where that would hide a
 * failure. Works before pmi_start and after pmi_finish too. */
_Noreturn void pmi_abort(int code);

#endif
