/* A table of published service names: mpiexec's, or that of a process with another launcher. */
#ifndef KITH_PMI_NAMES_H
#define KITH_PMI_NAMES_H

#include "locality/reason.h"

/* A zeroed one is empty. */
struct names {
    struct name *first;
    void *by_service; /* a tsearch tree */
};

/* Refuses a service that is published already. */
bool names_publish(struct names *names, const char *service, const char *port, int owner,
                   struct reason *why);

/* `port` lasts until the table changes. */
bool names_lookup(struct names *names, const char *service, const char **port, struct reason *why);

/* Refuses unless the service is published with this port. */
bool names_unpublish(struct names *names, const char *service, const char *port,
                     struct reason *why);

/* Unpublishes all that `owner` published. */
void names_forget(struct names *names, int owner);

#endif
