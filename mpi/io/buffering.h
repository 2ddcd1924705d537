/* Collective buffering: a few ranks, the aggregators, access the file in large pieces for all. The
 * data moves round by round, and a rank skips the rounds that have nothing for it. */
#ifndef KITH_BUFFERING_H
#define KITH_BUFFERING_H

#include "io/access.h"
#include "io/plan.h"

/* Collective. All regions ascend, and those that are read lie inside the file. The caller agrees on
 * the result. */
int buffering_run(const struct passage *passage, struct schedule schedule);

#endif
