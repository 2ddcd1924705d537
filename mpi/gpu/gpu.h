/* What the rest of the library calls once a buffer has turned out to be a GPU's (detect.h).
 *
 * Each call has finished its work on the GPU when it returns. Any operand may be in host memory.
 * Where GPU memory or a kernel is lacking they take a slower way; a fault of the driver ends the
 * job. docs/gpu.md has the whole picture. */
#ifndef KITH_GPU_H
#define KITH_GPU_H

#include "datatype/op.h"

/* For the card: this process's PID if it may come to use a GPU, else 0. */
uint64_t gpu_introduce(void);

/* Whether that was not 0. */
extern bool gpu_is_present;

/* After the exchange, and after the last barrier. */
void gpu_start(void);
void gpu_stop(void);

/* The PCI address of the GPU that the calling thread or Kith has a context on, or "". Each call
 * writes it to the same place. */
const char *gpu_locate(void);

/* data_copy. */
void gpu_copy(const struct data *to, const struct data *from);

/* What `kernel` does. */
void gpu_combine(op_kernel *kernel, const void *a, const void *b, void *out, size_t bytes);

/* inout = in op inout, over as much of the packed form as `in` has. */
void gpu_accumulate(op_kernel *kernel, const struct data *in, const struct data *inout);

/* op_apply. A user's function is given copies in host memory. */
void gpu_apply(const struct op *op, const void *in, void *inout, MPI_Count count,
               struct datatype *type);

/* Whether the GPU has a kernel that does what this one does. */
bool gpu_has_kernel(op_kernel *kernel);

/* Host memory that is laid out like a buffer, and stands in for it if that is a GPU's. */
struct gpu_mirror {
    void *buffer; /* the copy, or else the buffer itself */
    void *memory; /* NULL if there is no copy */
    struct data original, copy;
};

/* For a buffer that the program has just handed over: it waits as gpu_order does. `fetch` fills the
 * copy. If it raises MPI_ERR_NO_MEM, there is no copy. */
int gpu_mirror_open(const void *buffer, MPI_Count count, struct datatype *type, bool fetch,
                    struct gpu_mirror *mirror);

/* First stores `changed` bytes of the packed form back. */
void gpu_mirror_close(struct gpu_mirror *mirror, size_t changed);

/* A list of temporary buffers in GPU memory. */
struct gpu_scratch;

/* Adds one on the GPU that holds `beside`. NULL if there is no memory, or host memory is better. */
void *gpu_scratch_add(struct gpu_scratch **list, const struct data *beside, size_t bytes);
void gpu_scratch_free(struct gpu_scratch **list);

#endif
