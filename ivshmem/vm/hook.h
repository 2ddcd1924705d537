/* The hook by which libvirt makes a region's file, for QEMU's user alone, before it starts a domain
 * that has the region. libvirt finds it when its daemon next starts, which is before it is needed:
 * the file lasts until the host restarts. */
#ifndef KITH_VM_HOOK_H
#define KITH_VM_HOOK_H

#include "ivshmem/vm/host.h"

/* Installs it, or brings it up to date. Prints nothing, and gives whether there is one. */
bool hook_install(struct owner owner);

/* The same, for a change that must not be made without it. */
bool hook_require(struct owner owner);

#endif
