/* Calls Fortran's callbacks, which take everything by reference and handles as integers. */
#include "datatype/op.h"
#include "fortran/hooks.h"
#include "runtime/attribute.h"
#include "runtime/engine.h"
#include "runtime/error.h"

typedef void fortran_op(void *in, void *inout, void *length, MPI_Fint *type);
typedef void fortran_errhandler(MPI_Fint *handle, MPI_Fint *code);
typedef void fortran_copy(MPI_Fint *handle, MPI_Fint *keyval, void *extra_state, void *value,
                          void *copy, MPI_Fint *wanted, MPI_Fint *error);
typedef void fortran_delete(MPI_Fint *handle, MPI_Fint *keyval, void *value, void *extra_state,
                            MPI_Fint *error);

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "MPI-1's callbacks read a default integer at the address of a wider one");

static void op_in_fortran(void (*function)(void), void *in, void *inout, void *length,
                          MPI_Datatype type)
{
    ((fortran_op *)function)(in, inout, length, &(MPI_Fint){handle_to_int((intptr_t)type)});
}

void kith_fortran_adopt_op(MPI_Op handle)
{
    engine_enter();
    struct op *op = object_find(KIND_OP, (intptr_t)handle);
    op->proxy = op_in_fortran;
    engine_leave();
}

static void errhandler_in_fortran(errhandler_function *function, enum kind kind, intptr_t handle,
                                  int *code)
{
    (void)kind;
    ((fortran_errhandler *)(void (*)(void))function)(&(MPI_Fint){handle_to_int(handle)}, code);
}

void kith_fortran_adopt_errhandler(MPI_Errhandler handle)
{
    threadsafe_enter();
    struct errhandler *errhandler = object_find(KIND_ERRHANDLER, (intptr_t)handle);
    errhandler->proxy = errhandler_in_fortran;
    threadsafe_leave();
}

static int copy_in_fortran(const struct attribute_call *call, void **copy, int *wanted)
{
    MPI_Fint handle = handle_to_int(call->handle), keyval = call->keyval, error = MPI_SUCCESS;
    MPI_Aint extra_state = (MPI_Aint)call->extra_state, value = (MPI_Aint)call->value, made = 0;
    ((fortran_copy *)call->function)(&handle, &keyval, &extra_state, &value, &made, wanted, &error);
    *copy = (void *)made;
    return error;
}

static int narrow_copy_in_fortran(const struct attribute_call *call, void **copy, int *wanted)
{
    int error = copy_in_fortran(call, copy, wanted);
    MPI_Fint made = (MPI_Fint)(MPI_Aint)*copy;
    *copy = made == (MPI_Fint)(MPI_Aint)call->value ? call->value : (void *)(MPI_Aint)made;
    return error;
}

static int delete_in_fortran(const struct attribute_call *call)
{
    MPI_Fint handle = handle_to_int(call->handle), keyval = call->keyval, error = MPI_SUCCESS;
    MPI_Aint extra_state = (MPI_Aint)call->extra_state, value = (MPI_Aint)call->value;
    ((fortran_delete *)call->function)(&handle, &keyval, &value, &extra_state, &error);
    return error;
}

void kith_fortran_adopt_keyval(int keyval, bool narrow)
{
    static const struct keyval_proxy wide_proxy = {copy_in_fortran, delete_in_fortran, true};
    static const struct keyval_proxy narrow_proxy = {narrow_copy_in_fortran, delete_in_fortran,
                                                     true};
    engine_enter();
    keyval_set_proxy(keyval, narrow ? &narrow_proxy : &wide_proxy);
    engine_leave();
}
