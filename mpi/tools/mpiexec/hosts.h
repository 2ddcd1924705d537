/* The hosts that -host and -hostfile name, and which ranks go to each. Every call dies on bad
 * input, naming the flag or the file's line. */
#ifndef KITH_MPIEXEC_HOSTS_H
#define KITH_MPIEXEC_HOSTS_H

#include "options.h"

struct host {
    char *name;
    int slots, slots_most;
    bool counted; /* its slots were spelt out */
    bool local;
    int ranks; /* set by hosts_place */
};

/* In the order of first mention. A host that is named again gains slots. */
struct hosts {
    struct host *list;
    int count;
};

/* Empty if neither flag was given. With both, -host chooses among the file's hosts. */
struct hosts hosts_read(const struct options *options);

/* Whether `name` is this machine. This one does not die. */
bool host_is_local(const char *name);

bool hosts_all_local(const struct hosts *hosts);
long hosts_slots(const struct hosts *hosts);

/* Gives the host of each rank, to be freed. The slots are filled host by host, or with `cyclic` one
 * on each host in turn. When all are full, filling starts again. */
int *hosts_place(struct hosts *hosts, int size, bool cyclic);

#endif
