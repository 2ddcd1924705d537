/* Keeps the providers' caches of registered memory up to date. Private to the ofi transport.
 *
 * EFA, Slingshot, opx and verbs keep a buffer registered until a memory monitor reports that its
 * pages are gone. libfabric's own monitors will not do. One patches libc and misses raw system
 * calls. The other misses some changes too, never answers a read of a page that realloc has added,
 * and cannot start under Docker's seccomp profile, which makes the provider fail. So libfabric gets
 * one that follows region_cache.h: a provider may keep what lies in a region, while that lives. */
#ifndef KITH_OFI_MONITOR_H
#define KITH_OFI_MONITOR_H

#include "transport/ofi_endpoint.h"
#include "transport/region.h"

/* The endpoint for which this thread is inside libfabric, or NULL. The monitor serves the whole
 * process, and must not answer for the buffers of libfabric's other users. */
extern _Thread_local const struct ofi_endpoint *ofi_caller;

/* Before a domain is opened. False if libfabric is older than 1.13, or has another monitor running.
 * The program's buffers must then be kept from the providers that cache. */
bool ofi_monitor_start(void);

/* A held region for a buffer that is about to be posted. NULL if there is no memory. */
struct region *ofi_monitor_region(const void *base, size_t bytes);

#endif
