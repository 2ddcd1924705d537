/* A name at which one rank listens and others call: in a folder, or in the abstract socket
 * namespace. The sockets are SOCK_SEQPACKET and close-on-exec. Failure is -1, with errno. */
#ifndef KITH_PLACE_H
#define KITH_PLACE_H

#include <stdint.h>

enum { PLACE_NAME_SIZE = 48, PLACE_STALE_SECONDS = 15 * 60 };

struct place {
    const char *folder; /* NULL for the abstract namespace */
    char name[PLACE_NAME_SIZE];
};

/* The names of one job begin alike, so that they can be found when it has died. */
void place_name(uint64_t job, uint64_t number, struct place *place);

/* A connected, nonblocking socket. ENOENT means that the name is free, or is being claimed just
 * now. EAGAIN means that the listener has no room for more callers. */
int place_call(const struct place *place);

/* A nonblocking listener that any user may call. EEXIST means that somebody else was first. */
int place_claim(const struct place *place);

/* Removes a claimed name. */
void place_vacate(const struct place *place);

/* Removes all names of the job that `place` belongs to. A signal handler may call it. */
void place_clear_job(const struct place *place);

/* Removes the names of any job that are older than PLACE_STALE_SECONDS and have no socket. A
 * younger one may be in use on another kernel that mounts the folder. */
void place_clear_stale(const char *folder);

#endif
