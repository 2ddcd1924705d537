/* A device that is unplugged while a process maps it.
 *
 * Linux takes a DAX mapping away with its device, but leaves one of PCI memory in place. That reads
 * as blank, and then shows whichever device gets the address next. */
#ifndef KITH_IVSHMEM_REMOVAL_H
#define KITH_IVSHMEM_REMOVAL_H

#include "ivshmem/mapping.h"

/* A descriptor that becomes readable when any device comes or goes, which for a PCI device is
 * before its memory does. -1 if this mapping needs none, or none is to be had. */
int removal_listen(const struct mapping *mapping);

/* Also empties `listener`. */
bool removal_has_happened(const struct mapping *mapping, int listener);

/* For a process that is about to end: from now on, a thread that touches the mapping stands still.
 */
void removal_cut_off(const struct mapping *mapping);

/* For a thread that blocks all signals, and would else end the process by such a touch. */
void removal_prepare_thread(void);

#endif
