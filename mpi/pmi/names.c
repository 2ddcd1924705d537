#include "pmi/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct name {
    const char *service; /* first, so that a service's address can stand for a name */
    const char *port;
    struct name *next, **link; /* in the list: what leads here */
    int owner;
    char texts[];
};

static int compare_services(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static struct name *find(const struct names *names, const char *service)
{
    struct name **found = tfind(&service, &names->by_service, compare_services);
    return found ? *found : NULL;
}

static void remove_name(struct names *names, struct name *name)
{
    tdelete(name, &names->by_service, compare_services);
    *name->link = name->next;
    if (name->next)
        name->next->link = name->link;
    free(name);
}

bool names_publish(struct names *names, const char *service, const char *port, int owner,
                   struct reason *why)
{
    if (find(names, service))
        return refuse(why, "the service '%.100s' is published already", service);
    size_t service_bytes = strlen(service) + 1, port_bytes = strlen(port) + 1;
    struct name *name = malloc(sizeof *name + service_bytes + port_bytes);
    if (name)
        name->service = memcpy(name->texts, service, service_bytes);
    if (!name || !tsearch(name, &names->by_service, compare_services)) {
        free(name);
        return refuse(why, "no memory for another name");
    }
    name->port = memcpy(name->texts + service_bytes, port, port_bytes);
    name->owner = owner;
    name->link = &names->first;
    if ((name->next = names->first))
        name->next->link = &name->next;
    names->first = name;
    return true;
}

bool names_lookup(struct names *names, const char *service, const char **port, struct reason *why)
{
    const struct name *name = find(names, service);
    if (!name)
        return refuse(why,
                      "the service '%.100s' is not published; a name is seen only by the jobs of "
                      "one run of Kith's mpiexec, or else by its own process",
                      service);
    *port = name->port;
    return true;
}

bool names_unpublish(struct names *names, const char *service, const char *port, struct reason *why)
{
    struct name *name = find(names, service);
    if (!name)
        return refuse(why, "the service '%.100s' is not published", service);
    if (strcmp(name->port, port) != 0)
        return refuse(why, "the service '%.100s' is published with another port", service);
    remove_name(names, name);
    return true;
}

void names_forget(struct names *names, int owner)
{
    for (struct name *name = names->first, *next; name; name = next) {
        next = name->next;
        if (name->owner == owner)
            remove_name(names, name);
    }
}
