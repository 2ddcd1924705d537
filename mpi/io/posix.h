/* The system calls that move and lock a file's bytes, carried through to their end. `name` is for
 * messages. These need not be called inside the engine. */
#ifndef KITH_POSIX_H
#define KITH_POSIX_H

#include "abi/abi.h"

/* What can be copied in the time of a system call. */
enum { CALL_WORTH_BYTES = 4096 };

int posix_write(int descriptor, const char *name, const void *buffer, size_t bytes,
                MPI_Offset position);

/* Reads fewer bytes only at the end of the file. */
int posix_read(int descriptor, const char *name, void *buffer, size_t bytes, MPI_Offset position,
               size_t *got);

/* Waits for a lock of F_RDLCK or F_WRLCK. It belongs to the descriptor, not to the process. */
int posix_lock(int descriptor, const char *name, short type, MPI_Offset first, MPI_Offset end);
void posix_unlock(int descriptor);

#endif
