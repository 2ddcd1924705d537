/* Telling a GPU's memory from the host's, at no cost to a program that has no GPU library.
 *
 * Until the process loads another library it cannot have come by such memory, and the test is one
 * load. After that the driver is asked, which neither initialises it nor makes a context. */
#ifndef KITH_GPU_DETECT_H
#define KITH_GPU_DETECT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/hints.h"

struct datatype;

/* Points at NULL for as long as no memory can be a GPU's. */
extern const void *const *_Atomic gpu_alarm;

static inline bool gpu_is_possible(void)
{
    return unlikely(*atomic_load_explicit(&gpu_alarm, memory_order_relaxed) != NULL);
}

/* Asks about the first byte in packed order: a buffer is of one kind. Any thread may call it. */
bool gpu_ask(const void *base, const struct datatype *type, size_t bytes);

/* Whether the parts of a `struct data` name device or managed memory. */
static inline bool gpu_holds(const void *base, const struct datatype *type, size_t bytes)
{
    return gpu_is_possible() && gpu_ask(base, type, bytes);
}

/* Whether the program has had the driver pin any page of this host memory, as cudaHostRegister
 * does. The GPU would go on using such a page if it were replaced, so KITH_GPU=0 does not stop the
 * question. The driver cannot be asked for a range that lies strictly inside one page. */
bool gpu_has_pinned(const void *base, size_t bytes);

/* Once the settings are read. */
void gpu_detect_start(void);

/* A guess that opens nothing: the driver is loaded, or the kernel shows a GPU. */
bool gpu_is_expected(void);

/* Whether KITH_GPU allows GPU buffers and the driver can be opened. Works outside MPI too. */
bool gpu_is_supported(void);

#endif
