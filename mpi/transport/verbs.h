/* Links over InfiniBand, RoCE and iWARP, through rdma-core, which is loaded on first use.
 *
 * A link is a reliable connection that carries packets, and up to three more, on other ports, that
 * only share in large reads and writes (remote.h). It is negotiated as fabric.h describes.
 * Only a build with KITH_HAVE_VERBS has any of this. */
#ifndef KITH_VERBS_H
#define KITH_VERBS_H

#include "locality/ports.h"
#include "transport/fabric.h"
#include "transport/remote.h"

struct verbs_setup {
    struct port_wishes wishes;
    uint64_t job;
    int rails;       /* the most ports that one link uses */
    int64_t timeout; /* for a silent peer, in nanoseconds */
    bool wants_cm;   /* rdma_cm, even where the fabric can do without */
    uint8_t service_level, traffic_class;
    size_t pin_limit; /* on the regions that are registered at one time */
};

/* Before anything else. Opens nothing. */
void verbs_configure(const struct verbs_setup *setup);

extern const struct fabric verbs_fabric;

/* Like remote_ops.expose, for every peer: on the ports that links use, or are likely to. */
bool verbs_expose(struct region *region, struct remote_keys *keys);

/* The open contexts that only Kith can use. librdmacm shares its own with the whole process. */
int verbs_count_unshared_contexts(void);

/* Returns whether anything moved. */
bool verbs_poll(void);

/* Before sleeping: has the doorbell rung when there is something to poll. */
void verbs_arm(void);

/* From now on, a link to another job has a backlog until its peer's adapter has all that was sent:
 * verbs_stop drops the rest, and only a job's own ranks have a last barrier. */
void verbs_leave(void);

void verbs_stop(void);

/* The locked memory that a port's queues and buffers take. */
enum { VERBS_LOCKED_BYTES = 4 << 20 };
#define VERBS_LOCK_REMEDY \
    "lift the limit with `ulimit -l unlimited`, or `--ulimit memlock=-1` for Docker or Podman"

/* The memory that this process may lock; SIZE_MAX if it has no limit, or is exempt from it. */
size_t verbs_lock_limit(void);

/* What that leaves for the program's memory. */
size_t verbs_lock_budget(void);

/* Whether a port can be opened and made ready. Needs no verbs_configure, and keeps nothing open. */
bool verbs_try(const struct port *port, struct reason *why, struct reason *remedy);

#endif
