/* Replaces private pages that are in use by pages of the arena, at the same addresses and with the
 * same contents. Other threads may load and store meanwhile. */
#ifndef KITH_SHARE_IN_PLACE_H
#define KITH_SHARE_IN_PLACE_H

#include "rma/shared_pages.h"

/* So much is replaced at once, and is in memory twice meanwhile. */
enum { SHARE_STEP = 4 << 20 };

/* `base` and `bytes` are whole pages of anonymous memory. Fills `pages`, whose size tells how much
 * has been replaced: less than all if memory is short, or if a device may be using the old pages.
 */
void share_in_place(char *base, size_t bytes, struct shared_pages *pages);

/* Makes them private again, and loses their contents. False if the addresses are unfit for use. */
bool share_undo(struct shared_pages *pages);

#endif
