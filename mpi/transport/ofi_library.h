/* Loading libfabric, and choosing among the endpoints that it offers. Private to the transport. */
#ifndef KITH_OFI_LIBRARY_H
#define KITH_OFI_LIBRARY_H

#include <rdma/fabric.h>

#include "transport/ofi.h"

enum { OFI_MOST_CHOICES = 4, OFI_PROVIDER_SIZE = 32 };

/* All other calls go through the tables of the objects that these give. */
struct ofi_library {
    typeof(fi_version) *version;
    typeof(fi_getinfo) *getinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_fabric) *fabric;
    typeof(fi_strerror) *strerror;
    typeof(fi_open) *open; /* NULL before 1.13 */
};

extern struct ofi_library libfabric;

/* What a peer must know of a choice to pair its own with it. Fixed-width, to be sent. */
struct ofi_kind {
    char provider[OFI_PROVIDER_SIZE];
    uint32_t protocol, address_format;
    uint64_t realm; /* it reaches only endpoints with the same */
    uint8_t ip[16]; /* in a GID's form; zero if the provider has addresses of another sort */
};

struct ofi_choice {
    struct fi_info *info;
    struct ofi_kind kind;
    char core[OFI_PROVIDER_SIZE]; /* the provider, without the layers above it */
    struct reason name;           /* for the user */
    bool offloads;                /* an adapter sends a small message with no further call */
    bool caches;                  /* it keeps buffers registered, and needs a memory monitor */
    bool can_sleep;               /* asking for a descriptor to sleep on does no harm */
};

/* The best first. */
struct ofi_choices {
    struct ofi_choice all[OFI_MOST_CHOICES];
    int count;
};

/* Refuses if there is none. */
bool ofi_choices_find(const struct ofi_setup *setup, struct ofi_choices *choices,
                      struct reason *why, struct reason *remedy);
void ofi_choices_free(struct ofi_choices *choices);

#endif
