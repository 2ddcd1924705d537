/* The thread that ends the process when the launcher's channel closes. It exits rather than
 * raises a signal, which a container's first process would ignore. */
#ifndef KITH_PMI_WATCHER_H
#define KITH_PMI_WATCHER_H

#include "pmi/backend.h"

/* Uses the back end's explain_end and take_question. */
bool watcher_start(int channel, const struct pmi_backend *backend, struct reason *why);

/* Has the thread wait in the job's last barrier, by calling `leave`, and returns at once. If none
 * runs, the caller does that. A failure ends the process. */
void watcher_leave(bool (*leave)(struct reason *why));

/* Does nothing if none runs. */
void watcher_stop(void);

/* The status to exit with; 1 until it is set. */
void watcher_set_status(int status);

/* For a back end that hears of the launcher's end in another way. Any thread may call it. */
_Noreturn void watcher_exit(void);

#endif
