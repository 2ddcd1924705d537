/* The procedures that only Fortran has. */
#include "fortran/sections.h"

static void copy_nothing(const MPI_Fint *handle, const MPI_Fint *keyval, const void *extra_state,
                         const void *value, const void *copy, MPI_Fint *wanted, MPI_Fint *error)
{
    (void)handle, (void)keyval, (void)extra_state, (void)value, (void)copy;
    *wanted = false;
    *error = MPI_SUCCESS;
}

static void copy_value(const MPI_Fint *handle, const MPI_Fint *keyval, const void *extra_state,
                       const MPI_Aint *value, MPI_Aint *copy, MPI_Fint *wanted, MPI_Fint *error)
{
    (void)handle, (void)keyval, (void)extra_state;
    *copy = *value;
    *wanted = true;
    *error = MPI_SUCCESS;
}

static void copy_narrow_value(const MPI_Fint *handle, const MPI_Fint *keyval,
                              const void *extra_state, const MPI_Fint *value, MPI_Fint *copy,
                              MPI_Fint *wanted, MPI_Fint *error)
{
    (void)handle, (void)keyval, (void)extra_state;
    *copy = *value;
    *wanted = true;
    *error = MPI_SUCCESS;
}

static void delete_nothing(const MPI_Fint *handle, const MPI_Fint *keyval, const void *value,
                           const void *extra_state, MPI_Fint *error)
{
    (void)handle, (void)keyval, (void)value, (void)extra_state;
    *error = MPI_SUCCESS;
}

/* The last name is the one in MPICH's and Open MPI's mpi_f08. */
#define EXPORT_CALLBACK(target, lower, UPPER)                   \
    FORTRAN_EXPORT_SPELLINGS(target, mpi_##lower, MPI_##UPPER); \
    FORTRAN_EXPORT(target, __mpi_f08_callbacks_MOD_mpi_##lower)
#define EXPORT_CALLBACKS(copy, lower, UPPER)                                 \
    EXPORT_CALLBACK(copy, lower##dup_fn, UPPER##DUP_FN);                     \
    EXPORT_CALLBACK(copy_nothing, lower##null_copy_fn, UPPER##NULL_COPY_FN); \
    EXPORT_CALLBACK(delete_nothing, lower##null_delete_fn, UPPER##NULL_DELETE_FN)
EXPORT_CALLBACKS(copy_narrow_value, , );
EXPORT_CALLBACKS(copy_value, comm_, COMM_);
EXPORT_CALLBACKS(copy_value, type_, TYPE_);
EXPORT_CALLBACKS(copy_value, win_, WIN_);

/* Its whole effect is that the caller's compiler cannot see that it does nothing. */
static void sync_reg(const void *buffer)
{
    (void)buffer;
}

static void size_of(const struct descriptor *x, MPI_Fint *size, MPI_Fint *ierror)
{
    *size = (MPI_Fint)x->element_bytes;
    if (ierror)
        *ierror = MPI_SUCCESS;
}

#define EXPORT_PROCEDURE(target, name)      \
    FORTRAN_EXPORT_GFORTRANS(target, name); \
    FORTRAN_EXPORT_GFORTRANS(target, p##name)
FORTRAN_EXPORT_SPELLINGS(sync_reg, mpi_f_sync_reg, MPI_F_SYNC_REG);
FORTRAN_EXPORT_SPELLINGS(sync_reg, pmpi_f_sync_reg, PMPI_F_SYNC_REG);
EXPORT_PROCEDURE(sync_reg, mpi_f_sync_reg_f08);
EXPORT_PROCEDURE(sync_reg, mpi_f_sync_reg_f08ts);
FORTRAN_EXPORT(sync_reg, pmpir_f_sync_reg_f08ts_); /* MPICH's profiling name */
EXPORT_PROCEDURE(size_of, mpi_sizeof_fts);
EXPORT_PROCEDURE(size_of, mpi_sizeof_f08ts);
