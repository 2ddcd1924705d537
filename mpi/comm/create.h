/* What the calls that make communicators from groups alone have in common. */
#ifndef KITH_CREATE_H
#define KITH_CREATE_H

#include "comm/comm.h"

/* Their shared arguments, checked. */
struct creation {
    struct error_scope scope; /* has the new communicator's handler */
    uint64_t tag_hash;
    struct info *hints; /* a copy */
    MPI_Comm *result;
};

int creation_begin(const char *stringtag, MPI_Info info, MPI_Errhandler errhandler,
                   MPI_Comm *result, struct creation *creation);

/* Looks up a group that is empty or has this process in it. */
int creation_find_own_group(MPI_Group handle, const char *name, struct group **group);

/* An intracommunicator. Collective over `group`, which is not empty. */
int creation_connect(const struct creation *creation, struct group *group, struct comm **comm);

/* Hands `comm`, which may be NULL, to the user, or a failure to the handler. */
int creation_end(const struct creation *creation, int error, struct comm *comm);

#endif
