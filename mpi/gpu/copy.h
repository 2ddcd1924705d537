/* Copies and reductions for a caller in gpu/ that knows the station already. */
#ifndef KITH_GPU_COPY_H
#define KITH_GPU_COPY_H

#include "gpu/station.h"

/* Copies all of `from`, which the station reaches, to host memory, and waits. */
void copy_to_host(struct station *station, const struct data *to, const struct data *from);

/* gpu_mirror_open for a buffer that has been ordered already. */
int mirror_open(const void *buffer, MPI_Count count, struct datatype *type, bool fetch,
                struct gpu_mirror *mirror);

/* Queues what `kernel` does, on the job's operands and bytes. False, having queued nothing, if the
 * GPU cannot. */
bool combine_queue(struct station *station, op_kernel *kernel, struct reduce_job *job);

#endif
