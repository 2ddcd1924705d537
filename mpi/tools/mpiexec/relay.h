/* Copies the ranks' pipes to one of mpiexec's outputs, keeping the lines of different ranks apart.
 *
 * A relay is a thread, so a slow reader holds up the ranks that write, and nothing else. An
 * unfinished line is shown once its rank pauses, or it grows long; other ranks' lines then wait for
 * its end. Bytes are added only as tags, and as a newline where a line of text must be cut short.
 */
#ifndef KITH_MPIEXEC_RELAY_H
#define KITH_MPIEXEC_RELAY_H

#include <stdbool.h>

struct relay;

/* The relay writes to the eventfd `news` when it fails and when it is done. */
struct relay *relay_create(int output, bool tag, int news);

/* Returns the pipe that a rank writes to, for the caller to close; or -1, with errno. May be called
 * at any time before relay_stop. */
int relay_open_pipe(struct relay *relay, int world, int rank);

void relay_start(struct relay *relay);

/* The ranks are gone: finish with what they wrote. A pipe that their children keep open is left to
 * a process of its own. */
void relay_stop(struct relay *relay);

bool relay_is_done(const struct relay *relay);

/* Whether it is done, and left the output in the middle of a line. */
bool relay_ended_mid_line(const struct relay *relay);

/* Whether the output has shown that a guard stopped another MPI (pmi/guard.h). */
bool relay_saw_guard(const struct relay *relay);

/* The errno of a failed write, after which it discards its input; or 0. */
int relay_error(const struct relay *relay);

#endif
