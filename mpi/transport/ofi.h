/* Links over libfabric, which is loaded on first use: for Omni-Path, QLogic, EFA and Slingshot.
 *
 * One reliable, connectionless endpoint serves all the peers that are reached through one device.
 * Packets are untagged messages, and large messages are tagged ones (direct.h). Links are
 * negotiated as fabric.h describes. Only a build with KITH_HAVE_OFI has any of this. */
#ifndef KITH_OFI_H
#define KITH_OFI_H

#include "locality/ports.h"
#include "transport/fabric.h"

struct ofi_setup {
    const char *library;
    const char *providers; /* with commas, best first; if empty, those of this machine's adapters */
    const char *domains;   /* with commas; if empty, all */
    bool software_too;     /* where no provider is named and no adapter has one */
    struct port_wishes wishes;
    uint64_t network; /* equal where one loopback serves both ranks */
};

/* Sets the providers' own variables, unless the user has. So it must be called while the
 * environment may still be changed. */
void ofi_prepare_environment(uint64_t job);

/* Before the first use of the fabric. Opens nothing. */
void ofi_configure(const struct ofi_setup *setup);

extern const struct fabric ofi_fabric;

/* Returns whether anything moved. */
bool ofi_poll(void);

/* Before sleeping: has the doorbell rung when there is something to poll. */
void ofi_arm(void);

/* From now on, a link to another job keeps a backlog until all of its packets have completed. */
void ofi_leave(void);

void ofi_stop(void);

/* Opens the best endpoint and closes it again. `what` names it, or says what failed. */
bool ofi_try(const struct ofi_setup *setup, struct reason *what, struct reason *remedy);

#endif
