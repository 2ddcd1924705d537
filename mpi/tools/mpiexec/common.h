/* What all parts of mpiexec use: its own exit statuses, memory and the clock. */
#ifndef KITH_MPIEXEC_COMMON_H
#define KITH_MPIEXEC_COMMON_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "locality/clock.h"
#include "locality/reason.h"

/* As shells and timeout(1) have them. */
enum {
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_TIMEOUT = 124,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

enum { MS_PER_SECOND = 1000 };
#define NEVER INT64_MAX

/* What ends mpiexec where it comes of the command line, and fails a spawn otherwise. */
struct failure {
    int status;
    struct reason why;
};

/* Gives false, as `refuse` does. */
#define fail(failure, code, ...) ((failure)->status = (code), refuse(&(failure)->why, __VA_ARGS__))

/* Prints a message, kills whatever the job has started, and exits. */
__attribute__((format(printf, 2, 3))) _Noreturn void die(int status, const char *format, ...);

/* These die when memory runs out. `allocate` zeroes. */
void *allocate(size_t count, size_t size);
void *resize(void *memory, size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_vformat(const char *format, va_list arguments);

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `choices` ends in NULL. */
bool is_one_of(const char *word, const char *const *choices);

/* The first program of this name in a list of folders with colons, which may be NULL for the usual
 * ones. It passes over mpiexec itself. The caller frees the result, which may be NULL. */
char *find_on_path(const char *name, const char *folders);

/* The folder above mpiexec's own. */
const char *own_prefix(void);

/* A queue of bytes. */
struct buffer {
    char *data;
    size_t used, capacity;
};

/* Makes room for `bytes` more, and returns where they go. */
char *buffer_reserve(struct buffer *buffer, size_t bytes);
void buffer_append(struct buffer *buffer, const void *data, size_t bytes);
__attribute__((format(printf, 2, 3))) void buffer_format(struct buffer *buffer, const char *format,
                                                         ...);
void buffer_consume(struct buffer *buffer, size_t bytes);

/* It stands still while mpiexec is stopped. */
static inline int64_t clock_ms(void)
{
    return clock_running() / MILLISECOND;
}

/* poll, until `deadline`, which may be NEVER. */
static inline int poll_until(struct pollfd *events, nfds_t count, int64_t deadline)
{
    return clock_poll(events, count, deadline == NEVER ? CLOCK_NEVER : deadline * MILLISECOND);
}

#endif
