/* What all parts of mpiexec use: its own exit statuses, memory and the clock. */
#ifndef KITH_MPIEXEC_COMMON_H
#define KITH_MPIEXEC_COMMON_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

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

bool starts_with(const char *text, const char *prefix);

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

int64_t clock_ms(void);

/* The timeout that makes poll return at `deadline`, which may be NEVER. */
int clock_timeout(int64_t deadline);

#endif
