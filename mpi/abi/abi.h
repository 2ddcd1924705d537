/* The ABI that this build of the library speaks: the types and constants of its mpi.h, and its
 * adapter. Every adapter offers the same few operations:
 *
 *   abi_slot(handle)             a number below ABI_SLOTS that tells apart the predefined handles
 *                                of one kind; any slot will do for what is not one of them
 *   abi_predefined_int(handle)   the Fortran value of a predefined handle
 *   abi_predefined(kind, value)  its inverse
 *   ABI_FORTRAN_KEY_OFFSET       what Fortran adds to the predefined keys of attributes
 *   abi_status_set, abi_status_bytes, abi_status_cancelled    the hidden part of a status
 *
 * Handles of every type travel through the library as intptr_t. */
#ifndef KITH_ABI_H
#define KITH_ABI_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "mpi_types.h"

/* For what a library exports though mpi.h does not declare it. */
#define ABI_EXPORT __attribute__((visibility("default")))

enum kind {
    KIND_COMM,
    KIND_DATATYPE,
    KIND_ERRHANDLER,
    KIND_FILE,
    KIND_GROUP,
    KIND_INFO,
    KIND_MESSAGE,
    KIND_OP,
    KIND_REQUEST,
    KIND_SESSION,
    KIND_WIN,
    /* These have no conversions, and no predefined objects. */
    KIND_KEYVAL,
    KIND_CVAR_HANDLE,
    KIND_PVAR_HANDLE,
    KIND_PVAR_SESSION,
    KINDS
};

#include "adapter.h"

#endif
