/* Keeps Kith, and the libraries that it calls, off descriptors 0 to 2.
 *
 * A program may have closed them. If a socket of Kith's took number 1, the program's printf would
 * write into it. So while anything is being opened, placeholders fill the closed ones. Reading or
 * writing a placeholder fails with EBADF, as on a closed descriptor. Afterwards the numbers are
 * free again, for the program's next open.
 *
 * Any thread may use these, and they nest. They leave errno alone, and cost one system call. */
#ifndef KITH_STDIO_GUARD_H
#define KITH_STDIO_GUARD_H

/* Call the program's code, or return to it, only after the end. */
void stdio_guard_begin(void);
void stdio_guard_end(void);

/* The value of any call that may open descriptors, such as fopen, pipe2 or a library's function. */
#define STDIO_GUARDED(call)                 \
    ({                                      \
        stdio_guard_begin();                \
        __auto_type guarded_value = (call); \
        stdio_guard_end();                  \
        guarded_value;                      \
    })

/* For a call that gives a descriptor that closes on exec, or -1. This also holds if another thread
 * closes one of the three just then. */
#define ABOVE_STDIO(call) stdio_guard_move_up(STDIO_GUARDED(call))

int stdio_guard_move_up(int descriptor);

#endif
